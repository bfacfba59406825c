"""The records of the forecasts topic: one for each bar of a stream, once its forecaster has warmed up."""

import polars as pl

from detectors.models.volatility.settings import MODELS
from streamer.ticks import TIME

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
