"""`regimed replay` of a large CSV against polars reading it and building the bars, each as a whole process."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.engine import market
from benchmarks.harness import Row, process_time
from benchmarks.rig import REGIMED

_BARS = """
import sys, polars as pl
ticks = {}
ticks.group_by("symbol", pl.col("time").dt.truncate("10s")).agg(pl.col("price").last()).collect()
"""
# Like `replay`, these find the form of the times for themselves.
_FINDING_THE_FORM = (
    "pl.read_csv(sys.argv[1], try_parse_dates=True).lazy()",
    "pl.scan_csv(sys.argv[1], try_parse_dates=True)",
    "pl.scan_csv(sys.argv[1]).with_columns(pl.col('time').str.to_datetime(time_zone='UTC'))",
)
_TOLD_THE_FORM = (
    "pl.scan_csv(sys.argv[1]).with_columns("
    "pl.col('time').str.to_datetime('%Y-%m-%dT%H:%M:%S.%9f+0000', time_unit='ns', cache=False))"
)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trades.csv")

        def with_polars(reading: str) -> float:
            return process_time(sys.executable, "-c", _BARS.format(reading), path)

        for bars, mark in (200, None), (2000, 1 / 3):
            ticks = market(100, 50, bars).drop("origin")
            ticks.write_csv(path, float_precision=4)
            job, ours = f"replay of a CSV of {len(ticks):,} trades", process_time(*REGIMED, "replay", path)
            yield Row(job, ours, "polars, only bars", min(map(with_polars, _FINDING_THE_FORM)), mark)
            yield Row(job, ours, "the same, told the times' exact form", with_polars(_TOLD_THE_FORM))

        times = []
        for symbols in 500, 5000:
            market(symbols, 10).drop("origin").write_csv(path, float_precision=4)
            times.append(process_time(*REGIMED, "replay", path))
        yield Row("replay of 5,000 streams", times[1], "500 streams, 11 times", 11 * times[0], 1)
