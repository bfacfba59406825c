"""A layout that follows a stream of feature rows."""

import numpy as np

from detectors.arrays import Floats
from detectors.models.image.layout import Arranger, Layout, to_unit_range

_RECENT = 500  # rows that give each feature its range and its ranks
_HALF_LIFE = 1000
_REFRESH_EVERY = 250
_WORTHWHILE = 0.9  # a new layout costs the models their training, so its error must be under this share of the old


class FeatureImage:
    """Scales rows of features and keeps a layout for them, searched anew from their decayed covariance."""

    def __init__(self, arranger: Arranger) -> None:
        self._arranger, count = arranger, arranger.features
        self.layout = Layout(np.arange(count), arranger.shape, np.inf)
        self._recent = np.full((_RECENT, count), np.nan)
        self._mean, self._covariance = np.zeros(count), np.zeros((count, count))
        self._rows, self._weight = 0, 0.0

    def scale(self, row: Floats) -> Floats:
        """The row in [0, 1], by the range of the recent rows."""
        if row.shape != self._mean.shape:
            raise ValueError(f"expected a row of {len(self._mean)} features, not the shape {row.shape}")
        return to_unit_range(row, self._recent)

    def learn_one(self, row: Floats) -> None:
        """Take a row in. This may replace `layout`."""
        values = self.scale(row)
        if self._arranger.distance == "spearman":
            balance = (row > self._recent).sum(axis=0) - (row < self._recent).sum(axis=0)
            values = balance / min(self._rows + 1, _RECENT)
        self._recent[self._rows % _RECENT] = row
        self._rows += 1
        self._weight = self._weight * 0.5 ** (1 / _HALF_LIFE) + 1
        rate, surprise = 1 / self._weight, values - self._mean
        self._mean += rate * surprise
        self._covariance = (1 - rate) * (self._covariance + rate * np.outer(surprise, surprise))
        if self._rows % _REFRESH_EVERY == 0:
            self._refresh()

    def _refresh(self) -> None:
        ranks = self._arranger.rank_pairs(self._mean, self._covariance)
        found = self._arranger.search(ranks)
        if found.error < _WORTHWHILE * self._arranger.measure(ranks, self.layout.order).error:
            self.layout = found
