"""What the engine publishes. Each kind of record is a polars frame, and a topic or a file of the same name."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import reduce
from typing import Self

import polars as pl

from streamer.engine.chains_records import SURFACES
from streamer.engine.forecasts_records import FORECASTS
from streamer.ticks import TIME

STATES = ("warming", "watching", "relearning", "stale")
REASONS = ("malformed", "price", "size", "late", "clock", "bad_print", "symbol", "option", "too_many_streams")

SCORES = pl.Schema(
    {
        "stream": pl.String(),
        "time": TIME,  # the bar's end
        "state": pl.String(),
        "score": pl.Float64(),
        "score_ema": pl.Float64(),
        "threshold": pl.Float64(),
        "alert": pl.Boolean(),
        "mmd": pl.Float64(),
        "mmd_ema": pl.Float64(),
        "regime": pl.Int64(),
        "regime_label": pl.String(),
        "resembles": pl.String(),  # the name of a belief
        "price": pl.Float64(),  # the bar's close; for a basket, an index of its members that starts at 100
    }
)

ALERTS = pl.Schema(
    {
        "id": pl.String(),
        "stream": pl.String(),
        "time": TIME,
        "onset": TIME,
        "cause": pl.String(),
        "symbols": pl.List(pl.String()),
        "before": pl.Float64(),
        "after": pl.Float64(),
        "severity": pl.String(),
        "regime": pl.Int64(),
        "message": pl.String(),
    }
)

REJECTS = pl.Schema(
    {
        "reason": pl.String(),  # one of REASONS
        "symbol": pl.String(),
        "time": TIME,
        "origin": pl.Int64(),  # the Kafka offset or the file's row
        "detail": pl.String(),
    }
)

SCHEMAS = {"scores": SCORES, "alerts": ALERTS, "surfaces": SURFACES, "forecasts": FORECASTS, "rejects": REJECTS}
_EMPTY = {kind: schema.to_frame() for kind, schema in SCHEMAS.items()}


def to_json(records: pl.DataFrame) -> list[bytes]:
    """An object for each row, with times in ISO 8601."""
    return records.write_ndjson().encode().splitlines()


@dataclass(frozen=True)
class Output:
    """The records that a step of the engine gave rise to."""

    scores: pl.DataFrame = field(default_factory=lambda: _EMPTY["scores"])
    alerts: pl.DataFrame = field(default_factory=lambda: _EMPTY["alerts"])
    surfaces: pl.DataFrame = field(default_factory=lambda: _EMPTY["surfaces"])
    forecasts: pl.DataFrame = field(default_factory=lambda: _EMPTY["forecasts"])
    rejects: pl.DataFrame = field(default_factory=lambda: _EMPTY["rejects"])

    def frames(self) -> dict[str, pl.DataFrame]:
        return {kind.name: getattr(self, kind.name) for kind in fields(self)}

    @classmethod
    def concat(cls, outputs: Iterable["Output"]) -> Self:
        filled: dict[str, list[pl.DataFrame]] = {}
        for output in outputs:
            for kind, frame in output.frames().items():
                if frame.height:
                    filled.setdefault(kind, []).append(frame)
        return cls(**{kind: _stacked(frames) for kind, frames in filled.items()})


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """`concat` wakes the thread pool, which pays only for many frames."""
    return reduce(pl.DataFrame.vstack, frames) if len(frames) < 16 else pl.concat(frames)
