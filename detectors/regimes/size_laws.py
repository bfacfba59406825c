"""The laws that the size of a move may follow, and the changes of law that are tested.

A size is the root mean square of some Student-t returns, over its own mean. Its square is a multiple of an F variable,
so every density here is a constant times size^(dimensions - 1) × (1 + stretch × size²)^(-power).
"""

import math
from functools import cache

import numpy as np

from detectors.arrays import Floats, Record, Records
from detectors.compiled import hot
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
        ("dimensions", LANE),
        ("steady", _DENSITIES),  # a lane for each law, the widest first
        ("changed", _DENSITIES, LANES),  # for each law, a lane for each change
        ("beyond_cap", np.float64, (LANES, LANES)),
    ]
)


@cache
def return_laws(pooled: int) -> Records:
    """The table, of dtype `LAWS`, for sizes that pool so many returns."""
    return _table(np.full(LANES, float(pooled)), TAILS)


@cache
def liquidity_laws() -> Records:
    """A spread or a volume may be anything from wild to nearly constant."""
    return _table(np.geomspace(1, 40, LANES), np.geomspace(3, 14, LANES))


def _table(dimensions: Floats, tails: Floats) -> Records:
    laws = np.zeros((), LAWS)
    laws["dimensions"] = dimensions
    log_mean = _log_beta((dimensions + 1) / 2, (tails - 1) / 2) - _log_beta(dimensions / 2, tails / 2)
    scales = np.sqrt(dimensions / tails) / np.exp(log_mean)  # at which the mean size is 1
    steady = _fill(laws["steady"][None], dimensions[None], tails[None], scales[None]).swapaxes(1, 2)
    # Pooling sharpens a size, so that smaller changes are worth testing.
    new_scales = scales[:, None] * _SCALES ** (dimensions[:, None] ** -0.25)
    changed = _fill(laws["changed"], dimensions[:, None], np.minimum.outer(tails, _THINNEST), new_scales)
    laws["beyond_cap"] = np.maximum(changed - _RATIO_CAP * steady, 0).sum(axis=0)
    return laws


# scipy.special has it, but its import would slow every start.
_log_beta = np.vectorize(lambda a, b: math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b))


def _fill(densities: Records, dimensions: Floats, tails: Floats, scales: Floats) -> Floats:
    """Also returns the laws' probabilities over a geometric grid of sizes, along a new first axis."""
    stretch, power = dimensions / (tails * scales**2), (tails + dimensions) / 2
    constant = 1 + dimensions / 2 * np.log2(stretch) - _log_beta(dimensions / 2, tails / 2) / np.log(2)
    densities["constant"], densities["stretch"], densities["power"] = constant, stretch, power
    sizes = np.geomspace(1e-4, 1e5, 1200)[:, None, None]
    bits = constant + dimensions * np.log2(sizes) - power * np.log2(1 + stretch * sizes**2)
    return np.asarray(np.exp2(bits) * np.log(sizes[1] / sizes[0]))


@hot
def log_likelihoods(laws: Record, size: float) -> Lanes:
    """Of each steady law, in bits."""
    return _log_densities(laws.steady, size) + load(laws.dimensions, 0) * math.log2(min(max(size, 1e-3), _LARGEST))


@hot
def _log_densities(densities: Record, size: float) -> Lanes:
    """In bits, and without the power of the size, which cancels in a ratio."""
    falloff = log2(1.0 + load(densities.stretch, 0) * min(size, _LARGEST) ** 2)
    return load(densities.constant, 0) - load(densities.power, 0) * falloff


@hot
def _steady_log_density(laws: Record, tail: int, size: float) -> float:
    falloff = math.log2(1 + laws.steady.stretch[tail] * min(size, _LARGEST) ** 2)
    return float(laws.steady.constant[tail] - laws.steady.power[tail] * falloff)


@hot
def log_ratios(laws: Record, tail: int, size: float) -> Lanes:
    """Of each change's likelihood to the steady law's."""
    return _log_densities(laws.changed[tail], size) - _steady_log_density(laws, tail, size)


@hot
def mean_sample(laws: Record, tail: int, log_ratios: Lanes) -> Lanes:
    """A bounded sample of the ratios' means."""
    return exp2(at_most(log_ratios, math.log2(_RATIO_CAP))) + load(laws.beyond_cap, tail)


@hot
def tail_chance(laws: Record, tail: int, size: float) -> float:
    """The chance of a size this large: its density over its rate of decay, which errs high, and less so far out."""
    size = min(size, _LARGEST)
    stretched = laws.steady.stretch[tail] * size * size
    decay = 2 * laws.steady.power[tail] * stretched / (1 + stretched) - laws.dimensions[tail]
    if decay < 2:
        return 1.0
    bits = _steady_log_density(laws, tail, size) + laws.dimensions[tail] * math.log2(size)
    return float(2 ** max(bits, -200) / decay)
