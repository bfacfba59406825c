"""Sample weights for labels that overlap in time (López de Prado, Advances in Financial Machine Learning, chapter 4).

Label i spans the bars from `starts[i]` to `ends[i]`, both included. Labels may come in any order and share a start.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from detectors.arrays import Floats, Integers
from detectors.models.spans import Spans, bar_numbers, coverage, shares

MOST_CELLS = 2**31  # of a result with an entry for every bar


def concurrency(starts: ArrayLike, ends: ArrayLike) -> Integers:
    """The number of labels on each bar, from bar 0 to the last end.

    >>> concurrency([0, 2, 4], [2, 3, 5])
    array([1, 1, 2, 1, 1, 1])
    """
    starts, ends = bar_numbers(starts, ends)
    return coverage(starts, ends + 1, _bars(ends, cells_per_bar=8))


def indicator_matrix(starts: ArrayLike, ends: ArrayLike) -> NDArray[np.int8]:
    """(bars, labels), with 1 where the label spans the bar. It is for looking at: nothing else here needs it."""
    starts, ends = bar_numbers(starts, ends)
    bars = np.arange(_bars(ends, cells_per_bar=max(len(ends), 8)))[:, None]
    return np.asarray((starts <= bars) & (bars <= ends)).view(np.int8)


def uniqueness(starts: ArrayLike, ends: ArrayLike) -> Floats:
    """Each label's mean of 1 / concurrency over its span. Their sum is the effective sample size.

    >>> uniqueness([0, 2, 4], [2, 3, 5]).round(3)
    array([0.833, 0.75 , 1.   ])
    """
    spans = Spans.of(starts, ends)
    return spans.mean_share(spans.counts())


def return_weights(starts: ArrayLike, ends: ArrayLike, prices: ArrayLike) -> Floats:
    """Each label's |Σ log return / concurrency|, scaled to a mean of 1. `prices` holds each bar's close.

    A label over which the price ends where it began gets no weight, so use `uniqueness` for a volatility target.
    """
    spans, prices = Spans.of(starts, ends), np.asarray(prices, dtype=np.float64)
    if prices.ndim != 1 or not np.all(np.isfinite(prices) & (prices > 0)):
        raise ValueError("prices must be a flat array of positive numbers, without gaps")
    if np.any(spans.cuts > len(prices)):
        raise ValueError(f"a label ends on bar {spans.cuts[-1] - 1}, but there are only {len(prices)} prices")
    returns = np.diff(np.log(prices[np.maximum(spans.cuts - 1, 0)]))
    weights = np.abs(spans.sums(shares(returns, spans.counts())))
    return weights / weights.mean() if weights.any() else np.ones_like(weights)


def time_decay(uniqueness: ArrayLike, oldest: float = 0.5) -> Floats:
    """A factor for each label, given oldest first, that falls in a line from 1 as newer information piles up.

    The line ends at `oldest`. A negative `oldest` gives no weight to that share of the history.

    >>> time_decay([5 / 6, 3 / 4, 1], oldest=-0.5).round(3)
    array([0.   , 0.226, 1.   ])
    """
    uniqueness = np.asarray(uniqueness, dtype=np.float64)
    if uniqueness.ndim != 1 or not np.all(np.isfinite(uniqueness) & (uniqueness > 0)):
        raise ValueError("uniqueness must be a flat array of positive numbers")
    cumulative = np.cumsum(uniqueness)
    return linear_decay(cumulative / cumulative[-1:], oldest)


def linear_decay(position: Floats, oldest: float) -> Floats:
    """The decay at each `position`, which runs from 0 at the start of the history to 1 now."""
    if not -1 < oldest <= 1:
        raise ValueError(f"oldest must be above -1 and at most 1, not {oldest}")
    slope = 1 - oldest if oldest >= 0 else 1 / (1 + oldest)
    return np.maximum(0.0, 1 - slope * (1 - position))


def _bars(ends: Integers, cells_per_bar: int) -> int:
    bars = int(ends.max(initial=-1)) + 1
    if bars * cells_per_bar > MOST_CELLS:
        raise ValueError(f"an entry for each of {bars:,} bars would take over 2 GB; uniqueness has no such limit")
    return bars
