"""The false-alarm budget, as the detectors take it."""

from datetime import timedelta

import numpy as np

from detectors.arrays import Floats, Integers
from streamer.engine.settings import FEWEST_BARS_AN_ALARM, nanoseconds


def bars_between_alarms(every: int | timedelta, spacings: Floats | Integers, shortest: float) -> Floats:
    """For bars that are `spacings` nanoseconds apart, and never less than `shortest`."""
    if not isinstance(every, timedelta):
        return np.full(len(spacings), float(every))
    return np.maximum(nanoseconds(every) / np.maximum(spacings, shortest), FEWEST_BARS_AN_ALARM)
