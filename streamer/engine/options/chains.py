"""Option chains: ticks -> snapshots -> surface models -> records. A chain is an underlying and an expiry bucket."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Records
from detectors.models.surface import model
from detectors.models.surface.smile import PATCHES, Quotes
from streamer.engine.alerts import ORDER, alert_frame, alert_record, stale_scores
from streamer.engine.budgets import bars_between_alarms
from streamer.engine.decisions import ACTIVITY
from streamer.engine.options.quotes import EXPIRY_DAY, screen, smile_points
from streamer.engine.options.snapshots import Snapshots
from streamer.engine.settings import DAY, DetectorSection, EngineSettings
from streamer.engine.table import Table
from streamer.records import REJECTS, SCORES, SURFACES, Output

# `bar` is the underlying's open bar as of the chain's latest tick, and `published` the time of its latest snapshot.
HEAD = np.dtype([(name, np.int64) for name in ("ticks", "bar", "published", "stale")])


class State(NamedTuple):
    head: Records
    surface: model.State


class Chains:
    """Every frame that it gives has the column `order`, that of the tick which gave rise to the record."""

    def __init__(self, config: EngineSettings) -> None:
        self._config = config
        bar = config.detector.bar if config.detector.bar.by == "time" else DetectorSection().bar
        self._snapshots = Snapshots(int(bar.size), config.streams.limit)
        self._model = model.SurfaceModel(config.surfaces.half_life, config.detector.ema_span)
        self.table = Table(lambda slots: State(np.zeros(slots, HEAD), self._model.blank(slots)), {"detector.bar": bar})
        edges = pl.Series(config.surfaces.expiry_days, dtype=pl.Int64) * DAY
        bucket = pl.lit(edges).search_sorted(pl.col("expiry") - pl.col("bar"))
        self._stream = pl.col("underlying") + "/" + pl.lit(pl.Series(config.surfaces.buckets)).gather(bucket)

    @property
    def tables(self) -> dict[str, Table[Any]]:
        return {
            "chains": self.table,
            "underlyings": self._snapshots.underlyings,
            "contracts": self._snapshots.contracts,
        }

    def process(self, routed: pl.DataFrame) -> Output:
        """Take the options among these ticks, each underlying's in time order."""
        ticks = routed.with_columns(order=pl.int_range(pl.len())).filter(pl.col("underlying").is_not_null())
        quotes, faulty = screen(ticks)
        quotes = quotes.with_columns(bar=pl.col("time") - pl.col("time") % self._snapshots.bar)
        quotes, surplus = self._snapshots.admit(quotes)
        cut = self._snapshots.take(quotes)
        self._count(cut.timely)  # so that a chain whose every tick is late goes stale
        rejects = (
            faulty,
            _because(surplus, "too_many_streams", "there are more underlyings or contracts than streams.limit allows"),
            _because(cut.late, "late", "its snapshot has closed"),
            _because(cut.early, "clock", "it is stamped later than the tick of its underlying that followed it"),
        )
        return self._publish(cut.closed, rejects)

    def close(self, streams: Sequence[str], stale: bool = False) -> Output:
        """End the open snapshots of those of these streams that are chains, and say if they have gone stale."""
        chosen = self.activity().filter(pl.col("stream").is_in(streams))
        if chosen.is_empty():
            return Output()
        output = self._publish(self._snapshots.close(_underlying(chosen.filter("open")["stream"]).unique()))
        if not stale:
            return output
        head, slots = self.table.state.head, self.table.find(chosen["stream"])
        silenced = slots[(head["stale"][slots] == 0) & (head["published"][slots] > 0)]
        head["stale"][slots] = 1
        scores = stale_scores(self.table.names.gather(silenced).to_list(), head["published"][silenced].tolist())
        return Output.concat([output, Output(scores=scores)])

    def evict(self, streams: Sequence[str]) -> None:
        if gone := [stream for stream in streams if stream in self.table.slots]:
            self.table.release(gone)
            left, underlyings = _underlying(self.table.names.drop_nulls()), _underlying(pl.Series(gone))
            self._snapshots.evict(underlyings.filter(~underlyings.is_in(left.implode())).unique())

    def activity(self) -> pl.DataFrame:
        if not self.table.slots:
            return ACTIVITY.to_frame()
        streams = self.table.names.drop_nulls().sort()
        head, clocks = self.table.state.head[self.table.find(streams)], self._snapshots.clocks(_underlying(streams))
        columns = {
            "stream": streams,
            "ticks": head["ticks"],
            "pace": pl.Series(clocks["pace"]).replace(0, None),
            "open": (head["bar"] == clocks["open"]) & (clocks["opened"] == clocks["open"]),
            "stale": head["stale"] > 0,
        }
        return pl.DataFrame(columns).cast(ACTIVITY)

    def _count(self, quotes: pl.DataFrame) -> None:
        heard = quotes.group_by("underlying", stream=self._stream, maintain_order=True).len()
        slots = self.table.place(heard["stream"])
        head = self.table.state.head
        head["ticks"][slots] += heard["len"].to_numpy()
        head["bar"][slots], head["stale"][slots] = self._snapshots.clocks(heard["underlying"])["open"], 0

    def _publish(self, closed: pl.DataFrame, rejects: Sequence[pl.DataFrame] = ()) -> Output:
        output = Output()
        if len(closed):
            points, unpriced = smile_points(closed)
            reason = "it has no greeks, and neither underlying_price nor a call and a put to derive them from"
            rejects = [*rejects, _because(unpriced, "option", reason)]
            output = self._model_records(points) if len(points) else output
        if refused := [_as(frame, REJECTS) for frame in rejects if len(frame)]:
            return Output.concat([output, Output(rejects=pl.concat(refused).sort("order", "symbol", "time", "reason"))])
        return output

    def _model_records(self, points: pl.DataFrame) -> Output:
        # Sorted in full, so that sums do not depend on the order in which the contracts came.
        points = points.with_columns(stream=self._stream).sort("order", "stream", "expiry", "delta", "iv")
        snapshots = points.group_by("order", "stream", maintain_order=True).agg(
            pl.len(), pl.col("underlying", "pace").first(), time=pl.col("bar").first() + self._snapshots.bar
        )
        bounds = np.concatenate([[0], snapshots["len"].cast(pl.Int64).cum_sum().to_numpy()])
        quotes = Quotes(bounds, *(np.array(column.to_numpy()) for column in points.select(EXPIRY_DAY, "delta", "iv")))
        slots, times = self.table.place(snapshots["stream"]), np.array(snapshots["time"].to_numpy())
        every, paces = self._config.detector.false_alarm_every, snapshots["pace"].to_numpy()
        budgets = bars_between_alarms(every, paces, self._snapshots.bar)
        reading = self._model.advance(self.table.state.surface, slots, quotes, times, budgets)
        self.table.state.head["published"][slots] = times

        alerts = []
        for change in reading.changes:
            order, stream, _, underlying, pace, time = snapshots.row(change.row)
            fields = {name: getattr(change, name) for name in ("before", "after", "severity", "regime")}
            fields |= {"cause": "surface", "symbols": [underlying], "order": order}
            alerts.append(alert_record(stream, time, change.onset, pace, f"{stream}: {change.sentence}", **fields))
        keys = snapshots.select("order", "stream", "time")
        return Output(
            scores=_as(reading.scores.hstack(keys).rename({"level": "price"}), SCORES),
            alerts=alert_frame(alerts),
            surfaces=_as(reading.patches.hstack(keys[np.arange(len(keys)).repeat(PATCHES)]), SURFACES),
        )


def _underlying(streams: pl.Series) -> pl.Series:
    return streams.str.replace(r"/[^/]*$", "")


def _because(quotes: pl.DataFrame, reason: str, detail: str) -> pl.DataFrame:
    return quotes.with_columns(reason=pl.lit(reason), detail=pl.lit(detail)) if len(quotes) else quotes


def _as(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return frame.select(pl.col(name).cast(dtype) for name, dtype in (schema | ORDER).items())
