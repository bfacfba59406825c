"""A band from a forecaster's own matured errors. The spread of its sampled paths is far too narrow to be one."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats

_SCALE_STEPS = 60
_STEP = 0.6  # of the band's log width, for a whole block of misses
_FARTHEST = 2.0


class _Trial(NamedTuple):
    """A forecast that waits for its outcome."""

    centre: Floats
    reach: Floats
    scale: float


class Calibration:
    """Errors count in units of the series' recent steps, so the band widens with the market."""

    def __init__(self, length: int, coverage: float, memory: int) -> None:
        self._length, self._coverage = length, coverage
        self.stride = math.ceil(length / 4)  # values between two trials
        self._overlap = math.ceil(length / self.stride)
        fewest = math.ceil(1 / (1 - coverage))  # errors that have this quantile
        self._errors: deque[Floats] = deque(maxlen=max(memory * self._overlap, fewest))
        self._trials: dict[int, _Trial] = {}
        self._stretch = 0.0  # makes up for errors that are no longer like the old ones

    def try_out(self, phase: int, values: Floats, centre: Floats) -> None:
        """Score the forecast made a block ago, at this same `phase`, and put the new `centre` in its place."""
        if (trial := self._trials.get(phase)) and trial.scale > 0:
            errors = np.abs(values[-self._length :] - trial.centre)
            self._errors.append(errors / trial.scale)
            if np.all(trial.reach > 0):
                shortfall = self._coverage - float(np.mean(errors <= trial.reach))
                self._stretch = min(max(self._stretch + _STEP / self._overlap * shortfall, -_FARTHEST), _FARTHEST)
        self._trials[phase] = _Trial(centre, self.reach(values), _step_size(values))

    def reach(self, values: Floats) -> Floats:
        """Half the band's width at each step after `values`, or NaN while the errors are too few."""
        if self._coverage * (len(self._errors) + 1) > len(self._errors):
            return np.full(self._length, np.nan)
        scaled = np.quantile(np.array(self._errors), self._coverage, axis=0, method="weibull")
        return np.asarray(scaled * _step_size(values) * math.exp(self._stretch))


def _step_size(values: Floats) -> float:
    return float(np.abs(np.diff(values[-_SCALE_STEPS:])).mean())
