"""The daemon through a real broker: its rate, its latency, a second start and a recovery, each beside its peer."""

import asyncio
import contextlib
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import venv
from datetime import datetime
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from benchmarks.harness import Row, best_time
from deploy.broker import HOME, Broker, free_port
from streamer.feeds.simulator import Market, simulate
from streamer.kafka import browsing, clients, topics
from streamer.kafka.publisher import as_mail
from streamer.kafka.settings import KafkaSettings
from streamer.kafka.writer import deliver, pack

MARKET = Market(symbols=500, basket=False, chain=False, ticks_per_bar=100)
BAR_TICKS = MARKET.symbols * MARKET.ticks_per_bar
WARM_BARS, TIMED_BARS, QUIX_BARS, SETTLING_BARS, LIVE_BARS = 110, 60, 10, 10, 200
SLICE = 2_000  # ticks that are sent at once when the feed is live
PARTITIONS = 3
SCORE = msgspec.json.Decoder(msgspec.defstruct("Score", [("time", datetime)]))
PEERS = Path(__file__).with_name("daemon_peers.py")
DEPENDENCIES = (
    "import aiohttp, aiokafka, msgspec, numba, polars, prometheus_client, pydantic, river.linear_model, typer"
)


def trades(first, count):
    """Bar by bar. The simulator's quotes become trades, so that every peer can read every tick."""
    for bar in islice(simulate(MARKET, 1), first, first + count):
        yield bar.select("time", "symbol", price=pl.coalesce("price", "bid"), size=pl.col("size").fill_null(1))


async def packed(producer, settings, ticks):
    return await pack(producer, [as_mail(settings.input[0], ticks)])


async def fill(settings, bars):
    async with clients.admin(settings) as admin, clients.producer(settings) as producer:
        await topics.create_missing(admin, {settings.input[0]: {}, settings.output("scores"): {}}, PARTITIONS)
        for ticks in bars:
            await deliver(producer, await packed(producer, settings, ticks))


async def committed(settings, ticks):
    """When the group's offsets were first seen to cover so many ticks, and how many they covered."""
    async with clients.admin(settings) as admin:
        while True:
            with contextlib.suppress(clients.BROKER_ERRORS):
                offsets = await admin.list_consumer_group_offsets(settings.group)
                if (done := sum(at.offset for (topic, _), at in offsets.items() if topic in settings.input)) >= ticks:
                    return time.perf_counter(), done
            await asyncio.sleep(0.05)


async def p99_latency(settings, first_bar, rate):
    """From the sending of the tick that closes a bar to the reading of its score."""
    async with clients.producer(settings) as producer:
        # Packed beforehand, so that the feed takes little of the machine that it shares with what is measured.
        slices, closers = [], {}
        for number, bar in enumerate(trades(first_bar, SETTLING_BARS + LIVE_BARS)):
            opening = bar.with_row_index("at").unique("symbol", keep="first")
            for at, symbol, end in opening.select("at", "symbol", pl.col("time").dt.truncate(MARKET.bar)).rows():
                if number >= SETTLING_BARS:
                    closers[symbol.encode(), end] = len(slices) + at // SLICE
            slices += [await packed(producer, settings, ticks) for ticks in bar.iter_slices(SLICE)]
        gc.freeze()
        sent, latencies = [], []

        async def send():
            began = time.perf_counter()
            async with asyncio.TaskGroup() as deliveries:
                for number, batches in enumerate(slices):
                    await asyncio.sleep(began + number * SLICE / rate - time.perf_counter())
                    sent.append(time.perf_counter())
                    deliveries.create_task(deliver(producer, batches))

        async with contextlib.aclosing(browsing.follow(settings, settings.output("scores"), 0)) as scores:
            await anext(scores)
            sending = asyncio.create_task(send())
            while len(latencies) < len(closers):
                records, arrived = await anext(scores), time.perf_counter()
                bars = ((record.key, SCORE.decode(record.value).time) for record in records)
                latencies += [arrived - sent[closers[bar]] for bar in bars if bar in closers]
            await sending
    return float(np.percentile(latencies, 99))


async def first_score(settings, start):
    async with contextlib.aclosing(browsing.follow(settings, settings.output("scores"), 0)) as scores:
        await anext(scores)
        began = time.perf_counter()
        with start():
            while not await anext(scores):
                pass
            return time.perf_counter() - began


@contextlib.contextmanager
def running(*command, stop=signal.SIGTERM, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


def daemon(settings, **options):
    environment = {
        "REGIMED_HTTP__LISTEN": "127.0.0.1:0",
        "REGIMED_KAFKA__BOOTSTRAP_SERVERS": settings.bootstrap_servers,
        "REGIMED_KAFKA__GROUP": settings.group,
        "REGIMED_KAFKA__INPUT": json.dumps(settings.input),
        "REGIMED_KAFKA__OUTPUT_PREFIX": settings.output_prefix,
        "REGIMED_KAFKA__SNAPSHOT_EVERY": "10s",
    }
    return running(
        sys.executable,
        "-m",
        "streamer",
        "run",
        env=os.environ | environment,
        **{"stderr": subprocess.DEVNULL} | options,
    )


def peer_seconds(name, settings, ticks, python=sys.executable):
    """For a million ticks."""
    printed = subprocess.check_output([python, PEERS, name, settings.bootstrap_servers, settings.group, str(ticks)])
    return 1e6 * float(printed) / ticks


def quix_python():
    """Quix Streams pins libraries that we need newer, so it gets an environment of its own."""
    python = HOME / "quix" / "bin" / "python"
    if not python.exists():
        venv.create(HOME / "quix", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "quixstreams==3.28.1"], check=True)
    return python


def measure(address):
    ours, relayed, small = (
        KafkaSettings(bootstrap_servers=address, group=name, input=(f"{name}.ticks",), output_prefix=name)
        for name in ("ours", "relayed", "small")
    )
    backlog = WARM_BARS + TIMED_BARS
    asyncio.run(fill(ours, trades(0, backlog)))
    with daemon(ours, stop=signal.SIGKILL):
        began, before = asyncio.run(committed(ours, WARM_BARS * BAR_TICKS))
        ended, after = asyncio.run(committed(ours, backlog * BAR_TICKS))
        seconds = 1e6 * (ended - began) / (after - before)
        latency = asyncio.run(p99_latency(ours, backlog, rate := 0.5e6 / seconds))
    with daemon(ours, stderr=subprocess.PIPE) as restarted:
        starts = (line for line in map(json.loads, restarted.stderr) if line["event"] == "running")
        recovery = max(line["seconds"] for line in islice(starts, PARTITIONS))

    job = "Daemon, a million ticks of 500 symbols, exactly once"
    yield Row(job, seconds, "aiokafka, only decoding", peer_seconds("decode", ours, TIMED_BARS * BAR_TICKS), 0.5)
    yield Row(
        job,
        seconds,
        "Quix Streams, only OHLC bars",
        peer_seconds("quix", ours, QUIX_BARS * BAR_TICKS, quix_python()),
        5,
    )

    asyncio.run(fill(relayed, trades(0, 1)))
    with running(sys.executable, PEERS, "relay", address, relayed.group, "0"):
        relay = asyncio.run(p99_latency(relayed, 1, rate))
    yield Row("Daemon, p99 from closing tick to score, at half load", latency, "a bare transactional relay", relay, 0.5)
    yield Row("Daemon, recovery of 500 streams after kill -9", recovery)

    few = [bar.filter(pl.col("symbol") == "ALPHA") for bar in trades(0, WARM_BARS + 2)]
    asyncio.run(fill(small, few[:-2]))
    with daemon(small):
        asyncio.run(committed(small, WARM_BARS * MARKET.ticks_per_bar))
    asyncio.run(fill(small, few[-2:]))
    start = asyncio.run(first_score(small, lambda: daemon(small)))
    imports = best_time(lambda: subprocess.run([sys.executable, "-c", DEPENDENCIES], check=True))
    yield Row("Daemon, a second start, to the first score", start, "importing the dependencies", imports, 0.5)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder), {"PLAINTEXT": free_port()})
        try:
            broker.start()
            yield from measure(broker.address)
        finally:
            broker.stop(signal.SIGKILL)
