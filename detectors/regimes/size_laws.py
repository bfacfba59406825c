"""The laws that the size of a move may follow, and the changes of law that are tested.

A size is the root mean square of some Student-t returns, over its own mean. Its square is a multiple of an F variable,
so every density here is a constant times size^(dimensions - 1) × (1 + stretch × size²)^(-power).
"""

import math
from functools import cache

import numpy as np

from detectors.compiled import Floats, Record, Records, hot
from detectors.regimes.evidence import LANE
from detectors.signatures.lanes import LANES, Lanes, at_most, exp2, load, log2

TAILS = 1 / np.linspace(1 / 3.5, 1 / 60, LANES)  # degrees of freedom, fattest first

# The new scale, the thinnest tails that go with it, and the test's weight in the false-alarm budget. Storms
# matter most to a desk, and get the most.
_SCALES, _THINNEST, _WEIGHTS = np.array(
    [
        (1.2, np.inf, 3.0),
        (1.4, np.inf, 6.0),
        (1.7, np.inf, 6.0),
        (2.2, np.inf, 8.0),
        (3.2, np.inf, 10.0),
        (5.0, np.inf, 7.0),
        (12.0, np.inf, 1.0),
        (50.0, 4.0, 0.3),
        (0.83, np.inf, 2.0),
        (0.68, np.inf, 5.0),
        (0.55, 20.0, 5.0),
        (0.4, 10.0, 3.0),
        (0.15, 4.0, 1.0),
        (0.55, 2.2, 4.0),  # the last three are calmer bars between jumps
        (0.3, 1.5, 1.0),
        (0.9, 3.0, 2.0),
    ]
).T
SHARES = _WEIGHTS / _WEIGHTS.sum()
RISES = _SCALES > 1
ODDS = np.clip(_SCALES**1.3, 0.1, 30)  # what each change does to the odds that a price on a grid moves

_RATIO_CAP = 25.0  # a likelihood ratio's mean is learned below this and calculated above it, where samples are rare
_LARGEST = 1e6  # size

_DENSITIES = np.dtype([("constant", LANE), ("stretch", LANE), ("power", LANE)])  # the constant is in bits
LAWS = np.dtype(
    [
        ("dimensions", np.float64),
        ("steady", _DENSITIES),  # a lane for each of TAILS
        ("changed", _DENSITIES, LANES),  # for each of TAILS, a lane for each change
        ("beyond_cap", np.float64, (LANES, LANES)),
    ]
)


@cache
def size_laws(dimensions: int) -> Records:
    """The table, of dtype `LAWS`, for sizes that pool `dimensions` returns."""
    laws = np.zeros((), LAWS)
    laws["dimensions"] = dimensions
    log_mean = _log_beta((dimensions + 1) / 2, (TAILS - 1) / 2) - _log_beta(dimensions / 2, TAILS / 2)
    scales = np.sqrt(dimensions / TAILS) / np.exp(log_mean)  # at which the mean size is 1
    _fill(laws["steady"], dimensions, TAILS, scales)
    # Pooling sharpens a size, so that smaller changes are worth testing.
    new_scales = np.outer(scales, _SCALES ** (dimensions**-0.25))
    _fill(laws["changed"], dimensions, np.minimum.outer(TAILS, _THINNEST), new_scales)

    sizes = np.geomspace(1e-4, 1e5, 1200)[:, None, None]
    steady = _mass(laws["steady"], dimensions, sizes[:, 0])[:, :, None]
    laws["beyond_cap"] = np.maximum(_mass(laws["changed"], dimensions, sizes) - _RATIO_CAP * steady, 0).sum(axis=0)
    return laws


_log_beta = np.vectorize(lambda a, b: math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b))


def _fill(densities: Records, dimensions: int, tails: Floats, scales: Floats) -> None:
    stretch = dimensions / (tails * scales**2)
    densities["stretch"], densities["power"] = stretch, (tails + dimensions) / 2
    densities["constant"] = 1 + dimensions / 2 * np.log2(stretch) - _log_beta(dimensions / 2, tails / 2) / np.log(2)


def _mass(densities: Records, dimensions: int, sizes: Floats) -> Floats:
    """The probability of each cell of a geometric grid."""
    falloff = densities["power"] * np.log2(1 + densities["stretch"] * sizes**2)
    mass: Floats = np.exp2(densities["constant"] + dimensions * np.log2(sizes) - falloff) * np.log(sizes[1] / sizes[0])
    return mass


@hot
def log_densities(densities: Record, size: float) -> Lanes:
    """In bits, and without the power of the size, which all lanes share."""
    falloff = log2(1.0 + load(densities.stretch, 0) * min(size, _LARGEST) ** 2)
    return load(densities.constant, 0) - load(densities.power, 0) * falloff


@hot
def _steady_log_density(laws: Record, tail: int, size: float) -> float:
    falloff = math.log2(1 + laws.steady.stretch[tail] * min(size, _LARGEST) ** 2)
    return float(laws.steady.constant[tail] - laws.steady.power[tail] * falloff)


@hot
def log_ratios(laws: Record, tail: int, size: float) -> Lanes:
    """Of each change's likelihood to the steady law's."""
    return log_densities(laws.changed[tail], size) - _steady_log_density(laws, tail, size)


@hot
def mean_sample(laws: Record, tail: int, log_ratios: Lanes) -> Lanes:
    """A bounded sample of the ratios' means."""
    return exp2(at_most(log_ratios, math.log2(_RATIO_CAP))) + load(laws.beyond_cap, tail)


@hot
def tail_chance(laws: Record, tail: int, size: float) -> float:
    """The chance of a size this large: its density over its rate of decay, which errs high, and less so far out."""
    size = min(size, _LARGEST)
    stretched = laws.steady.stretch[tail] * size * size
    decay = 2 * laws.steady.power[tail] * stretched / (1 + stretched) - laws.dimensions
    if decay < 2:
        return 1.0
    return float(2 ** max(_steady_log_density(laws, tail, size) + laws.dimensions * math.log2(size), -200) / decay)
