"""The laws that the size of a move may follow, and the changes of law that are tested.

A size is the root mean square of some Student-t returns, over its own mean. Its square is a multiple of an F variable,
so every density here is a constant times size^(dimensions - 1) × (1 + stretch × size²)^(-power).
"""

from functools import cache

import numpy as np
from scipy.special import betaln

from detectors.compiled import Floats, Records
from detectors.regimes.evidence import LANE
from detectors.signatures.lanes import LANES

TAILS = 1 / np.linspace(1 / 2.5, 1 / 60, LANES)  # degrees of freedom, fattest first
FACTOR_CAP = 6.0  # a factor's mean is learned below this and calculated above it, where samples are too rare

# The new scale, the thinnest tails that go with it, and the test's share of the false-alarm budget.
_CHANGES = np.array(
    [
        (1.2, np.inf, 3.0),
        (1.4, np.inf, 6.0),
        (1.7, np.inf, 6.0),
        (2.2, np.inf, 6.0),
        (3.2, np.inf, 6.0),
        (5.0, np.inf, 6.0),
        (12.0, np.inf, 3.0),
        (50.0, 4.0, 1.0),
        (0.83, np.inf, 2.0),
        (0.68, np.inf, 5.0),
        (0.55, 20.0, 5.0),
        (0.4, 10.0, 3.0),
        (0.15, 4.0, 1.0),
        (0.55, 2.2, 4.0),
        (0.3, 1.5, 1.0),
        (0.9, 3.0, 2.0),
    ]
)
SHARES = _CHANGES[:, 2] / _CHANGES[:, 2].sum()
RISES = _CHANGES[:, 0] > 1

_DENSITIES = np.dtype([("constant", LANE), ("stretch", LANE), ("power", LANE)])  # base-2 logarithms
LAWS = np.dtype(
    [
        ("steady", _DENSITIES),  # a lane for each of TAILS
        ("changed", _DENSITIES, LANES),  # for each of TAILS, a lane for each change
        ("beyond_cap", np.float64, (LANES, LANES)),  # the part of each factor's mean above FACTOR_CAP
    ]
)


@cache
def size_laws(dimensions: int) -> Records:
    """The table, of dtype `LAWS`, for sizes that pool `dimensions` returns."""
    laws = np.zeros((), LAWS)
    tails = TAILS[:, None]
    # The scale at which the mean size is 1.
    scale = np.exp(betaln(dimensions / 2, tails / 2) - betaln((dimensions + 1) / 2, (tails - 1) / 2))
    scale *= np.sqrt(dimensions / tails)
    _fill(laws["steady"], dimensions, TAILS, scale[:, 0])
    # Pooling sharpens a size, so that smaller changes are worth testing.
    new_scale = scale * _CHANGES[:, 0] ** (dimensions**-0.25)
    _fill(laws["changed"], dimensions, np.minimum(tails, _CHANGES[:, 1]), new_scale)

    sizes = np.geomspace(1e-4, 1e5, 1200)[:, None, None]
    steady = _mass(laws["steady"], dimensions, sizes[:, 0])[:, :, None]
    laws["beyond_cap"] = np.maximum(_mass(laws["changed"], dimensions, sizes) - FACTOR_CAP * steady, 0).sum(axis=0)
    return laws


def _fill(densities: Records, dimensions: int, tails: Floats, scale: Floats) -> None:
    stretch = dimensions / (tails * scale**2)
    densities["stretch"], densities["power"] = stretch, (tails + dimensions) / 2
    densities["constant"] = 1 + dimensions / 2 * np.log2(stretch) - betaln(dimensions / 2, tails / 2) / np.log(2)


def _mass(densities: Records, dimensions: int, sizes: Floats) -> Floats:
    """The probability of each cell of a geometric grid."""
    falloff = densities["power"] * np.log2(1 + densities["stretch"] * sizes**2)
    mass: Floats = np.exp2(densities["constant"] + dimensions * np.log2(sizes) - falloff) * np.log(sizes[1] / sizes[0])
    return mass
