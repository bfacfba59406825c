"""Labels as inclusive spans of bars, on an axis cut only where a label starts or ends.

Concurrency is constant between two cuts, so the work depends on the number of labels and not on their length.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Floats, Integers


def bar_numbers(starts: ArrayLike, ends: ArrayLike) -> tuple[Integers, Integers]:
    """The spans as two arrays of integers, or an error that says what is wrong with them."""
    spans = np.asarray(starts), np.asarray(ends)
    if spans[0].ndim != 1 or spans[0].shape != spans[1].shape:
        raise ValueError(f"starts and ends must be flat and equally long, not {spans[0].shape} and {spans[1].shape}")
    for bars in spans:
        if bars.dtype.kind not in "iuf" or not np.all((bars >= 0) & (bars < 2**63 - 1) & (bars == np.floor(bars))):
            raise ValueError("starts and ends must be whole bar numbers from 0; np.searchsorted turns times into them")
    first, last = (bars.astype(np.int64, copy=False) for bars in spans)
    if np.any(last < first):
        raise ValueError(f"label {np.argmax(last < first)} ends before it starts")
    return first, last


def coverage(first: Integers, stop: Integers, length: int) -> Integers:
    """How many of the ranges [first, stop) hold each of the positions below `length`."""
    steps = np.bincount(first, minlength=length + 1) - np.bincount(stop, minlength=length + 1)
    return np.cumsum(steps[:length])


class Spans(NamedTuple):
    """Label i covers the pieces from `first[i]` up to `stop[i]`; piece k starts at bar `cuts[k]`."""

    cuts: Integers
    first: Integers
    stop: Integers

    @classmethod
    def of(cls, starts: ArrayLike, ends: ArrayLike) -> Self:
        starts, ends = bar_numbers(starts, ends)
        cuts, places = np.unique(np.concatenate([starts, ends + 1]), return_inverse=True)
        return cls(cuts, places[: len(starts)], places[len(starts) :])

    def counts(self, labels: Integers | slice = slice(None)) -> Integers:
        """How many of these labels, repeats included, cover each piece."""
        return coverage(self.first[labels], self.stop[labels], max(len(self.cuts) - 1, 0))

    def sums(self, per_piece: Floats) -> Floats:
        """Each label's sum over its pieces."""
        # Extended precision: a short label is the difference of two totals over the whole history.
        totals = np.concatenate([[0.0], np.cumsum(per_piece, dtype=np.longdouble)])
        return np.asarray(totals[self.stop] - totals[self.first], dtype=np.float64)

    def mean_share(self, sharers: Integers) -> Floats:
        """Each label's mean, over its bars, of 1 / the number that share the bar."""
        return self.sums(shares(np.diff(self.cuts), sharers)) / (self.cuts[self.stop] - self.cuts[self.first])


def shares(amounts: Floats | Integers, sharers: Integers) -> Floats:
    """Each sharer's part of each amount, and 0 where there is no sharer."""
    return np.where(sharers > 0, amounts / np.maximum(sharers, 1), 0.0)
