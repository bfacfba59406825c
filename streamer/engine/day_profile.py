"""
Fits the daily pattern of a size, such as that of returns, to the last days' sums by time of day.

Each day is divided by its own level, and each bin takes the median over days, so that neither a stormy day nor one
day's news becomes a habit. Noise in the pattern would be a change of volatility that the market never made. So the
pattern is the step function with the least squared error plus a price for each step (optimal partitioning, Jackson et
al. 2005), and stays flat unless the days agree.
"""

import math

import numpy as np
from numpy.typing import NDArray

from detectors.compiled import Floats, compiled, hot

Sums = NDArray[np.float32]

SMALLEST, LARGEST = 0.1, 30.0  # factors
_OFFSET = 0.1  # keeps the logarithm of a bin without a move finite
_MEDIAN_VARIANCE = 1.4  # as a multiple of the mean's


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
            if seen == 2:  # one of the two may be news: believe the less remarkable
                median = min(max(1.0, sizes[0]), sizes[1])
            places[used], medians[used], weights[used] = place, median, bars
            used += 1
    if used:
        noise = _MEDIAN_VARIANCE * math.pi / 2 * (scatter / freedom) ** 2
        _flatten(medians[:used], weights[:used], noise * (2 * math.log(used) + 4) + 1e-9)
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
def _flatten(sizes: Floats, weights: Floats, step_price: float) -> None:
    """Replace the sizes by the means of the best steps."""
    mass, moment, cost = np.zeros(len(sizes) + 1), np.zeros(len(sizes) + 1), np.zeros(len(sizes) + 1)
    starts = np.empty(len(sizes) + 1, np.int64)
    for end in range(1, len(sizes) + 1):
        mass[end] = mass[end - 1] + weights[end - 1]
        moment[end] = moment[end - 1] + weights[end - 1] * _log(sizes[end - 1])
        cost[end] = np.inf
        for start in range(end):
            total = cost[start] + step_price - (moment[end] - moment[start]) ** 2 / (mass[end] - mass[start])
            if total < cost[end]:
                cost[end], starts[end] = total, start
    end = len(sizes)
    while end:
        start, total = starts[end], 0.0
        for place in range(start, end):
            total += weights[place] * sizes[place]
        for place in range(start, end):
            sizes[place] = min(max(total / (mass[end] - mass[start]), SMALLEST), LARGEST)
        end = start


@hot
def _spread_out(places: NDArray[np.int64], sizes: Floats, weights: Floats, factors: Sums) -> None:
    """Every bin takes the nearest fitted size, scaled so that the typical bar's factor is 1."""
    mass, moment = 0.0, 0.0
    for fitted in range(len(places)):
        mass, moment = mass + weights[fitted], moment + weights[fitted] * math.log(sizes[fitted])
    typical, nearest = math.exp(moment / mass), 0
    for place in range(len(factors)):
        if nearest + 1 < len(places) and places[nearest + 1] - place < place - places[nearest]:
            nearest += 1
        factors[place] = sizes[nearest] / typical
