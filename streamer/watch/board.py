"""What the metrics, the live page and the report know of the engine's output."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from streamer.records import ALERTS, SCHEMAS, SCORES, Output
from streamer.watch.history import History, Recent

KEPT_ALERTS = 10_000
KEPT_COUNTERS = 50_000
# Each polars call has a fixed cost, so small outputs wait and are settled together.
_WAITING_OUTPUTS, _WAITING_ROWS = 200, 10_000

_COUNTERS = pl.Schema(
    {"stream": pl.String, "cause": pl.String, "severity": pl.String, "count": pl.Int64, "seen": pl.Float64}
)
_TIME = pl.col("time").dt.epoch("ms")
_CHARTED: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "scores": lambda rows: rows.select(
        "stream", _TIME, "state", "price", "score", "score_ema", "threshold", "regime", "regime_label"
    ),
    "forecasts": lambda rows: rows.select("stream", _TIME, "volatility", "low", "high", "realised"),
    "surfaces": lambda rows: rows.group_by("stream", _TIME, maintain_order=True).agg(
        pl.col("level").first(), pl.col("residual").mean()
    ),
}


@dataclass(frozen=True)
class Standing:
    """The board at one moment. It never changes, so another thread may read it at leisure."""

    scores: pl.DataFrame = field(default_factory=SCORES.to_frame)  # the last of each stream, like the next two
    forecasts: pl.DataFrame = field(default_factory=SCHEMAS["forecasts"].to_frame)
    surfaces: pl.DataFrame = field(default_factory=SCHEMAS["surfaces"].to_frame)
    alerts: pl.DataFrame = field(default_factory=ALERTS.to_frame)  # the most recent, oldest first
    counters: pl.DataFrame = field(default_factory=_COUNTERS.to_frame)  # of alerts; `seen` is when the last was taken
    rejects: dict[str, int] = field(default_factory=dict)  # by reason
    score_count: int = 0


class Board:
    """Takes each committed output. Not thread-safe: hand other threads what `standing` and `histories` return."""

    def __init__(self, history: type[History] = Recent) -> None:
        self._standing = Standing()
        self._histories = {kind: history(chart(getattr(self._standing, kind))) for kind, chart in _CHARTED.items()}
        self._waiting: list[Output] = []
        self._waiting_rows = 0

    def take(self, output: Output) -> None:
        if len(output.alerts):
            self._take_alerts(output.alerts)
        if len(output.rejects):
            rejects = self._standing.rejects
            counts = output.rejects["reason"].value_counts().iter_rows()
            self._update(rejects=rejects | {reason: rejects.get(reason, 0) + count for reason, count in counts})
        if rows := sum(len(getattr(output, kind)) for kind in _CHARTED):
            self._waiting.append(output)
            self._waiting_rows += rows
        if len(self._waiting) >= _WAITING_OUTPUTS or self._waiting_rows >= _WAITING_ROWS:
            self._settle()

    def forget(self, streams: Iterable[str]) -> None:
        """Drop streams that were evicted, or that another process now owns."""
        names = pl.Series(streams if isinstance(streams, pl.Series) else list(streams), dtype=pl.String)
        if names.is_empty():
            return
        standing, kept = self.standing(), ~pl.col("stream").is_in(names.implode())
        self._update(**{kind: getattr(standing, kind).filter(kept) for kind in (*_CHARTED, "alerts", "counters")})
        for history in self._histories.values():
            history.forget(names)

    def standing(self) -> Standing:
        self._settle()
        return self._standing

    def histories(self, streams: pl.Series) -> dict[str, pl.DataFrame]:
        """What the charts of these streams show, by kind of record."""
        self._settle()
        return {kind: history.rows(streams) for kind, history in self._histories.items()}

    def _take_alerts(self, alerts: pl.DataFrame) -> None:
        keys = "stream", "cause", "severity"
        new = alerts.select(*keys, count=1, seen=time.time()).cast(_COUNTERS)
        counters = pl.concat([self._standing.counters, new]).group_by(keys)
        self._update(
            alerts=pl.concat([self._standing.alerts, alerts]).tail(KEPT_ALERTS).rechunk(),
            counters=counters.agg(pl.sum("count"), pl.max("seen")).top_k(KEPT_COUNTERS, by="seen"),
        )

    def _settle(self) -> None:
        waiting, self._waiting, self._waiting_rows = self._waiting, [], 0
        self._update(score_count=self._standing.score_count + sum(len(output.scores) for output in waiting))
        for kind, chart in _CHARTED.items():
            if frames := [frame for output in waiting if len(frame := getattr(output, kind))]:
                rows = pl.concat(frames, rechunk=True)
                self._histories[kind].add(chart(rows))
                keys = ["stream", "delta"] if kind == "surfaces" else ["stream"]
                self._update(**{kind: pl.concat([getattr(self._standing, kind), rows]).unique(keys, keep="last")})

    def _update(self, **changes: object) -> None:
        self._standing = replace(self._standing, **changes)  # type: ignore[arg-type]
