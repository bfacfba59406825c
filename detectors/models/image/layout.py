"""IGTD: put features on pixels so that features which move alike lie near each other.

Zhu et al., "Converting tabular data into images for deep learning with convolutional neural networks", Scientific
Reports, 2021.
"""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from detectors.arrays import Floats, Integers
from detectors.compiled import compiled, hot

FeatureDistance = Literal["pearson", "spearman", "euclidean"]
PixelDistance = Literal["euclidean", "manhattan"]
Error = Literal["squared", "absolute"]

MISSING = 0.5
MOST_FEATURES = 2500
# A descent ends in a local minimum, so it is tried again, but less often on a wide table: it costs the features cubed.
_FRESH_STARTS, _HALF_STARTS, _EFFORT = 5, 15, 10**9


class Layout(NamedTuple):
    """`order[p]` is the feature on pixel p, counting along the rows. Pixels past the last feature are blank."""

    order: Integers
    shape: tuple[int, int]
    error: float

    def image(self, scaled: Floats) -> Floats:
        """Rows of features in [0, 1], (..., features), as images (..., height, width)."""
        pixels = np.full((*scaled.shape[:-1], math.prod(self.shape)), MISSING)
        pixels[..., : len(self.order)] = scaled[..., self.order]
        return pixels.reshape(*scaled.shape[:-1], *self.shape)


class Arranger:
    """Searches for layouts of a number of features. The default shape is the squarest that holds them."""

    def __init__(
        self,
        features: int,
        shape: tuple[int, int] | None = None,
        distance: FeatureDistance = "pearson",
        pixel_distance: PixelDistance = "euclidean",
        error: Error = "squared",
    ) -> None:
        for choice, kind in ((distance, FeatureDistance), (pixel_distance, PixelDistance), (error, Error)):
            if choice not in get_args(kind):
                raise ValueError(f"{choice!r} is not one of {get_args(kind)}")
        if not 2 <= features <= MOST_FEATURES:
            raise ValueError(f"an image takes 2 to {MOST_FEATURES} features, not {features}")
        width = math.ceil(math.sqrt(features))
        self.shape = shape or (math.ceil(features / width), width)
        if min(self.shape) < 1 or math.prod(self.shape) < features:
            raise ValueError(f"{features} features do not fit on {self.shape[0]} by {self.shape[1]} pixels")
        self.features, self.distance, self._squared = features, distance, error == "squared"
        places = np.column_stack(np.divmod(np.arange(features), self.shape[1]))
        self._pixel_ranks = _ranks(pdist(places, "euclidean" if pixel_distance == "euclidean" else "cityblock"))

    def rank_pairs(self, mean: Floats, covariance: Floats) -> Floats:
        """The ranks of the distances between features, from the moments of their scaled values or of their ranks."""
        variance = covariance.diagonal()
        if self.distance == "euclidean":
            distances = variance[:, None] + variance - 2 * covariance + (mean[:, None] - mean) ** 2
        else:
            deviation = np.sqrt(np.where(variance > 1e-20, variance, np.inf))  # a constant is correlated with nothing
            distances = 1 - covariance / np.outer(deviation, deviation)
        return _ranks(squareform(distances.round(12), checks=False))  # rounding errors must not break ties

    def measure(self, ranks: Floats, order: Integers) -> Layout:
        """The layout with this order, and its error."""
        gaps = np.abs(ranks[np.ix_(order, order)] - self._pixel_ranks)
        return Layout(order, self.shape, float((gaps**2 if self._squared else gaps).sum() / 2))

    def improve(self, ranks: Floats, order: Integers) -> Layout:
        """Swap features, starting from `order`, until no swap helps."""
        order = order.copy()
        _descend(np.ascontiguousarray(ranks[np.ix_(order, order)]), self._pixel_ranks, order, self._squared)
        return self.measure(ranks, order)

    def search(self, ranks: Floats) -> Layout:
        """The best of several descents: from the table's own order, from shuffles, and from the best half shuffled."""
        random, count = np.random.default_rng(0), self.features
        best = self.improve(ranks, np.arange(count))
        for attempt in range(min(_FRESH_STARTS + _HALF_STARTS, _EFFORT // count**3)):
            order, moved = (
                best.order.copy(),
                random.permutation(count)[: count if attempt < _FRESH_STARTS else count // 2],
            )
            order[moved] = random.permutation(order[moved])
            best = min(best, self.improve(ranks, order), key=lambda layout: layout.error)
        return best

    def rank_table(self, table: ArrayLike) -> Floats:
        """`rank_pairs` for a whole table (rows, features)."""
        values = np.asarray(table, dtype=float)
        if values.ndim != 2 or len(values) < 2 or values.shape[1] != self.features:
            raise ValueError(f"expected two rows or more of {self.features} features, not the shape {values.shape}")
        scaled = to_unit_range(values, values)
        if self.distance == "spearman":
            scaled = rankdata(scaled, axis=0)
        return self.rank_pairs(scaled.mean(axis=0), np.cov(scaled.T, bias=True))

    def fit(self, table: ArrayLike) -> Layout:
        """The layout for a table (rows, features), in which NaN is a missing value.

        >>> Arranger(4).fit([[1, 9, 1, 8], [2, 5, 3, 5], [3, 1, 4, 3]]).shape
        (2, 2)
        """
        return self.search(self.rank_table(table))


def to_unit_range(values: Floats, table: Floats) -> Floats:
    """Scale features by their range in `table`. A missing value, or a feature that is constant there, gives 0.5."""
    finite = np.isfinite(table)
    least, most = table.min(0, initial=np.inf, where=finite), table.max(0, initial=-np.inf, where=finite)
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = (values - least) / (most - least)
    return np.where(np.isfinite(scaled), scaled.clip(0, 1), MISSING)


def _ranks(distances: Floats) -> Floats:
    return np.asarray(squareform(rankdata(distances)), dtype=float)


@compiled
def _descend(ranks: Floats, target: Floats, order: Integers, squared: bool) -> None:
    """Give the pixel that was left alone longest its best swap. `ranks` is kept in the order of the pixels."""
    count = len(order)
    touched, changes = np.zeros(count, np.int64), np.empty(count)
    step = last_swap = 0
    while step - last_swap < count:
        step += 1
        pixel = int(touched.argmin())
        _price_swaps(ranks, target, pixel, squared, changes)
        other = int(changes.argmin())
        touched[pixel] = step
        if changes[other] < 0:  # ranks are whole or half numbers, so this is exact and the descent must end
            _swap(ranks, order, pixel, other)
            touched[other] = last_swap = step


@hot
def _price_swaps(ranks: Floats, target: Floats, pixel: int, squared: bool, changes: Floats) -> None:
    """The change in the error if `pixel` swapped with each other one. The inner loop runs along rows, to vectorise."""
    for other in range(len(changes)):
        # The pair's own distance stays as it is, but the sum below counts a change for it at both ends.
        changes[other] = -2 * _change(0.0, ranks[pixel, other], 0.0, target[pixel, other], squared)
    for third in range(len(changes)):
        rank, wanted = ranks[pixel, third], target[pixel, third]
        for other in range(len(changes)):
            changes[other] += _change(rank, ranks[third, other], wanted, target[third, other], squared)


@hot
def _change(rank: float, other_rank: float, wanted: float, other_wanted: float, squared: bool) -> float:
    if squared:
        return 2 * (rank - other_rank) * (wanted - other_wanted)
    return abs(other_rank - wanted) + abs(rank - other_wanted) - abs(rank - wanted) - abs(other_rank - other_wanted)


@hot
def _swap(ranks: Floats, order: Integers, first: int, second: int) -> None:
    order[first], order[second] = order[second], order[first]
    for third in range(len(order)):
        ranks[first, third], ranks[second, third] = ranks[second, third], ranks[first, third]
    for third in range(len(order)):
        ranks[third, first], ranks[third, second] = ranks[third, second], ranks[third, first]
