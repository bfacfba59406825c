"""What the engine publishes. Each kind of record is a polars frame, and a topic or a file of the same name."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import reduce
from typing import Self

import polars as pl

from detectors.models.volatility.settings import MODELS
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

# For each snapshot of a chain, one for each patch of delta. Volatilities are fractions: 0.2 is 20%.
# What cannot be estimated yet is null.
SURFACES = pl.Schema(
    {
        "stream": pl.String(),  # the underlying and the expiry bucket: "SPX/7-45d"
        "time": TIME,
        "delta": pl.Float64(),  # the patch's centre, as a call's delta: 0.75 holds the 25-delta puts
        "contracts": pl.Int64(),  # quoted in the patch in this snapshot
        "iv": pl.Float64(),  # their mean implied volatility
        "slope": pl.Float64(),  # the share of a shock that is still there one snapshot later
        "slope_error": pl.Float64(),
        "intercept": pl.Float64(),
        "intercept_error": pl.Float64(),
        "forecast": pl.Float64(),  # of the next snapshot's implied volatility at `delta`
        "residual": pl.Float64(),  # the contracts' implied volatility less what the model expected of them
        "effective_size": pl.Float64(),  # the snapshots behind the coefficients, after forgetting
        "level": pl.Float64(),  # of the whole smile, like the next two: implied volatility at delta 0.5
        "skew": pl.Float64(),  # the 25-delta risk reversal: call less put
        "curvature": pl.Float64(),  # the 25-delta butterfly: their mean less the level
    }
)

# A volatility is the root of the sum of squared log returns over `horizon` bars: 0.01 is 1%.
FORECASTS = pl.Schema(
    {
        "stream": pl.String(),
        "time": TIME,
        "horizon": pl.Int64(),
        "volatility": pl.Float64(),  # the published forecast, for the bars after `time`
        "low": pl.Float64(),
        "high": pl.Float64(),
        "realised": pl.Float64(),  # over the bars up to `time`: the outcome of the forecast made `horizon` bars ago
        "coverage": pl.Float64(),  # the share of recent outcomes that fell inside their band
        "skill": pl.Float64(),  # 1 - recent QLIKE loss / the baseline's: above 0 is better, null until measured
        **{f"{model}_{field}": pl.Float64() for model in MODELS for field in ("volatility", "weight", "skill")},
        "similar_times": pl.List(TIME),  # when the most similar past episodes ended, nearest first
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
