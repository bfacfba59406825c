"""
Decides what becomes of quiet streams. Its decisions go into the journal, so a replay never consults it.

Silence is measured on the merge's horizon, not on the wall clock: it grows only while brokers keep confirming that
every partition of the input has been read to its end. A lagging partition, a dead task or a dead broker stops it.
It begins only when the horizon has passed the stream's last tick, which a partition that is ahead brings long before.
"""

import polars as pl

from streamer.config import Config
from streamer.engine.decisions import Decision
from streamer.engine.settings import SECOND

STALE_AFTER_BARS = 6  # at the stream's own pace
_SOONEST_STALE = 10.0  # seconds, like the two below
_UNKNOWN_PACE = 60.0
_LONGEST_STRIDE = 2.0  # when the horizon leaps, we were blind, and the feed was probably cut off as well
_GAP_MEMORY = 0.95
_NAME_BYTES = 50_000  # in one decision, so that it fits in a record; the rest wait for the next


class Timer:
    def __init__(self, config: Config) -> None:
        # `gap` is the longest of the recent silences that a tick ended.
        self.silences = pl.DataFrame(schema={"stream": str, "ticks": int, "silence": float, "gap": float})
        self._heard = pl.DataFrame(schema={"stream": str, "heard": int})  # by when its last tick was in Kafka
        self._horizon = 0
        bar, silence = config.detector.bar, pl.col("silence")
        seconds = bar.size / SECOND if bar.by == "time" else None
        patience = config.kafka.patience.total_seconds()
        pace = (pl.col("pace") / SECOND).fill_null(seconds or _UNKNOWN_PACE)
        # A recording comes faster than it was made, and its end should not be waited for at the market's pace.
        pace = pl.max_horizontal(pl.min_horizontal(pace, "gap"), seconds or 0.0)
        stale_after = pl.max_horizontal(STALE_AFTER_BARS * pace + patience, _SOONEST_STALE)
        self._action = (
            pl.when("stale", silence > stale_after + config.kafka.evict_after.total_seconds())
            .then(pl.lit("evict"))
            .when(~pl.col("stale"), silence > stale_after)
            .then(pl.lit("stale"))
            .when("open", silence > seconds + patience if seconds else False)  # no length of time fills a bar of ticks
            .then(pl.lit("close"))
        )

    def decide(self, activity: pl.DataFrame, known: int, horizon: int, held: list[pl.DataFrame]) -> Decision | None:
        """
        `activity` is the engine's, and all its ticks were in Kafka at the Unix time `known`, in ms.

        `horizon`, also in ms, and the ticks that are `held` are the merge's.
        """
        stride = min(max(horizon - self._horizon, 0) / 1000, _LONGEST_STRIDE) if self._horizon else 0.0
        self._horizon = horizon
        streams = activity.join(self.silences, on="stream", how="left", maintain_order="left", suffix="_before")
        streams = streams.join(self._heard, on="stream", how="left", maintain_order="left")
        is_quiet, heard = pl.col("ticks") == pl.col("ticks_before"), pl.col("heard").fill_null(known)
        silence = pl.col("silence") + ((horizon - heard) / 1000).clip(0, stride)
        streams = streams.with_columns(
            heard=pl.when(is_quiet).then(heard).otherwise(known),
            silence=pl.when(is_quiet).then(silence).otherwise(0.0),
            gap=pl.when(is_quiet).then("gap").otherwise(pl.max_horizontal(silence, _GAP_MEMORY * pl.col("gap"))),
        )
        self.silences, self._heard = streams.select(self.silences.columns), streams.select(self._heard.columns)
        due = streams.select("stream", action=self._action).drop_nulls()
        if due.is_empty() or not stride:
            return None
        for ticks in held:
            due = due.join(ticks, on="stream", how="anti", maintain_order="left")
        due = due.filter(pl.col("stream").str.len_bytes().cum_sum() <= _NAME_BYTES)
        chosen = {action: tuple(names) for action, names in due.group_by("action").agg("stream").iter_rows()}
        return Decision(**chosen) if chosen else None
