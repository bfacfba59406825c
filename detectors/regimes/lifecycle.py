"""A stream's life, bar by bar.

    phase        on an alarm                                 after enough bars
    warming      start again from the onset, silently        watching: name the first regime
    watching     alert; start from the onset; relearning     (file the regime's profile now and then)
    relearning   alert again, or start again silently        watching: recognise the regime or keep its new name

An alarm never blinds the detector. The bars since the onset are replayed into a loosened reference, which is testing
again on the next bar, with stakes that grow as it learns. An alarm whose onset is as old as the last alert is that same
change, first measured on too few bars, so it is absorbed. Moves that have grown severalfold again are a second shock.
"""

import math

import numpy as np

from detectors.arrays import Floats, Integers, Record, Records
from detectors.compiled import hot
from detectors.regimes.blocks import MEAN_SIZE, forget_evidence, loosen_reference, observe
from detectors.regimes.evidence import calibrated
from detectors.regimes.gauge import volatility
from detectors.regimes.labels import label, mean_log_level
from detectors.regimes.layout import Model, State
from detectors.regimes.members import has_return
from detectors.regimes.naming import REVIEW_EVERY, name_at_alert, name_for_good, review
from detectors.regimes.prefetch import fetch_stream
from detectors.regimes.settings import HISTORY, RELEARNING_BARS, STEPS, WARM_UP
from detectors.regimes.subpaths import add_subpath, extend
from detectors.regimes.winner import find_winner
from detectors.regimes.witness import stake_on_witness

PHASES = ("warming", "watching", "relearning", "stale")
WARMING, WATCHING, RELEARNING, STALE = range(4)

# A number that does not exist yet is NaN, and such a label or belief is -1.
READING = np.dtype(
    [(name, np.float64) for name in ("score", "score_ema", "threshold", "mmd", "mmd_ema")]
    + [(name, np.int64) for name in ("phase", "regime", "label", "belief")]
    + [("alert", np.bool_)],
    align=True,
)

_SAME_CHANGE = 10  # bars after an alert
_SECOND_SHOCK = 2.5  # times the level
_STALE_AFTER = 10  # bars without a return; until then the last reading stands
_RELABEL_EVERY = 10  # bars, while relearning: the label at an alert rests on very few
_QUIET_SCORE = 4.0
_LARGEST = 1e100  # a value, or its inverse: squares must stay finite


@hot
def advance(
    state: State,
    model: Model,
    slots: Integers,
    bars: Floats,
    stamps: Integers,
    readings: Records,
    alarms: Records,
    histories: Floats,
) -> tuple[int, int]:
    """Fill `readings`, which bring their thresholds, until `alarms` and `histories` are full. Returns both counts."""
    raised = 0
    for row in range(len(slots)):
        slot, reading = slots[row], readings[row]
        if row + 1 < len(slots) and slots[row + 1] != slot:
            fetch_stream(state, slots[row + 1], slot)
        stream = State(
            state.head[slot],
            state.history[slot],
            state.stamps[slot],
            state.filters[slot],
            state.gauges[slot],
            state.moves[slot],
            state.words[slot],
            state.window[slot],
            state.witness[slot],
            state.path[slot],
            state.subpaths[slot],
            state.known[slot],
            state.profiles[slot],
        )
        reading.alert = False
        stream.head[0].blind_for += 1
        if has_return(bars[row, : model.assets]):
            _take(stream, model, bars[row], stamps[row])
            if stream.head[0].score > reading.threshold:
                reading.alert = _sound(stream, model, alarms[raised], histories[raised])
            _smooth(stream, model)
        _read(stream, reading)
        if reading.alert:
            alarms[raised].row, alarms[raised].regime = row, reading.regime
            stream.head[0].score = 0.0  # a bar without a return repeats the reading, and must not seem to alert too
            raised += 1
            if raised == len(alarms):
                return row + 1, raised
    return len(slots), raised


@hot
def _take(stream: State, model: Model, bar: Floats, stamp: int) -> None:
    head = stream.head[0]
    kept = stream.history[head.bars % HISTORY]
    for column, value in enumerate(bar):
        kept[column] = 0.0 if abs(value) < 1 / _LARGEST else np.sign(value) * np.minimum(abs(value), _LARGEST)
    stream.stamps[head.bars % HISTORY] = stamp
    head.bars, head.blind_for = head.bars + 1, 0
    if head.phase == WATCHING:
        if head.bars % REVIEW_EVERY == 0 and head.score < _QUIET_SCORE:
            review(stream, model)
    elif head.bars - head.phase_began >= (WARM_UP if head.phase == WARMING else RELEARNING_BARS):
        if head.phase == RELEARNING:
            stream.window[0].count = stream.window[0].steps = 0  # those sub-paths were of the old regime
        head.phase = WATCHING
        name_for_good(stream, model)
    elif head.phase == RELEARNING and (head.bars - head.phase_began) % _RELABEL_EVERY == 0:
        head.label = label(stream, model)

    evidence, dispersion = observe(stream, model, kept)
    _follow_path(stream, model, dispersion)
    head.score = calibrated(evidence + model.kernel_share * stream.witness[0].evidence)


@hot
def _follow_path(stream: State, model: Model, dispersion: float) -> None:
    head, window = stream.head[0], stream.window[0]
    move = stream.moves[0, -1] / MEAN_SIZE
    if np.isnan(move) or move == 0:  # a path that stands still has the same signature
        return
    if head.phase == RELEARNING:  # stay in the old regime's units, so that the MMD shows how far the new one is
        move *= math.exp(mean_log_level(stream, model.assets) - head.anchor)
    extend(stream.path, window.steps, move, 1.0 if np.isnan(dispersion) else dispersion)
    window.steps = (window.steps + 1) % STEPS
    if window.steps == 0:
        add_subpath(window, stream.subpaths, stream.path, model.solver, model.gram_row)
        if head.phase == WATCHING:
            stake_on_witness(stream.witness[0], window)


@hot
def _sound(stream: State, model: Model, alarm: Record, history: Floats) -> bool:
    """Act on a score above the threshold. True if it is an alert, which `alarm` and `history` then describe."""
    head = stream.head[0]
    find_winner(stream, model, alarm)
    onset = min(max(head.bars - alarm.window, head.regime_began + 1), head.bars - 1)
    alarm.window, alarm.onset = head.bars - onset, stream.stamps[onset % HISTORY]
    alarm.before = min(onset - head.regime_began, HISTORY - alarm.window)
    if head.phase == WATCHING:
        head.anchor = mean_log_level(stream, model.assets)

    head.regime_began = onset
    gauge = stream.gauges[alarm.which if alarm.grew else 0]
    level = volatility(gauge)
    loosen_reference(stream, alarm.window == 1 or not alarm.grew)
    for bar in range(onset, head.bars):
        observe(stream, model, stream.history[bar % HISTORY])
    forget_evidence(stream)

    second_shock = alarm.grew and volatility(gauge) > _SECOND_SHOCK * level
    same_change = head.phase == RELEARNING and onset < head.phase_began + _SAME_CHANGE and not second_shock
    if head.phase == WARMING or same_change:
        head.score = 0.0
        return False
    for bar in range(HISTORY):
        for column in range(history.shape[1]):
            history[bar, column] = stream.history[(head.bars + bar) % HISTORY, column]
    head.phase, head.phase_began = RELEARNING, head.bars
    name_at_alert(stream, model)
    return True


@hot
def _smooth(stream: State, model: Model) -> None:
    head = stream.head[0]
    weight = 1.0 if head.bars <= WARM_UP else model.ema_weight
    head.score_ema += weight * (head.score - head.score_ema)
    head.mmd_ema += weight * (stream.window[0].mmd - head.mmd_ema)


@hot
def _read(stream: State, reading: Record) -> None:
    head, window = stream.head[0], stream.window[0]
    reading.phase = STALE if head.phase != WARMING and head.blind_for >= _STALE_AFTER else head.phase
    reading.regime, reading.label, reading.belief = head.regime, -1 if head.phase == WARMING else head.label, -1
    scored = reading.phase not in (WARMING, STALE)
    reading.score = head.score if scored else np.nan
    reading.score_ema = head.score_ema if scored else np.nan
    reading.mmd = window.mmd if scored and window.has_mmd else np.nan
    reading.mmd_ema = head.mmd_ema if scored and window.has_mmd else np.nan
