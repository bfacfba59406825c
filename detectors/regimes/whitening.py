"""What is new in a return, once the reference's own drift and serial dependence are taken out.

A lattice filter (Burg's method) needs only running means, and so follows bid-ask bounce or momentum bar by bar.
"""

import numpy as np

from detectors.arrays import Record
from detectors.compiled import hot
from detectors.regimes.settings import LAGS, MEMORY

FILTER = np.dtype(
    [
        ("bars", np.float64),
        ("count", np.float64),  # the bars that the means stand for, which is fewer in a new regime
        ("drift", np.float64),
        ("backward", np.float64, LAGS),  # each stage's backward error on the previous bar
        ("product", np.float64, LAGS),  # over `energy`, the stage's partial autocorrelation
        ("energy", np.float64, LAGS),
    ]
)

_HALF_TRUST = 6.0  # bars
_BOUNCE = -0.15  # an autocorrelation
_LEAST_NEWS = 0.15  # of a return: a cash fund is predicted ever better, which is no fall in volatility
_ROUNDING = 1e-7  # expected sizes: two equal mid prices can differ in their last bit
_OUTLIER = 4.0  # expected sizes: a larger move would echo through the predictions that follow it


@hot
def innovation(lattice: Record, change: float, expected_size: float) -> float:
    """The unpredicted part of the return `change`. Learns from it."""
    if expected_size == 0 or np.isnan(change):
        return change
    lattice.bars, lattice.count = lattice.bars + 1, min(lattice.count + 1, MEMORY)
    rate, trust = 1 / lattice.count, lattice.bars / (lattice.bars + _HALF_TRUST)
    drift, predicted = trust * lattice.drift, 0.0
    for stage in range(LAGS):
        predicted += trust * reflection(lattice, stage) * lattice.backward[stage]
    surprise = change - drift - predicted
    forward = backward = predicted + min(max(surprise, -_OUTLIER * expected_size), _OUTLIER * expected_size)
    lattice.drift += (drift + forward - lattice.drift) * rate
    for stage in range(LAGS):
        earlier, slope = lattice.backward[stage], trust * reflection(lattice, stage)
        lattice.backward[stage] = backward
        energy = (forward * forward + earlier * earlier) / 2
        weight = 1 / (expected_size * expected_size + energy / 64)
        lattice.product[stage] += (weight * forward * earlier - lattice.product[stage]) * rate
        lattice.energy[stage] += (weight * energy - lattice.energy[stage]) * rate
        forward, backward = forward - slope * earlier, earlier - slope * forward
    # A price that stood still brought no news. Otherwise a halted market would seem to undo its old drift.
    return 0.0 if abs(change) < _ROUNDING * expected_size else surprise


@hot
def reflection(lattice: Record, stage: int) -> float:
    """The partial autocorrelation at lag `stage + 1`."""
    return float(lattice.product[stage] / (lattice.energy[stage] + 1e-9))


@hot
def news_size(lattice: Record, change: float, innovation: float, on_a_grid: bool) -> float:
    """How large a return was, in the form whose sizes depend least on one another."""
    if not abs(innovation) > 0:
        return abs(innovation)
    # Which side a trade hits is a coin toss, and whitening would link the tosses. A grid shows them as stillness.
    if reflection(lattice, 0) < _BOUNCE and not on_a_grid:
        return abs(change)
    return max(abs(innovation), _LEAST_NEWS * abs(change))
