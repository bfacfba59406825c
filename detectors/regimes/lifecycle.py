"""A stream's life, bar by bar.

    phase        on an alarm                                 after enough bars
    warming      start again from the onset, silently        watching: name the first regime
    watching     alert; start from the onset; relearning     (file the regime's profile now and then)
    relearning   alert again, or start again silently        watching: recognise the regime or keep its new name

An alarm never blinds the detector. The bars since the onset are replayed into a loosened reference, which is testing
again on the next bar, with stakes that grow as it learns. An alarm whose onset is as old as the last alert is that same
change, first measured on too few bars, so it is absorbed; unless moves have grown again, which is a second shock.
"""

import math

import numpy as np

from detectors.compiled import Floats, Integers, Record, Records, compiled, hot
from detectors.regimes.blocks import MEAN_SIZE, forget_evidence, loosen_reference, observe
from detectors.regimes.labels import label, mean_log_level
from detectors.regimes.layout import KERNEL_SHARE, Model, State
from detectors.regimes.library import identify, remember
from detectors.regimes.settings import HISTORY, MEMORY, RELEARNING, WARM_UP
from detectors.regimes.subpaths import STEPS, add_subpath, extend, stake_on_witness
from detectors.regimes.winner import find_winner

PHASES = ("warming", "watching", "relearning")
WARMING, WATCHING, RELEARNING_PHASE = range(3)

READING = np.dtype(
    [(name, np.float64) for name in ("score", "score_ema", "mmd", "mmd_ema")]
    + [(name, np.int64) for name in ("phase", "regime", "label")]
)

_SAME_CHANGE = 10  # bars after an alert
_REVIEW_EVERY = 64  # bars


@compiled
def advance(
    state: State,
    model: Model,
    slots: Integers,
    bars: Floats,
    stamps: Integers,
    thresholds: Floats,
    readings: Records,
    alarms: Records,
    histories: Floats,
) -> tuple[int, int]:
    """Fill `readings`, stopping early if `alarms` and their `histories` fill up. Returns how many of each."""
    return _advance(state, model, slots, bars, stamps, thresholds, readings, alarms, histories)


@hot
def _advance(
    state: State,
    model: Model,
    slots: Integers,
    bars: Floats,
    stamps: Integers,
    thresholds: Floats,
    readings: Records,
    alarms: Records,
    histories: Floats,
) -> tuple[int, int]:
    raised = 0
    for row in range(len(slots)):
        slot = slots[row]
        stream = State(
            state.head[slot],
            state.history[slot],
            state.stamps[slot],
            state.filters[slot],
            state.gauges[slot],
            state.moves[slot],
            state.words[slot],
            state.window[slot],
            state.path[slot],
            state.subpaths[slot],
            state.known[slot],
            state.profiles[slot],
        )
        if _has_return(bars[row], model.assets):
            _take(stream, model, bars[row], stamps[row])
            if stream.head[0].score > thresholds[row] and _sound(stream, model, alarms[raised], histories[raised]):
                alarms[raised].row = row
                raised += 1
        _read(stream, readings[row])
        if raised == len(alarms):
            return row + 1, raised
    return len(slots), raised


@hot
def _has_return(bar: Floats, assets: int) -> bool:
    missing = 0
    for asset in range(assets):
        missing += np.isnan(bar[asset])
    return missing < assets


@hot
def _take(stream: State, model: Model, bar: Floats, stamp: int) -> None:
    head, window = stream.head[0], stream.window[0]
    for column in range(len(bar)):
        stream.history[head.bars % HISTORY, column] = bar[column]
    stream.stamps[head.bars % HISTORY] = stamp
    head.bars += 1
    if head.phase != WATCHING and head.bars - head.phase_began >= (RELEARNING if head.phase else WARM_UP):
        _settle(stream, model)
    elif head.phase == WATCHING and head.bars % _REVIEW_EVERY == 0 and head.score < 4:
        _review(stream, model)

    evidence, dispersion = observe(stream, model, bar)
    _follow_path(stream, model, dispersion)
    head.score = calibrate(evidence + window.evidence)
    weight = 1.0 if head.phase == WARMING else model.ema_weight
    head.score_ema += weight * (head.score - head.score_ema)
    head.mmd_ema += weight * (window.mmd - head.mmd_ema)


@hot
def calibrate(evidence: float) -> float:
    """The score s that a steady market passes once in e^s bars, for a weighted sum of the tests' evidence."""
    return math.log1p(CAL_A * evidence * evidence / (evidence + CAL_B))


CAL_A, CAL_B = 1.5, 100.0


@hot
def _follow_path(stream: State, model: Model, dispersion: float) -> None:
    head, window = stream.head[0], stream.window[0]
    move = stream.moves[0, -1] / MEAN_SIZE
    if np.isnan(move):
        return
    if head.phase == RELEARNING_PHASE:  # stay in the old regime's units, so that the MMD shows how far the new one is
        move *= math.exp(mean_log_level(stream, model.assets) - head.anchor)
    extend(stream.path, window.steps, move, 1.0 if np.isnan(dispersion) else dispersion)
    window.steps = (window.steps + 1) % STEPS
    if window.steps == 0:
        add_subpath(window, stream.subpaths, stream.path, model.solver, model.gram_row)
        if head.phase == WATCHING:
            stake_on_witness(window, KERNEL_SHARE)


@hot
def _sound(stream: State, model: Model, alarm: Record, history: Floats) -> bool:
    """Act on a score above the threshold. True if it is an alert, which `alarm` and `history` then describe."""
    head = stream.head[0]
    find_winner(stream, model, alarm)
    alarm.window = max(
        min(alarm.window, head.bars - max(head.regime_began + 1, head.phase_began * (head.phase != WATCHING))), 1
    )
    onset = head.bars - alarm.window
    alarm.before = min(onset - head.regime_began, HISTORY - alarm.window)
    alarm.onset = stream.stamps[onset % HISTORY]
    absorbed = head.phase == RELEARNING_PHASE and onset < head.phase_began + _SAME_CHANGE and not alarm.grew
    if head.phase == WATCHING:
        head.anchor = mean_log_level(stream, model.assets)

    head.regime_began = onset
    loosen_reference(stream)
    for bar in range(onset, head.bars):
        observe(stream, model, stream.history[bar % HISTORY])
    forget_evidence(stream)
    if head.phase == WARMING or absorbed:
        head.score = 0.0
        return False

    for bar in range(HISTORY):
        for column in range(history.shape[1]):
            history[bar, column] = stream.history[(head.bars + bar) % HISTORY, column]
    head.phase, head.phase_began = RELEARNING_PHASE, head.bars
    known = identify(stream, model, head.regime)
    head.regime = known if known >= 0 else _new_name(head)
    head.label = label(stream, model)
    return True


@hot
def _new_name(head: Record) -> int:
    head.regimes_named += 1
    return int(head.regimes_named)


@hot
def _settle(stream: State, model: Model) -> None:
    head = stream.head[0]
    if head.phase == WARMING:
        head.usual_log_level = mean_log_level(stream, model.assets)
    else:
        stream.window[0].count = stream.window[0].steps = 0
        known = identify(stream, model, -1)
        if known >= 0:
            head.regime = known
        elif _is_filed(stream):  # the first guess, from a few bars, was wrong
            head.regime = _new_name(head)
    head.phase = WATCHING
    _review(stream, model)


@hot
def _is_filed(stream: State) -> bool:
    filed = False
    for entry in range(len(stream.known)):
        filed |= stream.known[entry].bars > 0 and stream.known[entry].regime == stream.head[0].regime
    return filed


@hot
def _review(stream: State, model: Model) -> None:
    head = stream.head[0]
    weight = min(_REVIEW_EVERY / min(head.bars, 4 * MEMORY), 1.0)
    head.usual_log_level += weight * (mean_log_level(stream, model.assets) - head.usual_log_level)
    head.label = label(stream, model)
    remember(stream, model)


@hot
def _read(stream: State, reading: Record) -> None:
    head, window = stream.head[0], stream.window[0]
    scored = head.phase != WARMING
    reading.phase, reading.regime, reading.label = head.phase, head.regime, head.label
    reading.score = head.score if scored else np.nan
    reading.score_ema = head.score_ema if scored else np.nan
    reading.mmd = window.mmd if scored and window.has_mmd else np.nan
    reading.mmd_ema = head.mmd_ema if scored and window.has_mmd else np.nan
