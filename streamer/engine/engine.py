"""
The one engine behind `demo`, `replay` and `run`.

Its output depends on the order of the ticks and decisions that it is given, and on nothing else: not on where batches
begin, nor on the wall clock. Within a batch, records are sorted by the tick that gave rise to them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import polars as pl

from detectors.arrays import Integers
from detectors.compiled import is_loaded
from detectors.models.surface import lifecycle as surface
from detectors.models.volatility import forecaster
from detectors.regimes import lifecycle as regimes
from streamer.engine import snapshots
from streamer.engine.columns import take
from streamer.engine.decisions import Decision
from streamer.engine.forecasts import Forecasts
from streamer.engine.options.chains import Chains
from streamer.engine.prices import Beliefs, Prices
from streamer.engine.routing import has_options, within_hours
from streamer.engine.sampling import events
from streamer.engine.settings import EngineSettings
from streamer.engine.streams import Step
from streamer.engine.table import Table
from streamer.records import Output

_ROWS_A_STEP = 1 << 16  # so that the stages' buffers stay in the cache, whatever the batch


class Engine:
    """`beliefs` and `hours` come from `streamer.references`. Use one engine from one thread at a time."""

    def __init__(self, config: EngineSettings, beliefs: Beliefs | None = None, hours: Integers | None = None) -> None:
        self.restarted: dict[str, str] = {}  # streams whose saved state did not fit the settings, and why
        self.outside_hours = 0  # ticks left out because their exchange was closed
        self._hours = hours
        self._prices = Prices(config, beliefs or {})
        self._chains = Chains(config)
        self._forecasts = Forecasts(config)

    @classmethod
    def restore(
        cls,
        config: EngineSettings,
        snapshot: bytes | memoryview,
        beliefs: Beliefs | None = None,
        hours: Integers | None = None,
    ) -> Self:
        engine = cls(config, beliefs, hours)
        engine.restarted = snapshots.read(snapshot, engine._tables())
        engine._forecasts.release(engine.restarted)
        if not engine._chains.table.slots:  # open quotes belong to the bars of chains that have restarted
            engine._chains = Chains(config)
        return engine

    @property
    def is_compiled(self) -> bool:
        """Until each model in use has run once, a batch can take half a minute."""
        optional = (forecaster.advance, self._forecasts.wanted), (surface.advance, self._chains.table.slots)
        return is_loaded(regimes.advance) and all(is_loaded(model) for model, is_used in optional if is_used)

    def snapshot(self) -> bytes:
        return snapshots.write(self._tables())

    def process(self, routed: pl.DataFrame) -> Output:
        """Take ticks from `route`. Each symbol's must be in order."""
        if routed.height <= _ROWS_A_STEP:
            return self._process(routed) if routed.height else Output()
        return Output.concat(self._process(rows) for rows in routed.iter_slices(_ROWS_A_STEP))

    def prime(self, history: Iterable[pl.DataFrame]) -> None:
        """Learn from routed ticks without a word, so that the first live bar has a score."""
        for routed in history:
            self.process(routed)
        self.finish()

    def apply(self, decision: Decision) -> Output:
        output = Output.concat(
            [
                self._command(decision.close, events.CLOSE),
                self._command(decision.stale, events.SETTLE),
                self._command(decision.evict, events.FINISH),
            ]
        )
        for table in self._prices.tables.values():
            table.release(decision.evict)
        self._forecasts.release(decision.evict)
        self._chains.evict(decision.evict)
        return output

    def finish(self) -> Output:
        """At the end of the input: close the open bars."""
        return self._command(self.streams(), events.FINISH)

    def activity(self) -> pl.DataFrame:
        """What a timer needs for its decisions: see `ACTIVITY`."""
        return pl.concat([self._chains.activity(), *(table.activity() for table in self._prices.tables.values())])

    def streams(self) -> list[str]:
        return sorted([*self._prices.streams(), *self._chains.table.slots])

    def _tables(self) -> dict[str, Table[Any]]:
        return {"forecasts": self._forecasts, **self._chains.tables, **self._prices.tables}

    def _process(self, routed: pl.DataFrame) -> Output:
        if self._hours is not None:
            arrived, routed = routed.height, within_hours(routed, self._hours)
            self.outside_hours += arrived - routed.height
        outputs = [self._publish(step) for step in self._prices.process(routed)]
        if has_options(routed):
            outputs.append(self._chains.process(routed))
        return _in_order(outputs)

    def _command(self, streams: Sequence[str], kind: int) -> Output:
        if not streams:
            return Output()
        outputs = [self._publish(step) for step in self._prices.command(streams, kind)]
        return _in_order([*outputs, self._chains.close(streams, stale=kind == events.SETTLE)])

    def _publish(self, step: Step) -> Output:
        if step.bars is None or not self._forecasts.wanted:
            return step.output
        return replace(step.output, forecasts=self._forecasts.advance(step.output.scores, step.bars.returns))


def _in_order(outputs: list[Output]) -> Output:
    """Each output is in order by itself."""
    frames = {kind: frame for kind, frame in Output.concat(outputs).frames().items() if frame.height}
    if len(outputs) > 1:
        frames = {kind: take(frame, frame["order"].to_numpy().argsort(kind="stable")) for kind, frame in frames.items()}
    for frame in frames.values():
        frame.drop_in_place("order")
    return Output(**frames)
