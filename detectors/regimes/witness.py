"""The tests of the untruncated kernel: does each new sub-path resemble the recent ones more than the older ones?

That difference is the MMD's witness function, learned from the past alone and valued at the newcomer. Its mean is 0 on
a steady market, and after a change it is the MMD² between the new regime and the old.
"""

import math

import numpy as np

from detectors.arrays import Record
from detectors.compiled import hot
from detectors.regimes.evidence import LANE, TESTS, accrue
from detectors.regimes.settings import STEPS
from detectors.regimes.subpaths import KEPT, RECENT, sum_over_pairs
from detectors.signatures.lanes import LANES, at_least, at_most, load, splat, store

WITNESS = np.dtype(
    [
        ("count", np.float64),
        ("value", LANE),
        ("power", LANE),
        ("centre", LANE),
        ("tests", TESTS),
        ("evidence", np.float64),
    ]
)

_SPANS = np.repeat([2, 4, 8, 16], 4)  # recent sub-paths behind each lane's witness
_STAKES = np.tile([0.9, 0.75, 0.6, 0.4], 4)
_LOWEST, _HIGHEST = -1.0, 4.0  # bounds on a studentised value
_EDGE = 0.06  # the centring is only an estimate, and over long windows its error would add up
_TESTED_FROM = 32  # sub-paths
_MEMORY = 4 * KEPT  # sub-paths


@hot
def stake_on_witness(witness: Record, window: Record) -> None:
    """Test the window's newest sub-path, and update `witness.evidence`."""
    if window.count < _TESTED_FROM:
        return
    _evaluate(witness, window)
    witness.count = min(witness.count + 1, _MEMORY)
    for lane in range(LANES):
        square = witness.value[lane] ** 2
        if witness.count > 4:  # or a change would inflate the scale that it is judged by
            square = min(square, 9 * witness.power[lane])
        witness.power[lane] += (square - witness.power[lane]) / witness.count
        witness.value[lane] /= math.sqrt(witness.power[lane]) + 1e-12
    terms, centre = at_least(at_most(load(witness.value, 0), _HIGHEST), _LOWEST), load(witness.centre, 0)
    centre = centre + (terms - centre) / (witness.count + 7)
    store(witness.centre, 0, centre)
    factors = 1.0 + load(_STAKES, 0) * (terms - centre - _EDGE) / at_least(centre - _LOWEST, 0.1)
    witness.evidence = accrue(witness.tests, factors, splat(float(STEPS)), splat(1 / LANES))


@hot
def _evaluate(witness: Record, window: Record) -> None:
    newest, paths = window.count - 1, min(window.count, KEPT)
    # Centred on both sides, or two ordinary sub-paths would look like a new regime by being alike.
    centre = window.typical[newest % KEPT] - 2 * sum_over_pairs(window, paths) / (paths * (paths - 1))
    by_age, summed = window.rows[newest % RECENT], 0.0
    for age in range(1, _SPANS[-1] + 1):
        summed += by_age[age] - window.typical[(newest - age) % KEPT] - centre
        for lane in range(LANES):
            if _SPANS[lane] == age:
                witness.value[lane] = summed
