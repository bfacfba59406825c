"""The forecast for many streams at once. On each bar: score the one that has matured, learn from it, forecast anew."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Flags, Floats, Integers, Record, Records
from detectors.compiled import compiled, hot
from detectors.models.label_stream import TALLY, close_label, open_label, pass_bar
from detectors.models.volatility.band import BAND, Aim, adjust, edges, make_aim
from detectors.models.volatility.episodes import EPISODES, KEPT, SHOWN, recall, remember
from detectors.models.volatility.features import (
    HISTORY,
    WINDOW,
    Workspace,
    anchor,
    baseline,
    describe,
    loosen,
    make_workspace,
    observe,
    realised,
)
from detectors.models.volatility.record import COMBINED, RECORD, combine, enter, report
from detectors.models.volatility.regression import DEPTH, FEATURES, REGRESSION, forget, learn, predict
from detectors.models.volatility.settings import MODELS, MOST_HORIZON

LARGEST_OUTCOME = 20.0  # times the anchor: a model learns that a shock came, not its whole size
_EPISODE_EVERY = 10  # bars at least; a longer horizon spaces them further, so that their outcomes do not overlap
_HASTE, _HASTY_BARS = 8.0, 100  # after an alert, old evidence fades this much faster, for this long

_PENDING = np.dtype(
    [
        ("stamp", "i8"),
        ("anchor", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("variances", "f8", COMBINED + 1),
        ("features", "f8", FEATURES),
    ]
)
_READING = np.dtype(
    [
        *((name, "f8") for name in ("low", "high", "realised", "coverage")),
        *((name, "f8", COMBINED + 1) for name in ("volatilities", "weights", "skills")),
        ("episodes", "i8"),
        ("nearest", "i8", SHOWN),
    ]
)


class State(NamedTuple):
    """A row for each stream. `pending` and `marks` have a column for each forecast that awaits its outcome."""

    history: Records
    pending: Records
    tally: Records
    marks: Records
    episodes: Records
    regression: Records
    record: Records
    band: Records
    hasty_bars: Integers


class _Tools(NamedTuple):
    horizon: int
    aim: Aim
    workspace: Workspace
    gain: Floats
    distances: Floats


class Forecaster:
    """Holds the settings. The streams' state is the caller's, and starts as `blank`."""

    def __init__(self, horizon: int = 20, coverage: float = 0.8) -> None:
        if horizon not in range(2, MOST_HORIZON + 1):
            raise ValueError(f"horizon must be a whole number of bars from 2 to {MOST_HORIZON}, not {horizon!r}")
        if not 0.5 <= coverage <= 0.99:
            raise ValueError(f"coverage must be from 0.5 to 0.99, not {coverage!r}")
        self.horizon, self._aim = int(horizon), make_aim(horizon, coverage)

    def blank(self, slots: int) -> State:
        return State(
            np.zeros(slots, HISTORY),
            np.zeros((slots, self.horizon), _PENDING),
            np.zeros(slots, TALLY),
            np.zeros((slots, self.horizon), TALLY),
            *(np.zeros(slots, kind) for kind in (EPISODES, REGRESSION, RECORD, BAND, np.int64)),
        )

    def advance(self, state: State, slots: Integers, returns: Floats, stamps: Integers, alerts: Flags) -> pl.DataFrame:
        """A row for each bar, of any mix of streams, each in order. It is null in warm-up, on a gap and in a halt.

        `returns` are log returns, NaN on a gap. `stamps` label the bars in `similar_times`.
        """
        tools = _Tools(self.horizon, self._aim, make_workspace(DEPTH), np.empty(FEATURES), np.empty(KEPT))
        readings = np.zeros(len(slots), _READING)
        readings[["low", "high", "realised", "coverage", "volatilities", "weights", "skills"]] = np.nan
        advance(state, tools, slots, returns, stamps, alerts, readings)
        return _as_frame(readings)


def _as_frame(readings: Records) -> pl.DataFrame:
    fields = {"volatility": readings["volatilities"], "weight": readings["weights"], "skill": readings["skills"]}
    columns = {
        "volatility": fields["volatility"][:, COMBINED],
        **{name: readings[name] for name in ("low", "high", "realised", "coverage")},
        "skill": fields["skill"][:, COMBINED],
        **{f"{model}_{name}": values[:, at] for at, model in enumerate(MODELS) for name, values in fields.items()},
    }
    frame = pl.DataFrame({name: values.copy() for name, values in columns.items()}, nan_to_null=True)
    nearest, count = (pl.lit(pl.Series(readings[name].copy())) for name in ("nearest", "episodes"))
    return frame.with_columns(similar_times=nearest.arr.to_list().list.head(count))


@compiled
def advance(
    state: State, tools: _Tools, slots: Integers, returns: Floats, stamps: Integers, alerts: Flags, readings: Records
) -> None:
    for row, slot in enumerate(slots):
        history, reading = state.history[slot], readings[row]
        if alerts[row]:
            state.hasty_bars[slot] = _HASTY_BARS
            loosen(history)
        if not observe(history, returns[row]) or history.bars < WINDOW:
            continue
        turn = history.bars % tools.horizon  # the maturing forecast leaves its place to the new one
        pending, mark = state.pending[slot, turn], state.marks[slot, turn]
        pass_bar(state.tally[slot], returns[row])
        if history.bars >= WINDOW + tools.horizon:
            uniqueness, _ = close_label(state.tally[slot], mark)
            reading.realised = _settle(state, slot, tools, pending, uniqueness)
        open_label(state.tally[slot], mark)
        pending.stamp = stamps[row]
        _forecast(state, slot, tools, pending, reading)


@hot
def _settle(state: State, slot: int, tools: _Tools, pending: Record, weight: float) -> float:
    """Learn from a forecast whose bars have all passed, and return the volatility that they had."""
    history, haste = state.history[slot], _HASTE if state.hasty_bars[slot] else 1.0
    state.hasty_bars[slot] = max(state.hasty_bars[slot] - 1, 0)
    variance = realised(history, tools.horizon)
    volatility = math.sqrt(variance * tools.horizon)
    below, above = volatility < pending.low, volatility > pending.high
    adjust(state.band[slot], tools.aim, below, above, weight)
    enter(state.record[slot], pending.variances, variance, not (below or above), weight, haste)

    outcome = min(variance / pending.anchor, LARGEST_OUTCOME)
    forget(state.regression[slot], haste, tools.gain)
    learn(state.regression[slot], pending.features, outcome, weight, tools.gain)
    if (history.bars - WINDOW) % max(tools.horizon, _EPISODE_EVERY) == 0:
        remember(state.episodes[slot], pending.features, outcome, pending.stamp)
    return volatility


@hot
def _forecast(state: State, slot: int, tools: _Tools, pending: Record, reading: Record) -> None:
    history, episodes, variances = state.history[slot], state.episodes[slot], pending.variances
    describe(history, tools.workspace, pending.features)
    pending.anchor = anchor(history)
    variances[0] = baseline(history)
    variances[1] = pending.anchor * recall(episodes, pending.features, tools.distances, reading.nearest)
    variances[2] = pending.anchor * predict(state.regression[slot], pending.features)
    combine(state.record[slot], variances, reading.weights)

    for model in range(COMBINED + 1):
        reading.volatilities[model] = math.sqrt(variances[model] * tools.horizon)
    lower, upper = edges(state.band[slot], tools.aim)
    reading.low = pending.low = lower * reading.volatilities[COMBINED]
    reading.high = pending.high = upper * reading.volatilities[COMBINED]
    reading.coverage = report(state.record[slot], reading.skills)
    reading.episodes = min(episodes.count, SHOWN)
