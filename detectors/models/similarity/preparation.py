"""What happens to a series before it is cut into blocks. No step looks at a later value."""

import math
from collections import deque

import numpy as np
from scipy.special import fdtrc

from detectors.arrays import Floats

MOST_DIFFERENCES = 4
_SIGNIFICANCE = 0.001
_WANDERING = 60  # a random walk's length times its Durbin-Watson ratio passes this about once in a thousand


class GapFiller:
    """A Kalman filter for a drifting level seen through noise, with both variances taken from the steps so far.

    A step of such a series has variance `level + 2 noise`, and neighbouring steps have covariance `-noise`.
    """

    def __init__(self) -> None:
        self._level = self._last_value = self._last_step = math.nan
        self._doubt = self._drift = self._variance = self._covariance = 0.0
        self._steps = 0

    def fill(self, value: float) -> float:
        """The value itself, or the filter's prediction if it is NaN. That is NaN until a first value has come."""
        self._measure(value - self._last_value)
        self._last_value = value
        noise = min(max(-self._covariance, 0.0), 0.45 * self._variance)  # at a half the level would freeze
        if self._drift**2 * self._steps > 9 * self._variance:  # a drift counts once it is three standard errors
            self._level += self._drift
        self._doubt += self._variance - 2 * noise
        if math.isnan(value):
            return self._level
        gain = self._doubt / (self._doubt + noise) if noise else 1.0
        self._level = value if gain == 1 else self._level + gain * (value - self._level)
        self._doubt *= 1 - gain
        return value

    def _measure(self, step: float) -> None:
        if not math.isnan(step):
            self._steps += 1
            rate = 1 / min(self._steps, 1000)
            self._drift += rate * (step - self._drift)
            self._variance += rate * ((step - self._drift) ** 2 - self._variance)
            if not math.isnan(self._last_step):
                self._covariance += rate * ((step - self._drift) * (self._last_step - self._drift) - self._covariance)
        self._last_step = step


class Smoother:
    """One-sided loess: the end of a line through the last `span` values, fitted with tricube weights."""

    def __init__(self, span: int) -> None:
        ages = np.arange(span)[::-1] / span
        roots = (1 - ages**3) ** 1.5
        self._taps = np.linalg.pinv(np.column_stack([roots, roots * ages]))[0] * roots
        self._recent: deque[float] = deque(maxlen=span)

    def smooth(self, value: float) -> float:
        """Values pass unchanged until there are `span` of them."""
        self._recent.append(value)
        return float(self._taps @ self._recent) if len(self._recent) == len(self._taps) else value


def differences_needed(series: Floats) -> int:
    """How many of the series and its first three differences show a time trend in an F-test.

    A random walk that happens to show none is differenced all the same, or its forecast would leap back to its mean.

    >>> differences_needed(np.arange(30.0) ** 2)
    2
    """
    rounding = 1e-12 * float(np.abs(series).max(initial=0))
    trends = sum(_has_trend(np.diff(series, order), rounding) for order in range(MOST_DIFFERENCES))
    return trends or int(_wanders(series, rounding))


def _wanders(series: Floats, rounding: float) -> bool:
    if len(series) < 3 or np.ptp(series) <= rounding:
        return False
    return bool(np.mean(np.diff(series) ** 2) < min(_WANDERING / len(series), 1) * series.var())


def _has_trend(series: Floats, rounding: float) -> bool:
    if len(series) < 3 or np.ptp(series) <= rounding:
        return False
    time, centred = np.arange(len(series)) - (len(series) - 1) / 2, series - series.mean()
    explained = (time @ centred) ** 2 / (time @ time)
    left = centred @ centred - explained
    return bool(left <= 0 or fdtrc(1, len(series) - 2, explained / left * (len(series) - 2)) < _SIGNIFICANCE)


def integrate(steps: Floats, history: Floats, order: int) -> Floats:
    """Undo `order` differences of `steps` (..., length), so that they continue `history`.

    >>> integrate(np.array([2.0, 2.0]), np.array([1.0, 4.0, 9.0]), order=2)
    array([16., 25.])
    """
    for lower in reversed(range(order)):
        steps = np.diff(history[-order:], lower)[-1] + steps.cumsum(axis=-1)
    return steps
