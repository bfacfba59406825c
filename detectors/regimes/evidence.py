"""Evidence for a change, summed over every window length at constant cost.

A test turns each bar into a factor whose mean under the reference is 1. The evidence of the last n bars is the product
of their factors, and the sum of that over n obeys R ← (R + 1) × factor: the Shiryaev-Roberts recursion. R - t is a
martingale, so a weighted mean of such sums needs A bars on average to reach A, however many tests there are.
"""

import math

import numpy as np

from detectors.arrays import Record
from detectors.compiled import hot
from detectors.regimes.settings import LONGEST_WINDOW
from detectors.signatures.lanes import LANES, Lanes, at_most, load, splat, store, total

LANE = (np.float64, LANES)
TESTS = np.dtype([("evidence", LANE), ("aged", LANE)])  # `aged` weighs each window's evidence by its length

_FADING = 1 - 1 / LONGEST_WINDOW  # without it a test that never moves, as on a flat price, would count up to an alert
_CEILING = 1e100


@hot
def accrue(tests: Record, factors: Lanes, opened: Lanes, weights: Lanes) -> float:
    """Extend every window by a bar and open a new one where `opened` is 1. Returns the weighted evidence."""
    windows = load(tests.evidence, 0) + opened
    evidence = at_most(windows * factors * _FADING, _CEILING)
    store(tests.evidence, 0, evidence)
    store(tests.aged, 0, at_most((load(tests.aged, 0) + windows) * factors * _FADING, _CEILING))
    return float(total(evidence * weights))


@hot
def forget(tests: Record) -> None:
    store(tests.evidence, 0, splat(0.0))
    store(tests.aged, 0, splat(0.0))


@hot
def calibrated(evidence: float) -> float:
    """The score s that a steady market rises through about once in e^s bars, for a weighted sum of the tests' evidence.

    Far out that is the evidence's logarithm, plus a little for overshoot. Evidence idles at a few dozen, where it is
    passed all the time, so the low end is bent towards 0.
    """
    return math.log1p(1.25 * evidence * evidence / (evidence + 100))
