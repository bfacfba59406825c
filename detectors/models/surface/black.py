"""Implied volatility and delta under Black's model, on the forward and without discounting."""

import math

from detectors.arrays import Flags, Floats
from detectors.compiled import compiled, hot

_MOST_DEVIATION = 10.0  # volatility × √years


@compiled
def fill_greeks(
    price: Floats, forward: Floats, strike: Floats, years: Floats, is_call: Flags, iv: Floats, delta: Floats
) -> None:
    """Replace each NaN in `iv` and in `delta`, a call's. A price that no volatility explains leaves its NaN."""
    for row in range(len(price)):
        moneyness, root_years = forward[row] / strike[row], math.sqrt(years[row])
        if math.isnan(iv[row]):
            call = price[row] / strike[row] + (0.0 if is_call[row] else moneyness - 1)
            iv[row] = _implied_deviation(call, moneyness) / root_years
        if math.isnan(delta[row]):
            delta[row] = _normal(_d1(moneyness, iv[row] * root_years))


@hot
def _implied_deviation(call: float, moneyness: float) -> float:
    """By bisection, which cannot diverge in the wings as Newton's method does. Prices are in units of the strike."""
    low, high = 0.0, _MOST_DEVIATION
    if not max(moneyness - 1, 0.0) < call < _call(moneyness, high):
        return math.nan
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _call(moneyness, middle) < call else (low, middle)
    return (low + high) / 2


@hot
def _call(moneyness: float, deviation: float) -> float:
    d1 = _d1(moneyness, deviation)
    return moneyness * _normal(d1) - _normal(d1 - deviation)


@hot
def _d1(moneyness: float, deviation: float) -> float:
    return math.log(moneyness) / deviation + deviation / 2


@hot
def _normal(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2))
