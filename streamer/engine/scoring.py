"""Bars become scores and alerts: the time of day is taken out, the detector reads them, and changes get words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Flags, Floats
from detectors.regimes.changes import MEASURES, Change
from detectors.regimes.scorer import Scorer, ScorerState
from detectors.regimes.settings import DetectorSettings
from streamer.engine.alerts import alert_frame, alert_record
from streamer.engine.budgets import bars_between_alarms
from streamer.engine.sampling.returns import Returns
from streamer.engine.settings import SECOND, EngineSettings
from streamer.engine.time_of_day import Patterns, learn
from streamer.errors import RefusedError
from streamer.patterns import matches
from streamer.records import Output
from streamer.ticks import TIME

_DAILY_LIQUIDITY = {"spread": 0, "volume": 2}  # the columns that have a daily pattern too


class Learned(NamedTuple):
    patterns: Patterns | None
    detector: ScorerState


class Scoring:
    def __init__(
        self, width: int, config: EngineSettings, beliefs: Mapping[str, Floats], members: Callable[[str], Sequence[str]]
    ) -> None:
        self._width, self._detector, self._market, self._members = width, config.detector, config.market, members
        self._shortest_bar = config.detector.bar.size if config.detector.bar.by == "time" else SECOND // 1000
        self._daily = _DAILY_LIQUIDITY if config.detector.liquidity else {}
        settings = DetectorSettings(
            self._detector.ema_span, self._detector.liquidity, beliefs, self._detector.self_comparison
        )
        try:
            self._scorer = Scorer(width, settings)
        except ValueError as error:
            raise RefusedError(f"setting beliefs: {error}") from None

    def blank(self, slots: int) -> Learned:
        patterns = Patterns.blank(slots, self._width + len(self._daily)) if self._market.time_of_day else None
        return Learned(patterns, self._scorer.blank(slots))

    def advance(self, state: Learned, streams: pl.Series, bars: Returns) -> Output:
        """`streams` names each bar's."""
        columns, liquidity = list(self._daily.values()), bars.liquidity.copy()
        sizes = np.ascontiguousarray(np.hstack([bars.returns / bars.stretches[:, None], liquidity[:, columns]]))
        usual = np.ones(sizes.shape)
        if state.patterns:
            learn(state.patterns, bars.slots, bars.times, bars.paces, sizes, usual)
        sizes /= usual
        returns, liquidity[:, columns] = sizes[:, : self._width], sizes[:, self._width :]

        budgets = bars_between_alarms(self._detector.false_alarm_every, bars.spacings, self._shortest_bar)
        readings, changes = self._scorer.advance(state.detector, bars.slots, returns, bars.times, budgets, liquidity)
        if self._detector.self_comparison and self._market.arithmetic:  # it has no meaning for signed prices
            pairs = [(stream, symbol) for stream in streams.unique() for symbol in self._members(stream)]
            signed = [stream for stream, _ in compress(pairs, self._are_arithmetic([symbol for _, symbol in pairs]))]
            readings = readings.with_columns(pl.when(~streams.is_in(signed)).then(pl.col("mmd", "mmd_ema")))
        first = [streams, pl.Series("time", bars.times).cast(TIME)]
        last = [pl.Series("price", bars.prices), pl.Series("order", bars.orders)]
        scores = pl.DataFrame([*first, *readings.get_columns(), *last])
        alerts = [
            self._alert(streams[change.row], bars, self._as_seen(change, usual[change.row])) for change in changes
        ]
        return Output(scores, alert_frame(alerts)) if alerts else Output(scores)

    def _as_seen(self, change: Change, usual: Floats) -> Change:
        """With sizes as they are at this time of day, so that a trader can find them on a chart."""
        if MEASURES[change.measure].is_return:
            factor = float(usual[list(change.members)].mean())
        else:
            factor = dict(zip(self._daily, usual[self._width :].tolist(), strict=True)).get(change.measure, 1)
        return replace(change, before=change.before * factor, after=change.after * factor)

    def _are_arithmetic(self, symbols: Sequence[str]) -> Flags:
        return matches(pl.Series(symbols, dtype=pl.String), self._market.arithmetic)

    def _alert(self, stream: str, bars: Returns, change: Change) -> dict[str, object]:
        members = self._members(stream)
        symbols = [members[member] for member in change.members]
        return alert_record(
            stream,
            bars.times[change.row],
            change.onset,
            bars.paces[change.row],
            change.sentence(members, any(self._are_arithmetic(symbols))),
            cause=change.cause,
            symbols=symbols,
            before=change.before,
            after=change.after,
            severity=change.severity,
            regime=change.regime,
            order=int(bars.orders[change.row]),
        )
