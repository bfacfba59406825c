"""Patches of a coordinate, and the blend between neighbours that makes a model for each into one smooth model."""

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Floats, Integers


def checked_centres(centres: ArrayLike, width: float) -> Floats:
    """The centres in rising order."""
    centres = np.asarray(centres, dtype=np.float64)
    if centres.ndim != 1 or not 0 < len(np.unique(centres)) == len(centres) or not np.isfinite(centres).all():
        raise ValueError("centres must be a list of one or more finite numbers, all different")
    if not width > 0:
        raise ValueError(f"width must be above 0, not {width}")
    return np.sort(centres)


def neighbours(centres: Floats, coordinate: Floats) -> tuple[Integers, Floats]:
    """The patches on either side of each coordinate, and their hat weights: both (2, ...). The ends extend outwards."""
    place = np.interp(coordinate, centres, np.arange(len(centres)))
    left = np.nan_to_num(place).astype(np.int64)
    return np.stack([left, np.minimum(left + 1, len(centres) - 1)]), np.stack([1 - (place - left), place - left])


def blend(predictions: Floats, hats: Floats) -> Floats:
    """The hat-weighted mean of the neighbours' predictions, leaving out NaN. NaN where none with weight is left."""
    hats = np.where(np.isnan(predictions), 0.0, hats)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sum(hats * np.where(hats > 0, predictions, 0.0), axis=0) / hats.sum(axis=0))
