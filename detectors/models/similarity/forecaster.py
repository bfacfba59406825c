"""The online similarity forecaster. The network method is that of Giancarlo Vercellino's R package segen."""

import math
from collections import deque
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from detectors.arrays import Floats, Integers
from detectors.models.similarity.calibration import Calibration
from detectors.models.similarity.distances import distances_to_last
from detectors.models.similarity.network import Network, alike
from detectors.models.similarity.preparation import MOST_DIFFERENCES, GapFiller, Smoother, differences_needed, integrate
from detectors.models.similarity.settings import SimilaritySettings
from detectors.models.similarity.statistics import describe

PATHS = 1000
_TRIAL_PATHS = 100  # enough for the centre of a forecast that only calibrates the band


class SimilarityForecaster:
    """Forecasts the next `length` values of one series, in memory that does not grow.

    >>> model = SimilarityForecaster(SimilaritySettings(length=3, method="followers"))
    >>> model.learn_many([1, 5, 2, 7, 3, 3] * 10)
    >>> model.forecast()["mean"].to_list()
    [1.0, 5.0, 2.0]
    """

    def __init__(self, settings: SimilaritySettings | None = None) -> None:
        self.settings = settings = settings or SimilaritySettings()
        self.differences = settings.differences or 0
        kept = settings.memory * settings.length + MOST_DIFFERENCES
        self._values: deque[float] = deque(maxlen=kept)  # gaps filled
        self._smoothed: deque[float] = deque(maxlen=kept)
        self._times: deque[Any] = deque(maxlen=kept)
        self._filler = GapFiller()
        self._smoother = Smoother(settings.smoothing) if settings.smoothing else None
        self._network = Network()
        self._calibration = Calibration(settings.length, settings.coverage, settings.memory)
        self._seen = self._phase = self._blocks = 0
        self._calibrating, self._labelled = True, False

    @classmethod
    def fit(
        cls,
        series: ArrayLike,
        settings: SimilaritySettings | None = None,
        times: Iterable[Any] | None = None,
        band: bool = True,
    ) -> Self:
        """A forecaster that has learnt `series`, with its blocks cut so that the last one ends with the series.

        Most of the work goes into calibrating the band, which `band=False` leaves null.
        """
        model = cls(settings)
        model._calibrating = band
        model._phase = -np.size(series) % model.settings.length
        model.learn_many(series, times)
        return model

    def learn_many(self, series: ArrayLike, times: Iterable[Any] | None = None) -> None:
        """The same as `learn_one` for each value."""
        values = np.asarray(series, dtype=float)
        if values.ndim != 1 or np.isinf(values).any():
            raise ValueError("a series must be one column of finite numbers, with NaN for a gap")
        labels = [None] * len(values) if times is None else list(times)
        if len(labels) != len(values):
            raise ValueError(f"there are {len(labels)} times for {len(values)} values")
        for value, time in zip(values.tolist(), labels, strict=True):
            self.learn_one(value, time)

    def learn_one(self, value: float | None, time: Any = None) -> None:
        """Take the next value, or NaN or None for a gap. `time` labels it in `episodes`; the default is its number."""
        if value is not None and math.isinf(value):
            raise ValueError("a value must be finite, or NaN for a gap")
        filled = self._filler.fill(math.nan if value is None else float(value))
        if not math.isnan(filled):
            self._values.append(filled)
            self._smoothed.append(self._smoother.smooth(filled) if self._smoother else filled)
            self._labelled |= time is not None  # from then on, a number would not fit among the labels
            self._times.append(time if self._labelled else self._seen)
        self._seen += 1
        self._phase = (self._phase + 1) % self.settings.length
        if self._phase == 0:
            self._close_block()
        if self._calibrating and self._phase % self._calibration.stride == 0 and self._blocks > 1:
            self._calibration.try_out(self._phase, np.array(self._values), self.paths(_TRIAL_PATHS).mean(axis=0))

    def paths(self, count: int = PATHS) -> Floats:
        """Sampled continuations of the series, (count, length)."""
        self._require_blocks()
        history = np.array(self._smoothed)
        if self.settings.method == "followers":
            blocks = self._cut(history)
            steps = blocks[np.resize(self._most_alike(blocks)[0] + 1, count)]
        else:
            random = np.random.default_rng(self.settings.seed)
            weights = self._network.sample_weights(count, self.settings.rescale, random)
            steps = weights @ np.roll(self._network.blocks, -self._phase, axis=1)  # the open block is partly past
        return integrate(steps, history, self.differences)

    def forecast(self) -> pl.DataFrame:
        """A row for each step ahead: the `mean`, the band `low` to `high`, and the statistics of the sampled paths.

        The band comes from the errors of earlier forecasts, and is null until there are enough of them.
        """
        table = describe(self.paths(), self._values[-1], self.settings.coverage)
        reach = pl.Series(self._calibration.reach(np.array(self._values)), nan_to_null=True)
        return table.select(
            "step", "mean", (pl.col("mean") - reach).alias("low"), (pl.col("mean") + reach).alias("high"),
            pl.exclude("step", "mean"),
        )  # fmt: skip

    def episodes(self) -> pl.DataFrame:
        """The past blocks most like the latest values, nearest first, with the change over the block after each."""
        self._require_blocks()
        blocks, length = self._cut(np.array(self._smoothed)), self.settings.length
        found, distances = self._most_alike(blocks)
        ends = len(self._values) - 1 - (len(blocks) - 1 - found) * length
        times, values = pl.Series(list(self._times)), np.array(self._values)
        followed = values[ends + length] - values[ends]
        return pl.DataFrame(
            {"start": times[ends - length + 1], "end": times[ends], "distance": distances, "followed_by": followed}
        )

    def _close_block(self) -> None:
        history, settings, known = np.array(self._smoothed), self.settings, self.differences
        if settings.differences is None:
            self.differences = differences_needed(history)
        blocks = self._cut(history)
        self._blocks = len(blocks)
        if settings.method == "followers":  # which needs no network
            return
        if self.differences != known:  # the old rows compared other numbers
            self._network = Network()
            for count in range(1, len(blocks)):
                self._add_row(blocks[:count])
        if len(blocks):
            self._add_row(blocks)

    def _add_row(self, blocks: Floats) -> None:
        self._network.add(blocks, alike(distances_to_last(blocks, self.settings.distance), self.settings.similarity))

    def _cut(self, history: Floats) -> Floats:
        steps, length = np.diff(history, self.differences), self.settings.length
        return steps[len(steps) % length :].reshape(-1, length)[-self.settings.memory :]

    def _most_alike(self, blocks: Floats) -> tuple[Integers, Floats]:
        distances = distances_to_last(blocks, self.settings.distance)[:-1]
        found = np.argsort(distances, kind="stable")[: alike(distances, self.settings.similarity).sum()]
        return found, distances[found]

    def _require_blocks(self) -> None:
        if self._blocks < 2:
            raise ValueError(f"{len(self._values)} values are too few for two blocks of {self.settings.length} steps")
