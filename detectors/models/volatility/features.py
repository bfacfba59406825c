"""What the volatility models see of a stream: decayed averages of its returns, and its recent path's signature.

All are relative to the anchor, the stream's present variance, so they mean the same at any level of volatility.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Integers, Record
from detectors.compiled import hot
from detectors.models.volatility.settings import MOST_HORIZON
from detectors.signatures.algebra import extend, level_starts

WINDOW = 40  # the bars in the path
_SEGMENT = 5  # the bars in one straight piece of it
_CHANNELS = "tra"  # time, return, absolute return
_HALF_LIVES = (3, 11, 50, 500)
_BASELINE_DECAY = 0.94  # RiskMetrics' figure
_STEADY_DECAY = 0.5 ** (1 / 100)
_DECAYS = np.array([_BASELINE_DECAY, _STEADY_DECAY, *(0.5 ** (1 / bars) for bars in _HALF_LIVES)])
_HALTED = 100  # unchanged prices in a row, past which they say that trading has stopped and not that it is calm
_LARGEST = 1e100  # so that the square of a return neither overflows nor vanishes

MARKET_FEATURES = 2 * len(_HALF_LIVES)
HISTORY = np.dtype(
    [
        ("bars", "i8"),
        ("flat", "i8"),
        *((name, "f8", len(_DECAYS)) for name in ("weights", "squares", "sizes")),
        ("returns", "f8", MOST_HORIZON + 6),  # a ring, whose length is a power of two for a cheap remainder
    ]
)


def feature_names(depth: int) -> list[str]:
    """The market features, then the signature's words."""
    market = [f"{kind}_{bars}" for kind in ("variance", "size") for bars in _HALF_LIVES]
    return market + ["".join(word) for level in range(depth) for word in product(_CHANNELS, repeat=level + 1)]


class Workspace(NamedTuple):
    """Room for computing a signature."""

    starts: Integers
    step: Floats
    scratch: Floats


def make_workspace(depth: int) -> Workspace:
    starts = level_starts(len(_CHANNELS), depth)
    return Workspace(starts, np.zeros(len(_CHANNELS)), np.zeros(starts[-1]))


@hot
def observe(history: Record, change: float) -> bool:
    """Take in a log return, unless it is a gap or belongs to a halt or to a price that has never moved."""
    if not abs(change) < _LARGEST:
        return False
    history.flat = 0 if abs(change) > 1 / _LARGEST else history.flat + 1
    if history.flat > (_HALTED if history.bars else 0):
        return False
    history.returns[history.bars % len(history.returns)] = change
    history.bars += 1
    for scale, decay in enumerate(_DECAYS):
        history.weights[scale] = history.weights[scale] * decay + 1
        history.squares[scale] += (change * change - history.squares[scale]) / history.weights[scale]
        history.sizes[scale] += (abs(change) - history.sizes[scale]) / history.weights[scale]
    return True


@hot
def loosen(history: Record) -> None:
    """Let the anchor's slower average count as little as the baseline, so that a new level soon replaces the old."""
    history.weights[1] = min(history.weights[1], history.weights[0])


@hot
def baseline(history: Record) -> float:
    """The EWMA of squared returns."""
    return float(history.squares[0])


@hot
def anchor(history: Record) -> float:
    """The baseline with a tenth of a slower average, which keeps a few still bars from taking it to zero."""
    return float(0.9 * history.squares[0] + 0.1 * history.squares[1])


@hot
def realised(history: Record, bars: int) -> float:
    """The mean squared return of the last `bars` bars."""
    total = 0.0
    for age in range(bars):
        total += _past(history, age) ** 2
    return total / bars


@hot
def describe(history: Record, workspace: Workspace, features: Floats) -> None:
    """Fill `features` in the order of `feature_names`."""
    variance, count = anchor(history), len(_HALF_LIVES)
    deviation = math.sqrt(variance)
    for scale in range(count):
        # The floors bound the logarithms. The sizes are put on the variances' scale, with a normal law's near 0.
        features[scale] = math.log(history.squares[2 + scale] / variance + 0.02)
        features[count + scale] = 2 * math.log(history.sizes[2 + scale] / deviation + 0.05) + 0.5
    signature, step = features[MARKET_FEATURES:], workspace.step
    for word in range(len(signature)):
        signature[word] = 0.0
    for oldest in range(WINDOW - 1, 0, -_SEGMENT):
        step[0], step[1], step[2] = _SEGMENT / WINDOW, 0.0, 0.0
        for age in range(oldest, oldest - _SEGMENT, -1):
            step[1] += _past(history, age) / (2 * deviation * math.sqrt(WINDOW))
            step[2] += abs(_past(history, age)) / (deviation * WINDOW)
        extend(signature, step, False, workspace.starts, workspace.scratch, signature)


@hot
def _past(history: Record, age: int) -> float:
    return float(history.returns[(history.bars - 1 - age) % len(history.returns)])
