"""Sample weights as labels open and close, at a constant cost per bar however many labels are open.

Two running totals, of 1 / concurrency and of return / concurrency, are read when a label opens and when it closes.
"""

import math
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from detectors.arrays import Integers, Record
from detectors.compiled import hot
from detectors.models.bootstrap import sequential_bootstrap
from detectors.models.weights import linear_decay

# A stream keeps one TALLY, and each open label a copy of it from when it opened. All zeros is a fresh stream.
TALLY = np.dtype([("open", np.int64), ("bars", np.int64), ("share", np.float64), ("attributed", np.float64)])


@hot
def open_label(tally: Record, mark: Record) -> None:
    """Start a label whose first bar is the next to pass. `mark` must be kept until it closes."""
    tally.open += 1
    mark.bars, mark.share, mark.attributed = tally.bars, tally.share, tally.attributed


@hot
def pass_bar(tally: Record, log_return: float) -> None:
    """Share one bar among the open labels. A NaN return counts as none."""
    tally.bars += 1
    if tally.open:
        tally.share += 1 / tally.open
        if not math.isnan(log_return):
            tally.attributed += log_return / tally.open


@hot
def close_label(tally: Record, mark: Record) -> tuple[float, float]:
    """End a label whose last bar has just passed. Gives its average uniqueness and its unscaled return weight."""
    tally.open -= 1
    return (tally.share - mark.share) / (tally.bars - mark.bars), abs(tally.attributed - mark.attributed)


@dataclass(frozen=True, slots=True)
class ClosedLabel:
    """A label's inclusive span and its weights, which no later label can change."""

    start: int
    end: int
    uniqueness: float
    attribution: float  # |Σ return / concurrency|; divide by `LabelStream.mean_attribution` for the book's scale
    cumulative_uniqueness: float  # of all labels closed so far, this one included


class LabelStream:
    """Weights for labels that arrive one by one. On each bar: `open` labels, `step`, then `close` labels.

    >>> stream = LabelStream()
    >>> stream.open("a"), stream.step(), stream.open("b"), stream.step()
    (None, 1, None, 2)
    >>> stream.close("a").uniqueness
    0.75
    """

    def __init__(self, keep: int = 10_000) -> None:
        """`keep` is the number of closed labels held in `closed`, for `bootstrap`."""
        self.closed: deque[ClosedLabel] = deque(maxlen=keep)
        self.effective_size = 0.0  # the sum of all closed labels' uniqueness
        self.mean_attribution = 0.0
        self._count = 0
        self._tally = np.zeros(1, TALLY)[0]
        self._marks: dict[Hashable, Record] = {}

    @property
    def open_labels(self) -> list[Hashable]:
        """The keys of the labels on the current bar: its row of the indicator matrix."""
        return list(self._marks)

    def open(self, key: Hashable) -> None:
        """Start a label on the coming bar. Many may start on one bar, each under a key of its own."""
        if key in self._marks:
            raise ValueError(f"the label {key!r} is already open")
        self._marks[key] = np.zeros(1, TALLY)[0]
        open_label(self._tally, self._marks[key])

    def step(self, log_return: float = 0.0) -> int:
        """Pass one bar, and give its concurrency."""
        if math.isinf(log_return):
            raise ValueError("a log return cannot be infinite")
        pass_bar(self._tally, float(log_return))
        return len(self._marks)

    def close(self, key: Hashable) -> ClosedLabel:
        """End a label on the bar that has just passed."""
        if key not in self._marks or self._marks[key]["bars"] == self._tally["bars"]:
            raise ValueError(f"the label {key!r} is not open, or no bar has passed since it opened")
        mark = self._marks.pop(key)
        uniqueness, attribution = close_label(self._tally, mark)
        self._count += 1
        self.effective_size += uniqueness
        self.mean_attribution += (attribution - self.mean_attribution) / self._count
        label = ClosedLabel(
            int(mark["bars"]), int(self._tally["bars"]) - 1, uniqueness, attribution, self.effective_size
        )
        self.closed.append(label)
        return label

    def decay(self, label: ClosedLabel, oldest: float = 0.5) -> float:
        """The label's time decay as of now; see `time_decay`."""
        return float(linear_decay(np.array(label.cumulative_uniqueness / self.effective_size), oldest))

    def bootstrap(self, size: int | None = None, seed: int | np.random.Generator | None = None) -> Integers:
        """A sequential bootstrap of `closed`, as positions in it."""
        starts, ends = [label.start for label in self.closed], [label.end for label in self.closed]
        return sequential_bootstrap(starts, ends, size, seed)
