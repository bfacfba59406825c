"""The similarity network: which earlier blocks each block is like.

Its adjacency matrix is triangular and only the columns' moments are used, so a column is kept as a count of hits.
"""

import numpy as np

from detectors.arrays import Flags, Floats


def alike(distances: Floats, similarity: float) -> Flags:
    """Which distances are under their own (1 - similarity) quantile. The least always counts, so ties leave some."""
    return np.asarray((distances < np.quantile(distances, 1 - similarity)) | (distances == distances.min()))


class Network:
    """The newest blocks, oldest first, and a column for each."""

    def __init__(self) -> None:
        self.blocks: Floats = np.zeros((0, 0))
        self._hits = np.zeros(0)

    def add(self, blocks: Floats, row: Flags) -> None:
        """Add the row of the last of `blocks`: which of them it is like. Older columns are dropped."""
        self.blocks = blocks
        self._hits = np.append(self._hits, 0)[-len(row) :] + row

    def moments(self) -> tuple[Floats, Floats]:
        """Each column's mean and sample deviation, from its own row down."""
        rows = np.arange(len(self._hits), 0, -1)
        means = self._hits / rows
        return means, np.sqrt(means * (1 - means) * rows / np.maximum(rows - 1, 1))

    def sample_weights(self, count: int, rescale: bool, random: np.random.Generator) -> Floats:
        """`count` rows of weights over the blocks, each summing to 1."""
        means, deviations = self.moments()
        weights = means + deviations * random.standard_normal((count, len(means)))
        weights = weights - weights.min(axis=1, keepdims=True) if rescale else np.maximum(weights, 0)
        weights[~weights.any(axis=1)] = 1  # equal draws leave nothing to stretch
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
