"""Any river regressor, lifted over any coordinate: a copy for each patch, blended between neighbours."""

import inspect
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from river import base, compose, linear_model, preprocessing, stats

from detectors.models.patches import blend, checked_centres, neighbours


class Lift(base.Regressor):
    """Each patch has a clone of `regressor`, which learns the rows whose feature `on` is within `width` of its centre.

    The clones see every feature but `on`. A patch predicts once its rows' weights sum to `least_size`. Where neither
    neighbour does, or a row lacks the coordinate, the prediction is the mean target so far.

    >>> model = Lift(linear_model.BayesianLinearRegression(), on="delta", centres=[0.25, 0.75], width=0.25)
    >>> for x in range(100):
    ...     model.learn_one({"delta": 0.2, "x": x}, 2 * x)
    ...     model.learn_one({"delta": 0.8, "x": x}, 4 * x)
    >>> round(model.predict_one({"delta": 0.5, "x": 10}), 2)
    30.0
    """

    def __init__(
        self, regressor: base.Regressor, on: str, centres: Sequence[float], width: float, least_size: float = 3
    ) -> None:
        self.regressor, self.on, self.centres, self.width, self.least_size = regressor, on, centres, width, least_size
        self._centres = checked_centres(centres, width)
        self.models = {float(centre): regressor.clone() for centre in self._centres}
        self.sizes = dict.fromkeys(self.models, 0.0)
        self._mean = stats.Mean()
        last = regressor
        while isinstance(last, compose.Pipeline):
            last = last[-1]
        self._takes_weights = "w" in inspect.signature(last.learn_one).parameters

    def learn_one(self, x: dict[Any, Any], y: float, w: float = 1.0) -> None:
        if not 0 <= w < math.inf:
            raise ValueError(f"a weight must be finite and not negative, not {w}")
        if w != 1 and not self._takes_weights:  # a pipeline would drop it without a word
            raise ValueError(f"{self.regressor} cannot learn with a weight")
        if math.isinf(y):
            raise ValueError("a target must be finite, or NaN where it is unknown")
        if w == 0 or math.isnan(y):
            return
        coordinate, features = self._split(x)
        self._mean.update(y, w)
        for centre, model in self.models.items():
            if abs(coordinate - centre) < self.width:
                model.learn_one(features, y, **({} if w == 1 else {"w": w}))
                self.sizes[centre] += w

    def predict_one(self, x: dict[Any, Any]) -> float:
        coordinate, features = self._split(x)
        patches, hats = neighbours(self._centres, np.array(coordinate))
        predictions = [
            self.models[centre].predict_one(features) if self.sizes[centre] >= self.least_size else math.nan
            for centre in self._centres[patches]
        ]
        blended = float(blend(np.array(predictions, dtype=np.float64), hats))
        return float(self._mean.get()) if math.isnan(blended) else blended

    def _split(self, x: dict[Any, Any]) -> tuple[float, dict[Any, Any]]:
        features = dict(x)
        coordinate = features.pop(self.on, None)
        return math.nan if coordinate is None else coordinate, features

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        regressor = preprocessing.StandardScaler() | linear_model.LinearRegression()
        yield {"regressor": regressor, "on": "gallup", "centres": [38, 42], "width": 4}
