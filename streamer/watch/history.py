"""Two ways to remember what the charts show, both in bounded memory: the recent bars, or all of them, thinned."""

from typing import Protocol

import numpy as np
import polars as pl

RECENT_BARS = 500
_MOST_POINTS, _FEWEST_POINTS, _POINTS_IN_ALL = 4_096, 16, 50_000


class History(Protocol):
    """Rows of `stream`, `time` in milliseconds, and columns of numbers or of labels from a small vocabulary."""

    def __init__(self, blank: pl.DataFrame) -> None: ...
    def add(self, rows: pl.DataFrame) -> None: ...
    def forget(self, streams: pl.Series) -> None: ...
    def rows(self, streams: pl.Series) -> pl.DataFrame: ...


class Recent:
    """A ring of the last `RECENT_BARS` rows for each stream. Adding costs the same however much is remembered."""

    def __init__(self, blank: pl.DataFrame) -> None:
        self._schema = blank.schema
        self._labels = [name for name, kind in blank.drop("stream").schema.items() if kind == pl.String]
        self._vocabulary = pl.Series(dtype=pl.String)
        self._slots = pl.DataFrame(schema={"stream": pl.String, "slot": pl.Int64})
        self._added = np.zeros(0, np.int64)
        self._rings = np.zeros((0, RECENT_BARS), self._packed(blank).dtype)

    def add(self, rows: pl.DataFrame) -> None:
        self._admit(rows.select("stream").unique().join(self._slots, on="stream", how="anti"))
        rank = pl.int_range(pl.len()).over("stream")
        rows = rows.filter(rank >= pl.len().over("stream").cast(pl.Int64) - RECENT_BARS)
        places = rows.select("stream", rank=rank).join(self._slots, on="stream", maintain_order="left")
        slots = places["slot"].to_numpy()
        self._rings[slots, (self._added[slots] + places["rank"].to_numpy()) % RECENT_BARS] = self._packed(rows)
        self._added += np.bincount(slots, minlength=len(self._added))

    def forget(self, streams: pl.Series) -> None:
        self._slots = self._slots.filter(~pl.col("stream").is_in(streams.implode()))

    def rows(self, streams: pl.Series) -> pl.DataFrame:
        found = self._slots.filter(pl.col("stream").is_in(streams.implode()))
        return pl.concat([pl.DataFrame(schema=self._schema), *(self._unpacked(*each) for each in found.iter_rows())])

    def _admit(self, new: pl.DataFrame) -> None:
        needed = len(self._slots) + len(new)
        if needed > len(self._added):
            rings = np.zeros((2 * needed, RECENT_BARS), self._rings.dtype)  # untouched pages take no memory
            rings[: len(self._rings)] = self._rings
            self._rings, self._added = rings, np.pad(self._added, (0, len(rings) - len(self._added)))
        if len(new):
            free = np.setdiff1d(np.arange(needed), self._slots["slot"].to_numpy())[: len(new)]
            self._added[free] = 0
            self._slots = pl.concat([self._slots, new.with_columns(slot=free)], rechunk=True)

    def _packed(self, rows: pl.DataFrame) -> np.ndarray:
        """As floats, so that NaN can stand for null. Only times and prices need all their digits."""
        words = [self._vocabulary, *(rows[name].unique().drop_nulls() for name in self._labels)]
        self._vocabulary = pl.concat(words).unique(maintain_order=True)
        coded = rows.drop("stream").with_columns(pl.col(self._labels).cast(pl.Enum(self._vocabulary)).to_physical())
        widths = {name: pl.Float64 if name in ("time", "price") else pl.Float32 for name in coded.columns}
        return coded.cast(pl.Schema(widths)).to_numpy(structured=True)

    def _unpacked(self, stream: str, slot: int) -> pl.DataFrame:
        order = np.arange(max(0, self._added[slot] - RECENT_BARS), self._added[slot]) % RECENT_BARS
        labels = [pl.lit(self._vocabulary).gather(pl.col(name).cast(pl.UInt32)).alias(name) for name in self._labels]
        rows = pl.DataFrame(self._rings[slot, order]).fill_nan(None).with_columns(*labels, stream=pl.lit(stream))
        return rows.select(self._schema.names()).cast(self._schema)


class Whole:
    """Every row from the first, merged in runs of a power of two. A run keeps its last values and its highest score."""

    def __init__(self, blank: pl.DataFrame) -> None:
        self._runs = blank.with_columns(bars=pl.lit(1, pl.Int64))

    def add(self, rows: pl.DataFrame) -> None:
        runs = pl.concat([self._runs, rows.with_columns(bars=pl.lit(1, pl.Int64))])
        points = np.clip(_POINTS_IN_ALL // max(1, runs["stream"].n_unique()), _FEWEST_POINTS, _MOST_POINTS)
        bars = pl.col("bars")
        length = pl.lit(2).pow((bars.sum() / points).log(2).ceil().clip(0).cast(pl.UInt32))
        self._runs = (
            runs.group_by("stream", ((bars.cum_sum() - 1) // length).over("stream").alias("run"), maintain_order=True)
            .agg(pl.exclude("bars", "score").last(), pl.col("^score$").max(), bars.sum())
            .select(runs.columns)
        )

    def forget(self, streams: pl.Series) -> None:
        self._runs = self._runs.filter(~pl.col("stream").is_in(streams.implode()))

    def rows(self, streams: pl.Series) -> pl.DataFrame:
        return self._runs.filter(pl.col("stream").is_in(streams.implode()))
