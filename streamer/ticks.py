"""A batch of ticks: the one form in which files, messages and the simulator reach the engine."""

import polars as pl

TIME = pl.Datetime("ns", "UTC")
LONGEST_NAME = 200  # bytes

# The first three columns are always there and never null. Any other may be left out, which means the same as all null.
TICKS = pl.Schema(
    {
        "time": TIME,
        "symbol": pl.String(),
        "origin": pl.Int64(),  # the Kafka offset or the file's row, so that a reject can point back to it
        "price": pl.Float64(),
        "size": pl.Float64(),
        "bid": pl.Float64(),
        "ask": pl.Float64(),
        "bid_size": pl.Float64(),
        "ask_size": pl.Float64(),
        "underlying": pl.String(),  # set on options alone, like the columns below
        "underlying_price": pl.Float64(),
        "expiry": TIME,
        "strike": pl.Float64(),
        "is_call": pl.Boolean(),
        "delta": pl.Float64(),
        "iv": pl.Float64(),  # a fraction: 0.2 is 20%
    }
)
