"""The daemon through a real broker: its rate, its latency and a recovery, each beside its peer."""

import asyncio
import contextlib
import gc
import json
import signal
import subprocess
import sys
import time
import venv
from datetime import datetime
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from benchmarks.harness import Row
from benchmarks.rig import PARTITIONS, broker, daemon, fill, running, seconds_a_million
from deploy.broker import HOME
from streamer.feeds.simulator import Market, simulate
from streamer.kafka import browsing, clients
from streamer.kafka.publisher import as_mail
from streamer.kafka.writer import deliver, pack

MARKET = Market(symbols=500, basket=False, chain=False, ticks_per_bar=100)
BAR_TICKS = MARKET.symbols * MARKET.ticks_per_bar
WARM_BARS, TIMED_BARS, QUIX_BARS, SETTLING_BARS, LIVE_BARS = 110, 60, 10, 10, 200
SLICE = 2_000  # ticks that are sent at once when the feed is live
SCORE = msgspec.json.Decoder(msgspec.defstruct("Score", [("time", datetime)]))
PEERS = Path(__file__).with_name("daemon_peers.py")


def trades(first, count):
    """Bar by bar. The simulator's quotes become trades, so that every peer can read every tick."""
    for bar in islice(simulate(MARKET, 1), first, first + count):
        yield bar.select("time", "symbol", price=pl.coalesce("price", "bid"), size=pl.col("size").fill_null(1))


async def latencies_of(settings, first_bar, rate):
    """From the sending of the tick that closes a bar to the reading of its score."""
    async with clients.producer(settings) as producer:
        # Packed beforehand, so that the feed takes little of the machine that it shares with what is measured.
        slices, closers = [], {}
        for number, bar in enumerate(trades(first_bar, SETTLING_BARS + LIVE_BARS)):
            opening = bar.with_row_index("at").unique("symbol", keep="first")
            for at, symbol, end in opening.select("at", "symbol", pl.col("time").dt.truncate(MARKET.bar)).rows():
                if number >= SETTLING_BARS:
                    closers[symbol.encode(), end] = len(slices) + at // SLICE
            slices += [await pack(producer, [as_mail(settings.input[0], ticks)]) for ticks in bar.iter_slices(SLICE)]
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
    return latencies


def peer_seconds(name, settings, ticks, python=sys.executable):
    """For a million ticks."""
    command = [python, PEERS, name, settings.bootstrap_servers, settings.group, str(ticks)]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return 1e6 * float(printed) / ticks


def quix_python():
    """Quix Streams pins libraries that we need newer, so it gets an environment of its own."""
    python = HOME / "quix" / "bin" / "python"
    if not python.exists():
        venv.create(HOME / "quix", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "quixstreams==3.28.1"], check=True)
    return python


def measure(ours, relayed):
    backlog = WARM_BARS + TIMED_BARS
    asyncio.run(fill(ours, trades(0, backlog)))
    with daemon(ours, stop=signal.SIGKILL):
        seconds = seconds_a_million(ours, WARM_BARS * BAR_TICKS, backlog * BAR_TICKS)
        latencies = asyncio.run(latencies_of(ours, backlog, rate := 0.5e6 / seconds))
    with daemon(ours, stderr=subprocess.PIPE) as restarted:
        starts = (line for line in map(json.loads, restarted.stderr) if line["event"] == "running")
        recovery = max(line["seconds"] for line in islice(starts, PARTITIONS))

    asyncio.run(fill(relayed, trades(0, 1)))
    with running(sys.executable, PEERS, "relay", relayed.bootstrap_servers, relayed.group, "0"):
        relay = asyncio.run(latencies_of(relayed, 1, rate))
    for percentile, mark in (50, None), (99, 0.5):
        job = f"Daemon, p{percentile} from closing tick to score, at half load with snapshots"
        own, peer = (np.percentile(each, percentile) for each in (latencies, relay))
        yield Row(job, own, "a bare transactional relay", peer, mark)
    yield Row("Daemon, recovery of 500 streams after kill -9", recovery)

    job = "Daemon, a million ticks of 500 symbols, exactly once"
    yield Row(job, seconds, "aiokafka, only decoding", peer_seconds("decode", ours, TIMED_BARS * BAR_TICKS), 0.5)
    quix = peer_seconds("quix", ours, QUIX_BARS * BAR_TICKS, quix_python())
    yield Row(job, seconds, "Quix Streams, only OHLC bars", quix, 5)


def rows():
    with broker() as deployment:
        yield from measure(deployment("ours"), deployment("relayed"))
