"""How long the commands take to start: the first time, when they compile, and after that."""

import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import islice

from benchmarks.harness import Row, process_time
from benchmarks.rig import REGIMED, broker, daemon, fill, running
from streamer.feeds.simulator import Market, simulate
from streamer.kafka import browsing

MARKET = Market(symbols=1, basket=False, chain=False)
BARS = 110
DAEMONS_LIBRARIES = "aiohttp.web, aiokafka, cramjam, msgspec, numba, polars, prometheus_client, pydantic.main, typer"
OTHER_LIBRARIES = "plotly.graph_objects, rich.console, river.linear_model, scipy.stats"


async def first_score(settings, start):
    async with contextlib.aclosing(browsing.follow(settings, settings.output("scores"), 0)) as scores:
        await anext(scores)
        began = time.perf_counter()
        with start():
            while not await anext(scores):
                pass
            return time.perf_counter() - began


def first_alert(environment):
    began, environment = time.perf_counter(), os.environ | environment | {"REGIMED_HTTP__LISTEN": "127.0.0.1:0"}
    with running(*REGIMED, "demo", env=environment, stdout=subprocess.PIPE, text=True) as demo:
        next(line for line in demo.stdout if "volatility of ALPHA" in line)
        return time.perf_counter() - began


def daemon_rows(settings, environment):
    bars = simulate(MARKET, 1)
    asyncio.run(fill(settings, islice(bars, BARS)))
    first = asyncio.run(first_score(settings, partial(daemon, settings, environment)))
    yield Row("Daemon, a first start with its compilation, to the first score", first)
    times = []
    for _ in range(3):
        asyncio.run(fill(settings, islice(bars, 2)))
        times.append(asyncio.run(first_score(settings, partial(daemon, settings, environment))))
    job = "Daemon, a second start, to the first score"
    everything = process_time(sys.executable, "-c", f"import {DAEMONS_LIBRARIES}, {OTHER_LIBRARIES}")
    yield Row(job, min(times), "importing the dependencies", everything, 0.5)
    yield Row(
        job, min(times), "only those that it uses", process_time(sys.executable, "-c", f"import {DAEMONS_LIBRARIES}")
    )


def rows():
    yield Row(
        "regimed --help",
        process_time(*REGIMED, "--help"),
        "importing numba",
        process_time(sys.executable, "-c", "import numba"),
    )
    with tempfile.TemporaryDirectory() as cache:
        yield Row(
            "Demo, a first start with its compilation, to the first alert", first_alert({"NUMBA_CACHE_DIR": cache})
        )
        yield Row("Demo, a second start, to the first alert", first_alert({"NUMBA_CACHE_DIR": cache}))
    with tempfile.TemporaryDirectory() as cache, broker() as deployment:
        yield from daemon_rows(deployment("small"), {"NUMBA_CACHE_DIR": cache})
