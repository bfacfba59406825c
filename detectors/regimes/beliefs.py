"""Which of some named periods the market now resembles, by the one-path scoring rule (Issa and Horvath).

A period P scores a sub-path y as mean k(x, x') - 2 mean k(x, y), over P's sub-paths x. The lowest score wins, after
smoothing over the last few sub-paths.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Integers, Records
from detectors.compiled import compiled, hot
from detectors.regimes.members import moments
from detectors.regimes.settings import STEPS
from detectors.regimes.subpaths import SIGMA, extend, path_shape
from detectors.signatures.goursat import Solver, into_blocks, make_solver, solve
from detectors.signatures.kernel import signature_kernel
from detectors.signatures.lanes import LANES, load, total

UNDECIDED = -1

_MOST_PATHS, _FEWEST_PATHS = 128, 4  # of a period
_SMOOTHING = 0.25


class BeliefState(NamedTuple):
    tally: Records
    path: Floats
    scores: Floats  # (slot, belief)


class _Bank(NamedTuple):
    unit: float  # the size of a move, halfway between the periods'
    blocks: Floats  # (belief, block, point, channel, lane)
    weights: Floats  # (belief, lane): 1 / paths, and 0 for padding
    within: Floats  # each period's mean kernel with itself
    solver: Solver


class Beliefs:
    """`periods` are returns (bars, assets). A single asset is compared with each of a period's columns."""

    def __init__(self, assets: int, periods: Mapping[str, Floats]) -> None:
        self.names = list(periods)
        samples = [_sample(name, returns, assets) for name, returns in periods.items()]
        # A basket's dispersion can be compared only if every period has one.
        self._shape = path_shape(min(sample.shape[2] for sample in samples))
        unit = float(np.exp(np.mean([np.log(np.abs(sample).mean()) for sample in samples])))
        blocks = np.zeros((len(samples), _MOST_PATHS // LANES, *self._shape, LANES))
        weights, within = np.zeros((len(samples), _MOST_PATHS)), np.zeros(len(samples))
        for belief, sample in enumerate(samples):
            paths = self.paths(sample, unit)
            filled = into_blocks(paths)
            blocks[belief, : len(filled)], weights[belief, : len(paths)] = filled, 1 / len(paths)
            gram = signature_kernel(paths, paths, sigma=SIGMA)
            within[belief] = gram[~np.eye(len(gram), dtype=bool)].mean()
        self.bank = _Bank(unit, blocks, weights, within, make_solver(STEPS + 1, SIGMA, 0))

    def paths(self, returns: Floats, unit: float) -> Floats:
        """Returns (sub-path, step, asset) as the kernel sees them."""
        paths = np.zeros((len(returns), *self._shape))
        _trace(returns, unit, paths)
        return paths

    def blank(self, slots: int) -> BeliefState:
        tally = np.zeros(slots, [("steps", np.int64), ("paths", np.int64)])
        return BeliefState(tally, np.zeros((slots, *self._shape)), np.zeros((slots, len(self.names))))

    def advance(self, state: BeliefState, slots: Integers, returns: Floats) -> Integers:
        """Each bar's closest period, as an index into `names`; `UNDECIDED` before the first whole sub-path."""
        closest = np.empty(len(slots), np.int64)
        _advance(state, self.bank, slots, returns, closest)
        return closest


def _sample(name: str, returns: Floats, assets: int) -> Floats:
    """Up to `_MOST_PATHS` runs of returns, spread over the period."""
    table = returns.T.reshape(-1, 1) if assets == 1 else returns
    table = table[np.isfinite(table).all(axis=1) & table.any(axis=1)]
    count = len(table) // STEPS
    if count < _FEWEST_PATHS:
        raise ValueError(f"belief {name!r} has {len(table)} moves and needs {_FEWEST_PATHS * STEPS} or more")
    chosen = np.linspace(0, count - 1, min(count, _MOST_PATHS)).astype(int)
    return np.ascontiguousarray(table[: count * STEPS].reshape(count, STEPS, -1)[chosen])


@compiled
def _trace(returns: Floats, unit: float, paths: Floats) -> None:
    for path in range(len(paths)):
        for step in range(STEPS):
            _step(paths[path], step, returns[path, step], unit)


@hot
def _step(path: Floats, steps: int, bar: Floats, unit: float) -> bool:
    """False if nothing moved."""
    _, mean, variance = moments(bar)
    if has_moved := mean != 0 or variance > 0:
        extend(path, steps, mean / unit, np.sqrt(variance) / unit)
    return has_moved


@compiled
def _advance(state: BeliefState, bank: _Bank, slots: Integers, returns: Floats, closest: Integers) -> None:
    for row in range(len(slots)):
        tally, path, scores = state.tally[slots[row]], state.path[slots[row]], state.scores[slots[row]]
        tally.steps += _step(path, tally.steps, returns[row], bank.unit)
        if tally.steps == STEPS:
            tally.steps, tally.paths = 0, tally.paths + 1
            for belief in range(len(scores)):
                scores[belief] += max(_SMOOTHING, 1 / tally.paths) * (_score(bank, belief, path) - scores[belief])
        closest[row] = scores.argmin() if tally.paths else UNDECIDED


@hot
def _score(bank: _Bank, belief: int, path: Floats) -> float:
    between = 0.0
    for block in range(bank.blocks.shape[1]):
        between += total(solve(bank.solver, path, bank.blocks[belief, block]) * load(bank.weights[belief], block))
    return float(bank.within[belief] - 2 * between)
