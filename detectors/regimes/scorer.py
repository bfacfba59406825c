"""Scores for many streams of one width at once. The library's detector and the service both run this."""

from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Floats, Integers, Records
from detectors.regimes import lifecycle
from detectors.regimes.beliefs import Beliefs, BeliefState
from detectors.regimes.causes import describe
from detectors.regimes.changes import Change
from detectors.regimes.labels import LABELS
from detectors.regimes.layout import LIQUIDITY, State, blank_state, make_model
from detectors.regimes.self_comparison import ComparisonState, SelfComparer
from detectors.regimes.settings import HISTORY, MOST_ASSETS, DetectorSettings
from detectors.regimes.winner import ALARM

_ALARMS_A_CALL = 8
_PHASES, _LABELS = pl.Series(lifecycle.PHASES), pl.Series([*LABELS, None])


class ScorerState(NamedTuple):
    """Arrays with a slot for each stream. A part that the settings leave off is None."""

    streams: State
    beliefs: BeliefState | None
    comparison: ComparisonState | None


class Readings(NamedTuple):
    """A row for each bar, and the changes that some of them found."""

    rows: Records  # of dtype lifecycle.READING
    changes: list[Change]


class Scorer:
    """Holds settings and working space, but no stream's state. Use one from one thread at a time."""

    def __init__(self, assets: int, settings: DetectorSettings) -> None:
        if assets not in range(1, MOST_ASSETS + 1):
            raise ValueError(f"assets must be a whole number from 1 to {MOST_ASSETS}, not {assets!r}")
        assets = int(assets)
        self.assets, self.settings = assets, settings
        self.model = make_model(assets, settings.liquidity, settings.ema_span)
        self._beliefs = Beliefs(assets, settings.beliefs) if settings.beliefs else None
        self._belief_names = pl.Series([*settings.beliefs, None], dtype=pl.String)
        self._comparer = settings.self_comparison and SelfComparer(assets, settings.self_comparison, settings.ema_span)
        self._alarms = np.zeros(_ALARMS_A_CALL, ALARM)
        self._histories = np.zeros((_ALARMS_A_CALL, HISTORY, assets + len(LIQUIDITY) * settings.liquidity))

    def blank(self, slots: int) -> ScorerState:
        return ScorerState(
            blank_state(self.model, slots),
            self._beliefs.blank(slots) if self._beliefs else None,
            self._comparer.blank(slots) if self._comparer else None,
        )

    def advance(
        self,
        state: ScorerState,
        slots: Integers,
        returns: Floats,
        stamps: Integers,
        budgets: Floats,
        liquidity: Floats | None = None,
    ) -> tuple[pl.DataFrame, list[Change]]:
        """`read`, with the readings as a table."""
        readings = self.read(state, slots, returns, stamps, budgets, liquidity)
        return self.table(readings), readings.changes

    def read(
        self,
        state: ScorerState,
        slots: Integers,
        returns: Floats,
        stamps: Integers,
        budgets: Floats | float,
        liquidity: Floats | None = None,
    ) -> Readings:
        """Score bars of any mix of streams, a row each, every stream's in order.

        `returns` (bars, assets) may have any scale. NaN is a member without a return, and a row of nothing else repeats
        the last reading. `stamps` label the bars, and come back as onsets. `budgets` are bars between false alarms.
        `liquidity` (bars, 3) is the spread, the order imbalance from -1 to 1, and the volume; NaN where unknown.
        """
        slots, stamps = np.ascontiguousarray(slots, np.int64), np.ascontiguousarray(stamps, np.int64)
        bars = returns = np.ascontiguousarray(returns, np.float64)
        if self.settings.liquidity:
            known = np.full((len(slots), len(LIQUIDITY)), np.nan) if liquidity is None else liquidity
            bars = np.ascontiguousarray(np.hstack([returns, np.add(known, [0, 1, 0])]))  # a gauge takes sizes
        rows = np.empty(len(slots), lifecycle.READING)
        rows["threshold"] = np.log(budgets)
        changes, start = [], 0
        while start < len(slots):
            pending = slots[start:], bars[start:], stamps[start:], rows[start:]
            done, raised = lifecycle.advance(state.streams, self.model, *pending, self._alarms, self._histories)
            for index in range(raised):
                row = start + int(self._alarms[index]["row"])
                changes.append(describe(row, self._alarms[index], self._histories[index], self.model))
            start += done
        if self._beliefs and state.beliefs:
            rows["belief"] = self._beliefs.advance(state.beliefs, slots, returns)
        if self._comparer and state.comparison:
            compared = self._comparer.advance(state.comparison, slots, returns)
            rows["mmd"], rows["mmd_ema"] = np.where(rows["phase"] == lifecycle.STALE, np.nan, compared)
        return Readings(rows, changes)

    def table(self, readings: Readings) -> pl.DataFrame:
        rows = readings.rows
        return pl.DataFrame(
            {
                "state": _PHASES[rows["phase"]],
                **{name: rows[name] for name in ("score", "score_ema", "threshold", "alert", "mmd", "mmd_ema")},
                "regime": pl.Series(rows["regime"]).scatter(np.flatnonzero(rows["phase"] == lifecycle.WARMING), None),
                "regime_label": _LABELS[rows["label"]],
                "resembles": self._belief_names[rows["belief"]],
            },
            nan_to_null=True,
        )
