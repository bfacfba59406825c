"""A change in an option chain, and how to say it."""

from dataclasses import dataclass
from typing import Literal

from detectors.arrays import Record
from detectors.models.surface.stability import BAND_CENTRES, SLOPE
from detectors.regimes.changes import Change

_SHAPES = ("the level (delta 0.50)", "the skew (deltas 0.25/0.75)", "the curvature (deltas 0.25/0.50/0.75)")
_MAJOR_SLOPE, _MAJOR_LEVEL = 0.3, 0.1  # a change in persistence; a relative change in implied volatility


@dataclass(frozen=True)
class SurfaceChange:
    """What an alert found. `before` and `after` are the first two numbers of `sentence`."""

    row: int
    onset: int
    before: float
    after: float
    severity: Literal["minor", "major"]
    regime: int
    sentence: str


def smile_change(change: Change, verdict: Record) -> SurfaceChange:
    sentence = change.sentence(_SHAPES, arithmetic=True)
    regime = int(verdict["regime"])
    return SurfaceChange(change.row, change.onset, change.before, change.after, change.severity, regime, sentence)


def coefficient_change(row: int, verdict: Record) -> SurfaceChange:
    """One or two bands of delta, the one that moved most first."""
    is_slope = verdict["kind"] == SLOPE
    moves = sorted(
        set(zip(BAND_CENTRES[verdict["band"]], verdict["before"].tolist(), verdict["after"].tolist(), strict=True)),
        key=lambda move: (-abs(move[2] - move[1]), move[0]),
    )
    number = "z.2f" if is_slope else ".2%"
    clauses = [
        f"{'rose' if after > before else 'fell'} from {before:{number}} to {after:{number}}"
        f" at deltas {delta - 0.05:.2f}-{delta + 0.05:.2f}"
        for delta, before, after in moves
    ]
    subject = "persistence of shocks" if is_slope else "expected implied volatility"
    _, before, after = moves[0]
    is_major = abs(after - before) >= (_MAJOR_SLOPE if is_slope else _MAJOR_LEVEL * abs(before))
    return SurfaceChange(
        row,
        int(verdict["onset"]),
        before,
        after,
        "major" if is_major else "minor",
        int(verdict["regime"]),
        f"{subject} {' and '.join(clauses)}",
    )
