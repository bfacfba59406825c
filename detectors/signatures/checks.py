"""What the public functions ask of their paths."""

import math

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Floats
from detectors.compiled import compiled


def as_paths(paths: ArrayLike, name: str = "paths") -> Floats:
    """`paths` as finite, C-ordered floats of shape (..., points, channels)."""
    array = np.ascontiguousarray(paths, dtype=np.float64)
    if array.ndim < 2 or 0 in array.shape[-2:]:
        raise ValueError(f"{name} must have shape (..., points, channels), with neither empty, not {array.shape}")
    if not all_finite(array.ravel()):
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{where} is {array[tuple(where)]}: every value must be finite")
    return array if array.flags.writeable else array.copy()  # numba would compile again for a read-only one


@compiled
def all_finite(values: Floats) -> bool:
    """numpy's version takes as long as a whole small kernel."""
    finite = True
    for index in range(len(values)):
        finite &= abs(values[index]) < math.inf
    return finite
