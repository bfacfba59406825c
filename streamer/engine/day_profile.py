"""
Fits the daily pattern of a size, such as that of returns, to the last days' sums by time of day.

Each day is divided by its own level, and each bin takes the median over days, so that neither a stormy day nor one
day's news becomes a habit. Noise in the pattern would be a change of volatility that the market never made. So the
pattern is made of the straight pieces that give the least squared error plus a price for each piece (optimal
partitioning), and stays flat unless the days agree.
"""

import math

import numpy as np
from numpy.typing import NDArray

from detectors.arrays import Floats, Integers, Record
from detectors.compiled import compiled, hot

Sums = NDArray[np.float32]

SMALLEST, LARGEST = 0.2, 30.0  # factors
_PRIOR_BARS = 5  # of the usual size, in every piece: a few quiet bars before the open prove little
_OFFSET = 0.25  # keeps the logarithm of a bin without a move finite
_MEDIAN_VARIANCE = 1.4  # as a multiple of the mean's
_TRUST = 1.25  # how far the mean of two days may be from the less remarkable of them
_MOMENTS = np.dtype([(name, np.float64) for name in ("w", "x", "y", "xx", "xy")])


@compiled
def fit(sums: Sums, counts: Sums, factors: Sums, rates: Sums) -> None:
    """From `sums` and `counts` (day, bin), refresh each bin's factor and its bars a day."""
    days, bins = sums.shape
    levels, sizes = np.zeros(days), np.empty(days + 1)
    for day in range(days):
        levels[day] = _level(sums[day], counts[day], factors)
    places, medians, weights = np.empty(bins, np.int64), np.empty(bins), np.empty(bins)
    used, scatter, freedom = 0, 0.0, 0.0
    for place in range(bins):
        seen, bars = 0, 0.0
        for day in range(days):
            if counts[day, place] and levels[day] > 0:
                _insert(sizes, seen, sums[day, place] / counts[day, place] / levels[day])
                seen, bars = seen + 1, bars + counts[day, place]
        rates[place] = bars / max(seen, 2)
        if seen >= 2:
            median = (sizes[(seen - 1) // 2] + sizes[seen // 2]) / 2
            for day in range(seen):
                scatter += abs(_log(sizes[day]) - _log(median)) * math.sqrt(bars / seen)
            freedom += math.sqrt(seen * (seen - 1))
            if seen == 2:  # one of the two may be news
                modest = min(max(1.0, sizes[0]), sizes[1])
                median = min(max(median, modest / _TRUST), modest * _TRUST)
            places[used], medians[used], weights[used] = place, median, bars
            used += 1
    if used:
        noise = _MEDIAN_VARIANCE * math.pi / 2 * (scatter / freedom) ** 2
        _smooth(medians[:used], weights[:used], noise * (2 * math.log(used) + 4) + 1e-9)
        _spread_out(places[:used], medians, weights, factors)


@hot
def _log(size: float) -> float:
    return math.log(size + _OFFSET)


@hot
def _level(sums: Sums, counts: Sums, factors: Sums) -> float:
    """Against the pattern so far, so that a part of a day compares with a whole one."""
    total, expected = 0.0, 0.0
    for place in range(len(sums)):
        total += sums[place]
        expected += counts[place] * (factors[place] if factors[place] else 1.0)
    return total / expected if expected else 0.0


@hot
def _insert(ordered: Floats, length: int, value: float) -> None:
    while length and ordered[length - 1] > value:
        ordered[length] = ordered[length - 1]
        length -= 1
    ordered[length] = value


@compiled
def _smooth(sizes: Floats, weights: Floats, piece_price: float) -> None:
    """Replace the sizes by the best pieces, each level or sloping in the logarithm."""
    sums = np.zeros(len(sizes) + 1, _MOMENTS)  # over the bins before each
    costs, slopes, starts = np.zeros(len(sums)), np.zeros(len(sums)), np.zeros(len(sums), np.int64)
    for end in range(1, len(sums)):
        _extend(sums[end], sums[end - 1], weights[end - 1], end - 1, _log(sizes[end - 1]))
        costs[end] = np.inf
        for start in range(end):
            gain, slope = _best_line(sums[start], sums[end], end - start, piece_price / 2)
            if costs[start] + piece_price - gain < costs[end]:
                costs[end], starts[end], slopes[end] = costs[start] + piece_price - gain, start, slope
    end = len(sizes)
    while end:
        start, total, fitted = starts[end], 0.0, 0.0
        for place in range(start, end):
            total += weights[place] * (sizes[place] + _OFFSET)
            sizes[place] = math.exp(slopes[end] * (place - start))
            fitted += weights[place] * sizes[place]
        doubt = _PRIOR_BARS / (_PRIOR_BARS + sums[end].w - sums[start].w)
        for place in range(start, end):
            size = sizes[place] * total / fitted - _OFFSET  # keeps the mean size, which the mean logarithm would not
            sizes[place] = min(max(size + doubt * (1 - size), SMALLEST), LARGEST)
        end = start


@hot
def _extend(sums: Record, before: Record, weight: float, x: int, y: float) -> None:
    sums.w, sums.x, sums.y = before.w + weight, before.x + weight * x, before.y + weight * y
    sums.xx, sums.xy = before.xx + weight * x * x, before.xy + weight * x * y


@hot
def _best_line(start: Record, end: Record, bins: int, slope_price: float) -> tuple[float, float]:
    """The squared error that a piece explains, and its slope: zero unless one is worth its price."""
    share, x, y = 1 / (end.w - start.w), end.x - start.x, end.y - start.y
    spread, covariance = end.xx - start.xx - x * x * share, end.xy - start.xy - x * y * share
    if bins > 3 and covariance * covariance > slope_price * spread:
        return y * y * share + covariance * covariance / spread - slope_price, covariance / spread
    return y * y * share, 0.0


@hot
def _spread_out(places: Integers, sizes: Floats, weights: Floats, factors: Sums) -> None:
    """Every bin takes the nearest fitted size, scaled so that the typical bar's factor is 1."""
    mass, moment = 0.0, 0.0
    for fitted in range(len(places)):
        mass, moment = mass + weights[fitted], moment + weights[fitted] * math.log(sizes[fitted])
    typical, nearest = math.exp(moment / mass), 0
    for place in range(len(factors)):
        if nearest + 1 < len(places) and places[nearest + 1] - place < place - places[nearest]:
            nearest += 1
        factors[place] = sizes[nearest] / typical
