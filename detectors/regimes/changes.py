"""A change of regime, and how to say it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Cause = Literal["volatility", "drift", "correlation", "autocorrelation", "lead-lag", "shape", "liquidity"]


class Measure(NamedTuple):
    cause: Cause
    subject: str
    is_return: bool = False  # shown in percent, unless returns are arithmetic
    digits: int = 2
    style: str = "f"


MEASURES = {
    "volatility": Measure("volatility", "volatility of {members}", is_return=True, digits=3, style="g"),
    "typical": Measure("shape", "typical move of {members}", is_return=True, digits=3, style="g"),
    "activity": Measure("volatility", "share of bars in which {members} moved", digits=0, style="%"),
    "drift": Measure("drift", "drift of {members}", is_return=True, digits=3, style="g"),
    "correlation": Measure("correlation", "correlation of {members}"),
    "autocorrelation": Measure("autocorrelation", "autocorrelation of {members} at lag {lag}"),
    "lead-lag": Measure("lead-lag", "correlation of {follower} with {leader} {bars} earlier"),
    "kurtosis": Measure("shape", "kurtosis (weight of the tails) of {members}", digits=1),
    "skew": Measure("shape", "skew of {members}"),
    "leverage": Measure("shape", "correlation of a move of {members} with the size of the next"),
    "clustering": Measure("shape", "correlation between the sizes of successive moves of {members}"),
    "spread": Measure("liquidity", "spread of {members}", digits=3, style="g"),
    "imbalance": Measure("liquidity", "order imbalance of {members}"),
    "volume": Measure("liquidity", "volume a bar of {members}", digits=4, style="g"),
}
_MOST_NAMES = 5


@dataclass(frozen=True)
class Shift:
    """A measure that differs between two periods. `members` are assets; for lead-lag, the leader comes first."""

    measure: str  # a key of MEASURES
    members: tuple[int, ...]
    lag: int
    before: float
    after: float

    @property
    def cause(self) -> Cause:
        return MEASURES[self.measure].cause

    def sentence(self, names: Sequence[str], arithmetic: bool = False) -> str:
        """
        >>> Shift("correlation", (0, 1), 0, 0.8, 0.312).sentence(["A", "B"])
        'correlation of A and B fell from 0.80 to 0.31'
        """
        measure, members = MEASURES[self.measure], [names[member] for member in self.members]
        subject = measure.subject.format(
            members=_listed(members),
            leader=members[0],
            follower=members[-1],
            lag=self.lag,
            bars="a bar" if self.lag == 1 else f"{self.lag} bars",
        )
        for extra in range(3):  # digits, until the two can be told apart
            before, after = (_shown(value, measure, arithmetic, extra) for value in (self.before, self.after))
            if before != after:
                break
        verb = "rose" if self.after > self.before else "fell"
        return f"{subject} {verb} from {before} to {after}{' a bar' * measure.is_return}"


@dataclass(frozen=True)
class Change(Shift):
    """The shift that an alert found."""

    row: int
    onset: int
    severity: Literal["minor", "major"]
    regime: int


def _shown(value: float, measure: Measure, arithmetic: bool, extra: int) -> str:
    if not measure.is_return or arithmetic:
        return f"{value:z.{measure.digits + extra}{measure.style}}"
    return f"{np.format_float_positional(100 * value, 2 + extra, unique=False, fractional=False, trim='-')}%"


def _listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
