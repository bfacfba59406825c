"""One bar's returns across a stream's members, any of which may be NaN for a member without one."""

import numpy as np

from detectors.arrays import Floats
from detectors.compiled import hot


@hot
def has_return(returns: Floats) -> bool:
    missing = 0
    for value in returns:
        missing += np.isnan(value)
    return missing < len(returns)


@hot
def moments(returns: Floats) -> tuple[int, float, float]:
    """How many members have a return, and the mean and the variance across them."""
    members, summed, squared = 0, 0.0, 0.0
    for value in returns:
        if not np.isnan(value):
            members, summed, squared = members + 1, summed + value, squared + value * value
    mean = summed / max(members, 1)
    return members, mean, max(squared / max(members, 1) - mean * mean, 0.0)
