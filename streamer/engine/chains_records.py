"""The records of the surfaces topic: for each snapshot of a chain, one for each patch of delta."""

import polars as pl

from streamer.ticks import TIME

# Volatilities are fractions: 0.2 is 20%. What cannot be estimated yet is null.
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
