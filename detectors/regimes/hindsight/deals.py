"""Permutation tests on blocks. A deal hands each block to one of two samples, and deal 0 is the true one."""

import numpy as np

from detectors.arrays import Floats
from detectors.regimes.hindsight.market_paths import standardised

DEALS = 10_000


def deal(blocks: int, first: int) -> Floats:
    """(deals, blocks), with 1 for the `first` blocks that go to the first sample. Seeded, so that a test repeats."""
    true = (np.arange(blocks) < first).astype(np.float64)
    return np.vstack([true, np.random.default_rng(0).permuted(np.tile(true, (DEALS - 1, 1)), axis=1)])


def mmds(kernel: Floats, deals: Floats) -> Floats:
    """Each deal's unbiased MMD², from the mean kernel between the paths of every two blocks."""
    kernel = kernel - np.diag(kernel.diagonal())  # paths of one block are not independent
    one, two = _sizes(deals)
    within, touching = ((deals @ kernel) * deals).sum(axis=1), deals @ kernel.sum(axis=1)
    others = kernel.sum() - 2 * touching + within
    return np.asarray(within / (one * (one - 1)) + others / (two * (two - 1)) - 2 * (touching - within) / (one * two))


def welch(values: Floats, deals: Floats) -> tuple[Floats, Floats]:
    """Welch's |t| for the columns of `values` (blocks, columns): each deal's largest, and all of the true deal's."""
    values = standardised(values)
    squared, (one, two) = values**2, _sizes(deals)

    def statistics(some: Floats) -> Floats:
        total, squares = some @ values, some @ squared
        variance = (squares - total**2 / one) / (one * (one - 1))
        variance += (len(values) - squares - total**2 / two) / (two * (two - 1))
        return np.asarray(np.abs(total) * (1 / one + 1 / two) / np.sqrt(np.maximum(variance, 1e-12)))

    parts = np.array_split(deals, 1 + len(deals) * values.shape[1] // 100_000)
    return np.concatenate([statistics(part).max(axis=1) for part in parts]), statistics(deals[:1])[0]


def chance(dealt: Floats, values: Floats) -> Floats:
    """The share of `dealt` that reach each of `values`, rounding aside."""
    return (len(dealt) - np.searchsorted(np.sort(dealt), values - 1e-10)) / len(dealt)


def _sizes(deals: Floats) -> tuple[float, float]:
    return deals[0].sum(), (1 - deals[0]).sum()
