"""Forecast errors of the patches' lines on a replayed chain: `python -m benchmarks.surface_forecasts DIR`.

DIR is the output of `regimed replay --out`. Each forecast is held against the patch's next implied volatility.
"""

import sys
from pathlib import Path

import polars as pl


def with_rivals(surfaces: pl.DataFrame) -> pl.DataFrame:
    """Adds "no change", and one line for all deltas, refitted on the chain's pairs of snapshots so far."""
    x, y = pl.col("no_change"), pl.col("iv")
    rows = surfaces.sort("time").with_columns(
        no_change=y.shift().over("stream", "delta"), lifted=pl.col("forecast").shift().over("stream", "delta")
    )
    # An expiry's first snapshot in a chain has no residual anywhere, and nothing to be compared with.
    is_first = pl.col("effective_size").diff().over("stream", "delta").fill_null(0) == 0
    rows = rows.filter(~is_first).drop_nulls(["no_change", "iv"])
    sums = rows.group_by("stream", "time", maintain_order=True).agg(
        n=pl.len(), x=x.sum(), y=y.sum(), xx=(x * x).sum(), xy=(x * y).sum()
    )
    sums = sums.with_columns(pl.exclude("stream", "time").cum_sum().shift().over("stream"))
    mean_x, mean_y, mean_xx, mean_xy = (pl.col(name) / pl.col("n") for name in ("x", "y", "xx", "xy"))
    slope = (mean_xy - mean_x * mean_y) / (mean_xx - mean_x**2)
    return rows.join(sums, ["stream", "time"]).with_columns(global_line=mean_y + slope * (x - mean_x))


if __name__ == "__main__":
    scored = with_rivals(pl.read_parquet(Path(sys.argv[1]) / "surfaces.parquet")).drop_nulls(["lifted", "global_line"])
    errors = (pl.col("lifted", "no_change", "global_line") - pl.col("iv")) * 100
    table = scored.group_by("stream", maintain_order=True).agg(
        pl.len(), errors.abs().mean().name.prefix("mae_"), errors.pow(2).mean().sqrt().name.prefix("rmse_")
    )
    print(table.write_csv(float_precision=2))
