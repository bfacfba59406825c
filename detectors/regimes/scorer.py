"""Scores for many streams of one width at once. The library's detector and the service both run this."""

from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.compiled import Floats, Integers, Records
from detectors.regimes import lifecycle
from detectors.regimes.causes import describe
from detectors.regimes.changes import Change
from detectors.regimes.labels import LABELS
from detectors.regimes.layout import LIQUIDITY, State, blank_state, make_model
from detectors.regimes.settings import HISTORY, MOST_ASSETS, DetectorSettings
from detectors.regimes.winner import ALARM

_ALARMS_A_CALL = 8
_PHASES, _LABELS = pl.Series(lifecycle.PHASES), pl.Series(LABELS)


class Readings(NamedTuple):
    """What `Scorer.read` gives, before it is a table."""

    rows: Records  # of dtype lifecycle.READING
    thresholds: Floats
    changes: list[Change]


class Scorer:
    """Holds settings and working space, but no stream's state. Use one from one thread at a time."""

    def __init__(self, assets: int, settings: DetectorSettings) -> None:
        if not 1 <= assets <= MOST_ASSETS:
            raise ValueError(f"a stream has 1 to {MOST_ASSETS} assets, not {assets}")
        self.assets, self.settings = assets, settings
        self._model = make_model(assets, settings.liquidity, settings.ema_span)
        self._alarms = np.zeros(_ALARMS_A_CALL, ALARM)
        self._histories = np.zeros((_ALARMS_A_CALL, HISTORY, assets + len(LIQUIDITY) * settings.liquidity))

    def blank(self, slots: int) -> State:
        return blank_state(self._model, slots)

    def advance(
        self,
        state: State,
        slots: Integers,
        returns: Floats,
        stamps: Integers,
        budgets: Floats,
        liquidity: Floats | None = None,
    ) -> tuple[pl.DataFrame, list[Change]]:
        readings = self.read(state, slots, returns, stamps, budgets, liquidity)
        return self.table(readings), readings.changes

    def read(
        self,
        state: State,
        slots: Integers,
        returns: Floats,
        stamps: Integers,
        budgets: Floats,
        liquidity: Floats | None = None,
    ) -> Readings:
        if self.settings.liquidity:
            known = np.full((len(slots), len(LIQUIDITY)), np.nan) if liquidity is None else liquidity
            returns = np.hstack([returns, known + np.array([0.0, 1.0, 0.0])])
        bars, thresholds = np.ascontiguousarray(returns, np.float64), np.log(budgets)
        slots, stamps = np.ascontiguousarray(slots, np.int64), np.ascontiguousarray(stamps, np.int64)
        rows = np.empty(len(slots), lifecycle.READING)
        changes, start = [], 0
        while start < len(slots):
            pending = (column[start:] for column in (slots, bars, stamps, thresholds, rows))
            done, raised = lifecycle.advance(State(*state), self._model, *pending, self._alarms, self._histories)
            for alarm, history in zip(self._alarms[:raised], self._histories, strict=False):
                alarm["row"] += start
                changes.append(describe(alarm, history, self._model, int(rows["regime"][alarm["row"]])))
            start += done
        return Readings(rows, thresholds, changes)

    def table(self, readings: Readings) -> pl.DataFrame:
        rows, alert = readings.rows, np.zeros(len(readings.rows), np.bool_)
        alert[[change.row for change in readings.changes]] = True
        warming = np.flatnonzero(rows["phase"] == lifecycle.WARMING)
        return pl.DataFrame(
            {
                "state": _PHASES.gather(rows["phase"]),
                "score": rows["score"],
                "score_ema": rows["score_ema"],
                "threshold": readings.thresholds,
                "alert": alert,
                "mmd": rows["mmd"],
                "mmd_ema": rows["mmd_ema"],
                "regime": pl.Series(rows["regime"]).scatter(warming, None),
                "regime_label": _LABELS.gather(rows["label"]).scatter(warming, None),
                "resembles": pl.Series(dtype=pl.String).extend_constant(None, len(rows)),
            },
            nan_to_null=True,
        )
