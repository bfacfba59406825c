"""A stream against its own recent past, as in Issa and Horvath, arXiv 2306.15835.

Prices are cut into sub-paths, and a run of sub-paths is an ensemble. The reading is the mean, over the lags, of the
MMD² between the newest ensemble and the one that many sub-paths earlier. A new sub-path costs one Gram row.
"""

from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Integers, Records
from detectors.compiled import compiled, hot
from detectors.regimes.members import has_return
from detectors.regimes.self_comparison_settings import SelfComparison
from detectors.signatures import transforms
from detectors.signatures.goursat import Solver, make_solver, place, solve
from detectors.signatures.lanes import LANES, lane_rows, store

_TALLY = np.dtype([("points", "i8"), ("sub_paths", "i8"), ("mmd", "f8"), ("mmd_ema", "f8")])
_WILDEST = 50.0  # a log return: it keeps a sub-path's prices and their squares finite


class ComparisonState(NamedTuple):
    tally: Records
    levels: Floats  # (slot, point, asset): the open sub-path's log prices, from its first
    recent: Floats  # (slot, block, point, channel, lane): a ring of transformed sub-paths
    sums: Floats  # (slot, place in the ring, n): the sum of its kernel against itself and the n sub-paths before it


class SelfComparer:
    """Advances the self-comparison of any number of streams."""

    def __init__(self, assets: int, settings: SelfComparison, ema_span: int = 8) -> None:
        self._assets, self._settings, self._weight = assets, settings, 2 / (ema_span + 1)
        self._lags = np.array(settings.lags, dtype=np.int64)
        self._shape = self._transform(np.zeros((settings.h[0], assets))).shape

    def blank(self, slots: int) -> ComparisonState:
        points, ensemble = self._settings.h
        ring = ensemble + max(self._settings.lags)
        return ComparisonState(
            np.zeros(slots, _TALLY),
            np.zeros((slots, points, self._assets)),
            np.zeros((slots, -(-ring // LANES), *self._shape, LANES)),
            np.zeros((slots, ring, ring)),
        )

    def advance(self, state: ComparisonState, slots: Integers, returns: Floats) -> tuple[Floats, Floats]:
        """Each bar's latest MMD² and its EMA, which steps once a sub-path. Both are NaN until every lag is in reach.

        `returns` (bars, assets) are log returns. NaN is no move, and a row of nothing else is no bar.
        """
        settings = self._settings
        ends, levels = _cut(state, slots, np.ascontiguousarray(returns), settings.shared_ends)
        paths = np.ascontiguousarray(self._transform(levels))
        solver = make_solver(self._shape[0], settings.sigma, settings.dyadic_order)
        mmd, ema = _compare(state, slots, ends, paths, solver, self._lags, settings.h[1], settings.biased, self._weight)
        return mmd, ema

    def _transform(self, levels: Floats) -> Floats:
        paths = np.exp(levels) * self._settings.scale
        for name in self._settings.transforms:
            paths = getattr(transforms, name)(paths)
        return paths


@compiled
def _cut(state: ComparisonState, slots: Integers, returns: Floats, shared_ends: bool) -> tuple[Integers, Floats]:
    """The rows that end a sub-path, and those sub-paths."""
    _, points, assets = state.levels.shape
    most = min(len(slots), len(slots) // (points - 1) + len(state.tally))
    ends, finished, count = np.empty(most, np.int64), np.empty((most, points, assets)), 0
    for row, slot in enumerate(slots):
        if not has_return(returns[row]):
            continue
        tally, levels = state.tally[slot], state.levels[slot]
        tally.points += 1
        for asset in range(assets if tally.points else 0):
            move = 0.0 if np.isnan(returns[row, asset]) else returns[row, asset]
            levels[tally.points, asset] = min(max(levels[tally.points - 1, asset] + move, -_WILDEST), _WILDEST)
        if tally.points == points - 1:
            for point in range(points):
                for asset in range(assets):
                    finished[count, point, asset] = levels[point, asset]
            ends[count], count = row, count + 1
            tally.points = 0 if shared_ends else -1
    return ends[:count], finished[:count]


@compiled
def _compare(
    state: ComparisonState,
    slots: Integers,
    ends: Integers,
    paths: Floats,
    solver: Solver,
    lags: Integers,
    ensemble: int,
    biased: bool,
    weight: float,
) -> Floats:
    readings, gram_row, done = np.empty((2, len(slots))), lane_rows(state.recent.shape[1]), 0
    for row, slot in enumerate(slots):
        tally, sums = state.tally[slot], state.sums[slot]
        if done < len(ends) and ends[done] == row:
            _add(paths[done], tally.sub_paths % len(sums), solver, gram_row, state.recent[slot], sums)
            done, tally.sub_paths = done + 1, tally.sub_paths + 1
            if tally.sub_paths >= len(sums):
                tally.mmd = _mean_mmd(sums, tally.sub_paths, lags, ensemble, biased)
                tally.mmd_ema += (weight if tally.sub_paths > len(sums) else 1.0) * (tally.mmd - tally.mmd_ema)
        ready = tally.sub_paths >= len(sums)
        readings[0, row], readings[1, row] = (tally.mmd, tally.mmd_ema) if ready else (np.nan, np.nan)
    return readings


@hot
def _add(path: Floats, newest: int, solver: Solver, gram_row: Floats, recent: Floats, sums: Floats) -> None:
    place(path, recent, newest)
    for block in range(len(recent)):
        store(gram_row, block, solve(solver, path, recent[block]))
    total = 0.0
    for age in range(len(sums)):
        other = (newest - age) % len(sums)
        total += gram_row[other // LANES, other % LANES]
        sums[newest, age] = total


@hot
def _mean_mmd(sums: Floats, stop: int, lags: Integers, ensemble: int, biased: bool) -> float:
    total, start = 0.0, stop - ensemble
    now = _mean_within(sums, start, stop, biased)
    for lag in lags:
        # Twice the sum between the ensembles, by inclusion and exclusion. It holds whether or not they overlap.
        between = _square(sums, start - lag, stop) + _square(sums, min(start, stop - lag), max(start, stop - lag))
        between -= _square(sums, start - lag, start) + _square(sums, stop - lag, stop)
        total += now + _mean_within(sums, start - lag, stop - lag, biased) - between / ensemble**2
    return total / len(lags)


@hot
def _mean_within(sums: Floats, start: int, stop: int, biased: bool) -> float:
    total, count = _square(sums, start, stop), stop - start
    if biased:
        return total / count**2
    for index in range(start, stop):
        total -= sums[index % len(sums), 0]
    return total / (count * (count - 1))


@hot
def _square(sums: Floats, start: int, stop: int) -> float:
    """The sum of the Gram matrix of sub-paths `start` to `stop` - 1."""
    total = 0.0
    for index in range(start, stop):
        total += 2 * sums[index % len(sums), index - start] - sums[index % len(sums), 0]
    return total
