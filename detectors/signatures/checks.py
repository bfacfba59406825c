"""What the public functions ask of their arguments."""

import math

import numpy as np
from numpy.typing import ArrayLike

from detectors.compiled import Floats, compiled

_WHOLE = int, np.integer


def as_paths(paths: ArrayLike, name: str = "paths") -> Floats:
    """`paths` as finite, C-ordered floats of shape (..., points, channels)."""
    array = np.ascontiguousarray(paths, dtype=np.float64)
    if array.ndim < 2 or 0 in array.shape[-2:]:
        raise ValueError(f"{name} must have shape (..., points, channels), with neither empty, not {array.shape}")
    if not all_finite(array.ravel()):
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{where} is {array[tuple(where)]}: every value must be finite")
    return array if array.flags.writeable else array.copy()  # numba would compile again for a read-only one


def as_whole(value: int, name: str, least: int, most: float = math.inf) -> int:
    """`value` as a plain integer within its limits."""
    if not (isinstance(value, _WHOLE) and least <= value <= most):
        limits = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


@compiled
def all_finite(values: Floats) -> bool:
    """numpy's version takes as long as a whole small kernel."""
    finite = True
    for index in range(len(values)):
        finite &= abs(values[index]) < math.inf
    return finite
