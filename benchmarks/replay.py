"""`regimed replay` of a large CSV against polars reading it and building the bars, each as a whole process."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.engine import market
from benchmarks.harness import Row, best_time

_BARS_WITH_POLARS = """
import sys, polars as pl
ticks = pl.read_csv(sys.argv[1], try_parse_dates=True)
ticks.group_by("symbol", pl.col("time").dt.truncate("10s")).agg(pl.col("price").last())
"""


def _process_time(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return best_time(partial(subprocess.run, command, check=True, capture_output=True))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trades.csv")
        for bars, mark in (200, None), (2000, 1 / 3):
            ticks = market(100, 50, bars).drop("origin")
            ticks.write_csv(path, float_precision=4)
            ours, peer = _process_time("-m", "streamer", "replay", path), _process_time("-c", _BARS_WITH_POLARS, path)
            yield Row(f"replay of a CSV of {len(ticks):,} trades", ours, "polars, only bars", peer, mark)
