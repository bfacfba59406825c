"""Online regressors on a feature image, with the same tree on the plain table beside them."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from river.tree import HoeffdingTreeRegressor
from scipy.ndimage import uniform_filter

from detectors.arrays import Floats
from detectors.models.image.convolution import ConvolutionalRegressor
from detectors.models.image.layout import Arranger, Layout
from detectors.models.image.online import FeatureImage

_REHEARSED = 500  # recent examples that a model on a new layout starts from
_TRIAL = 200  # further examples on which it must do better


class Regressor(Protocol):
    def predict_one(self, values: Floats, /) -> float: ...
    def learn_one(self, values: Floats, target: float, weight: float, /) -> None: ...


class TreeRegressor:
    """River's Hoeffding tree on the elements of an array, after a uniform 3 by 3 filter if `blur` is set."""

    def __init__(self, blur: bool) -> None:
        self._blur = blur
        self._tree = HoeffdingTreeRegressor(leaf_prediction="mean", grace_period=20, delta=0.01, tau=0.1, max_depth=6)

    def predict_one(self, values: Floats) -> float:
        return float(self._tree.predict_one(self._inputs(values)))

    def learn_one(self, values: Floats, target: float, weight: float) -> None:
        self._tree.learn_one(self._inputs(values), target, w=weight)

    def _inputs(self, values: Floats) -> dict[int, float]:
        values = uniform_filter(values, 3, mode="nearest") if self._blur else values
        return dict(enumerate(values.ravel().tolist()))


@dataclass
class _Reader:
    """A model and the layout that it was trained on, which it keeps for life."""

    model: Regressor
    layout: Layout

    def predict(self, scaled: Floats) -> float:
        return self.model.predict_one(self.layout.image(scaled))

    def learn(self, scaled: Floats, target: float, weight: float) -> None:
        self.model.learn_one(self.layout.image(scaled), target, weight)


class _Succession:
    """Moving pixels would scramble a trained model. So a new layout gets a new model, which must earn its place."""

    def __init__(self, make: Callable[[], Regressor], layout: Layout) -> None:
        self._make = make
        self.serving = _Reader(make(), layout)
        self._challenger: _Reader | None = None
        self._lead, self._trials = 0.0, 0

    def challenge(self, layout: Layout, examples: deque[tuple[Floats, float, float]]) -> None:
        self._challenger, self._lead, self._trials = _Reader(self._make(), layout), 0.0, 0
        for example in examples:
            self._challenger.learn(*example)

    def learn(self, scaled: Floats, target: float, weight: float) -> None:
        if challenger := self._challenger:
            old, new = ((reader.predict(scaled) - target) ** 2 for reader in (self.serving, challenger))
            self._lead = self._lead * (1 - 1 / _TRIAL) + weight * (old - new)
            self._trials += 1
            challenger.learn(scaled, target, weight)
        self.serving.learn(scaled, target, weight)
        if challenger and self._trials >= _TRIAL and self._lead > 0:
            self.serving, self._challenger = challenger, None


class ImageRegressors:
    """Three models of one target: "table" (a tree), "filter" (a tree on the blurred image) and "network"."""

    def __init__(self, arranger: Arranger) -> None:
        self.image = FeatureImage(arranger)
        self._table = TreeRegressor(blur=False)
        self._readers = {
            "filter": _Succession(lambda: TreeRegressor(blur=True), self.image.layout),
            "network": _Succession(lambda: ConvolutionalRegressor(arranger.shape), self.image.layout),
        }
        self._examples: deque[tuple[Floats, float, float]] = deque(maxlen=_REHEARSED)

    @property
    def layouts(self) -> dict[str, Layout]:
        """The layout that each image model predicts from now."""
        return {name: reader.serving.layout for name, reader in self._readers.items()}

    def predict_one(self, row: ArrayLike) -> dict[str, float]:
        """Each model's prediction from a row of features, in which NaN is a missing value."""
        scaled = self.image.scale(np.asarray(row, dtype=float))
        images = {name: reader.serving.predict(scaled) for name, reader in self._readers.items()}
        return {"table": self._table.predict_one(scaled), **images}

    def learn_one(self, row: ArrayLike, target: float, weight: float = 1.0) -> None:
        """The network's step size suits a target of the order of 1."""
        if not (math.isfinite(target) and 0 <= weight < math.inf):
            raise ValueError(f"need a finite target and a finite weight of 0 or more, not {target} and {weight}")
        if weight == 0:
            return
        values, layout = np.asarray(row, dtype=float), self.image.layout
        example = self.image.scale(values), float(target), float(weight)
        self.image.learn_one(values)
        self._table.learn_one(*example)
        for reader in self._readers.values():
            if self.image.layout is not layout:
                reader.challenge(self.image.layout, self._examples)
            reader.learn(*example)
        self._examples.append(example)
