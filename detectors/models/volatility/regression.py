"""A regression of the coming variance on the features, with a log link. Newton steps descend its QLIKE loss.

The signature's first word is the path's duration, always 1, so it serves as the intercept.
"""

import math

import numpy as np

from detectors.arrays import Floats, Record
from detectors.compiled import hot
from detectors.models.lines import dot
from detectors.models.volatility.features import feature_names

DEPTH = 2  # depth 3 forecasts no better
FEATURES = len(feature_names(DEPTH))
_PRIOR = 40.0  # in independent outcomes: how firmly each coefficient is held at 0
_FORGETTING = math.log(2) / 5000  # a bar
_FARTHEST = 3.0  # the largest log ratio of a forecast to its anchor

# `settled` is the prior covariance of the coefficients less their present one, so that it starts at zero.
REGRESSION = np.dtype([("turn", "i8"), ("coefficients", "f8", FEATURES), ("settled", "f8", (FEATURES, FEATURES))])


@hot
def predict(model: Record, features: Floats) -> float:
    """The coming variance over the anchor."""
    return math.exp(min(max(dot(model.coefficients, features), -_FARTHEST), _FARTHEST))


@hot
def learn(model: Record, features: Floats, outcome: float, weight: float, gain: Floats) -> None:
    """One recursive least-squares step. `gain` is working room."""
    surprise = outcome / predict(model, features) - 1
    for row in range(FEATURES):
        gain[row] = features[row] / _PRIOR - dot(model.settled[row], features)
    doubt = dot(gain, features)
    spread = 1 / weight + doubt
    # The loss curves more steeply where the outcome was high, and a step that ignored this would overshoot.
    _update(model, gain, surprise / (spread + max(surprise, 0.0) * doubt), spread)


@hot
def forget(model: Record, haste: float, gain: Floats) -> None:
    """Age the evidence by `haste` bars.

    That ages the prior too, and the doubt about a constant feature would grow without end. So each coefficient in turn
    gets its share of the prior back, as an observation that it is 0.
    """
    rate, turn = haste * _FORGETTING, model.turn
    for row in range(FEATURES):
        gain[row] = (row == turn) / _PRIOR - model.settled[turn, row]
    spread = 1 / (rate * FEATURES * _PRIOR) + gain[turn]
    _update(model, gain, -model.coefficients[turn] / spread, spread)
    for row in range(FEATURES):
        model.settled[row, row] -= rate / _PRIOR
        for column in range(FEATURES):
            model.settled[row, column] *= 1 / (1 - rate)
    model.turn = (turn + 1) % FEATURES


@hot
def _update(model: Record, gain: Floats, step: float, spread: float) -> None:
    root = 1 / math.sqrt(spread)
    for row in range(FEATURES):
        model.coefficients[row] += gain[row] * step
        gain[row] *= root  # a square of one vector keeps the matrix symmetric to the last bit
    for row in range(FEATURES):
        for column in range(FEATURES):
            model.settled[row, column] += gain[row] * gain[column]
