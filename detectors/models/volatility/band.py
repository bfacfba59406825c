"""The band around a volatility forecast. Each edge moves out on a miss and creeps in otherwise.

The steps balance only when an edge is missed at the rate asked for, whatever the errors' law.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from detectors.arrays import Record
from detectors.compiled import hot

_FIRST_STEP = 1.5  # for one independent outcome
_LAST_STEP = 0.15
_SETTLING = 15.0  # the outcomes after which the step has halved

# How far each edge has moved from its start: the lower as a share of the forecast, so that it can reach 0, and the
# upper as a logarithm, so that it can reach far.
BAND = np.dtype([("outcomes", "f8"), ("lower", "f8"), ("upper", "f8")])


class Aim(NamedTuple):
    """The share of outcomes that should pass each edge, and the edges to start from."""

    tail: float
    lower: float
    upper: float


def make_aim(horizon: int, coverage: float) -> Aim:
    """Start from log-normal errors: the noise of `horizon` returns, and a variance that wanders."""
    tail, spread = (1 - coverage) / 2, math.sqrt(0.15 + 0.7 / horizon)
    reach = NormalDist().inv_cdf(1 - tail) * spread
    return Aim(tail, math.exp(-(spread**2) - reach), reach - spread**2)


@hot
def edges(band: Record, aim: Aim) -> tuple[float, float]:
    """As multiples of the forecast volatility, which always lies between them."""
    return min(max(aim.lower + band.lower, 0.0), 1.0), math.exp(max(aim.upper + band.upper, 0.0))


@hot
def adjust(band: Record, aim: Aim, below: bool, above: bool, weight: float) -> None:
    band.outcomes += weight
    step = weight * max(_FIRST_STEP / (1 + band.outcomes / _SETTLING), _LAST_STEP)
    band.lower = min(band.lower + step * (aim.tail - below), 1 - aim.lower)
    band.upper = max(band.upper + step * (above - aim.tail), -aim.upper)
