"""Each feature through the daemon and through `replay`, and the daemon's memory with it."""

import asyncio
import json
import os
import re
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import BYTES, Row, process_time
from benchmarks.rig import REGIMED, broker, daemon, fill, seconds_a_million
from streamer.feeds.simulator import Market, simulate

SYMBOLS = Market(symbols=500, basket=False, chain=False, ticks_per_bar=20)
EVERY_TICK = replace(SYMBOLS, ticks_per_bar=1)
BASKETS = {f"basket{first}": list(SYMBOLS.parts)[first : first + 10] for first in range(0, SYMBOLS.symbols, 10)}
UNKEYED = "500 symbols, not keyed"
CASES = {  # the market, its bars and the settings
    "500 symbols, 20 ticks a bar": (SYMBOLS, 300, {}),
    "5,000 symbols, 20 ticks a bar": (replace(SYMBOLS, symbols=5000), 120, {}),
    "500 symbols, every tick closing a bar": (EVERY_TICK, 3000, {}),
    "the same, with forecasts": (EVERY_TICK, 2000, {"REGIMED_FORECASTS__STREAMS": "*"}),
    "500 symbols, also in 50 baskets of 10": (SYMBOLS, 300, {"REGIMED_BASKETS": json.dumps(BASKETS)}),
    UNKEYED: (SYMBOLS, 300, {}),
    "an option chain of 100 contracts": (Market(symbols=0, basket=False), 15_000, {}),
}


def peak_memory(process):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def rows():
    with broker() as deployment, tempfile.TemporaryDirectory() as folder:
        for number, (case, (market, bars, environment)) in enumerate(CASES.items()):
            ticks, settings = next(simulate(market, bars)), deployment(f"case{number}")
            if case != UNKEYED:  # first, so that the daemon finds its kernels compiled
                ticks.drop("origin").write_parquet(path := Path(folder, "ticks.parquet"))
                seconds = process_time(
                    *REGIMED, "replay", path, "--out", Path(folder, "out"), env=os.environ | environment
                )
                yield Row(f"replay --out, a million ticks: {case}", 1e6 * seconds / len(ticks))
            asyncio.run(fill(settings, ticks.iter_slices(3000), keyed=case != UNKEYED))
            with daemon(settings, environment, stop=signal.SIGKILL) as process:
                yield Row(f"Daemon, a million ticks: {case}", seconds_a_million(settings, len(ticks) // 5, len(ticks)))
                if sys.platform == "linux":
                    yield Row(f"Daemon, its peak memory: {case}", peak_memory(process), unit=BYTES)
