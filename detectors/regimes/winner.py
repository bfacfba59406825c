"""Which test holds the most evidence. Its block names the cause of an alarm, and its window is the onset."""

import numpy as np

from detectors.arrays import Floats, Record
from detectors.compiled import hot
from detectors.regimes.layout import Model, State
from detectors.regimes.settings import LONGEST_WINDOW, STEPS
from detectors.regimes.size_laws import RISES, SHARES
from detectors.signatures.lanes import LANES

GAUGE, WORD, KERNEL = range(3)
_EVEN = np.full(LANES, 1 / LANES)
ALARM = np.dtype(
    [
        ("row", np.int64),
        ("block", np.int64),  # GAUGE, WORD or KERNEL
        ("which", np.int64),  # of the gauge or the word
        ("grew", np.bool_),  # a gauge found larger moves
        ("evidence", np.float64),
        ("window", np.int64),  # bars since the onset
        ("before", np.int64),  # bars of the old regime that the history still holds
        ("regime", np.int64),
        ("onset", np.int64),  # a stamp
    ],
    align=True,
)


@hot
def find_winner(stream: State, model: Model, alarm: Record) -> None:
    alarm.evidence = 0.0
    for index in range(len(stream.gauges)):
        lane = _challenge(alarm, stream.gauges[index].tests, model.gauge_shares[index], SHARES, 1)
        if lane >= 0:
            alarm.block, alarm.which, alarm.grew = GAUGE, index, RISES[lane]
        shock = model.gauge_shares[index] * stream.gauges[index].shock
        if shock > alarm.evidence:
            alarm.block, alarm.which, alarm.grew, alarm.evidence, alarm.window = GAUGE, index, True, shock, 1
    weights = model.vocabulary.weights
    for index in range(len(weights)):
        for side in range(weights.shape[1]):
            lane = _challenge(alarm, stream.words[index].tests[side], 1.0, weights[index, side], 1)
            if lane >= 0:
                alarm.block, alarm.which, alarm.grew = WORD, index * LANES + lane, False
    if _challenge(alarm, stream.witness[0].tests, model.kernel_share, _EVEN, STEPS) >= 0:
        alarm.block, alarm.grew = KERNEL, False


@hot
def _challenge(alarm: Record, tests: Record, share: float, weights: Floats, bars_a_step: int) -> int:
    """If one of `tests` beats the alarm's best so far, take its window and return its lane; else -1."""
    best = -1
    for lane in range(LANES):
        if share * weights[lane] * tests.evidence[lane] > alarm.evidence:
            best, alarm.evidence = lane, share * weights[lane] * tests.evidence[lane]
            alarm.window = min(int(bars_a_step * tests.aged[lane] / tests.evidence[lane] + 0.3), LONGEST_WINDOW)
    return best
