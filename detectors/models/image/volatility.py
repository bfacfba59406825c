"""The image models at the published forecast's job, on a stream's signature and market features."""

import math

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from detectors.models.image.layout import Arranger
from detectors.models.image.regressors import ImageRegressors
from detectors.models.label_stream import LabelStream
from detectors.models.volatility.forecaster import LARGEST_OUTCOME
from detectors.models.volatility.series import stream_features

_OVERLAP = 4  # labels over one bar: more would cost the trees time and tell them little
_LEAST_RATIO = 0.25  # of a forecast to the anchor: a squared loss does not know that a variance is positive


def image_forecasts(prices: ArrayLike, horizon: int = 20) -> tuple[pl.DataFrame, ImageRegressors]:
    """Each model's forecasts, strictly forward and in the rows of `VolatilityForecaster`, and the trained models."""
    if horizon < 1:
        raise ValueError(f"horizon must be at least 1, not {horizon}")
    table = stream_features(prices)
    bars = table["anchor"].is_not_null().arg_true().to_numpy()
    anchors, features = table["anchor"].to_numpy()[bars], table.drop("anchor").to_numpy()[bars]
    squares = np.diff(np.log(np.asarray(prices, dtype=float).ravel()), prepend=np.nan)[bars] ** 2
    models, labels = ImageRegressors(Arranger(features.shape[1])), LabelStream(keep=0)
    stride = math.ceil(horizon / _OVERLAP)
    forecasts = {name: np.full(len(table), np.nan) for name in ("table", *models.layouts)}
    for now, bar in enumerate(bars):
        labels.step()
        if (then := now - horizon) >= 0 and then % stride == 0:
            ratio = min(squares[then + 1 : now + 1].mean() / anchors[then], LARGEST_OUTCOME)
            models.learn_one(features[then], ratio - 1, labels.close(then).uniqueness)
        if now % stride == 0:
            labels.open(now)
        for name, excess in models.predict_one(features[now]).items():
            forecasts[name][bar] = math.sqrt(horizon * anchors[now] * max(1 + excess, _LEAST_RATIO))
    return pl.DataFrame({f"{name}_volatility": column for name, column in forecasts.items()}, nan_to_null=True), models
