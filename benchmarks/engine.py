"""The engine alone, from ticks to records: its cost for a tick, a bar and a batch, and how that and memory scale."""

import time
import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from benchmarks.harness import BYTES, Row, best_time
from streamer.config import load_config
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.feeds.simulator import Market, simulate
from streamer.ticks import TIME

BARS = 200  # twice the warm-up
BATCH = 50_000


def market(symbols: int, ticks_a_bar: int, bars: int = BARS) -> pl.DataFrame:
    count = symbols * ticks_a_bar * bars
    moves = np.random.default_rng(0).normal(scale=1e-4, size=(ticks_a_bar * bars, symbols))
    return pl.DataFrame(
        {
            "time": pl.Series(17 * 10**17 + np.arange(count) * (10**10 // (symbols * ticks_a_bar))).cast(TIME),
            "symbol": pl.Series([f"S{number}" for number in range(symbols)])[np.arange(count) % symbols],
            "origin": np.arange(count),
            "price": 100 * np.exp(moves.cumsum(axis=0)).ravel(),
        }
    )


def run(ticks: pl.DataFrame, batch: int = BATCH, **tables: dict[str, object]) -> Engine:
    config = load_config(None, **tables)
    engine = Engine(config)
    for rows in ticks.iter_slices(batch):
        engine.process(route(rows, config))
    return engine


def seconds(ticks: pl.DataFrame, batch: int = BATCH, **tables: dict[str, object]) -> float:
    return best_time(partial(run, ticks, batch, **tables))


def running_seconds(*sizes: int) -> list[float]:
    """Engines of so many streams over 600 bars, after their first BARS. They take turns, to meet the same machine."""
    config, times, turn = load_config(), np.zeros(len(sizes)), 50
    engines = [run(market(size, 10)) for size in sizes]
    later = [market(size, 10, BARS + 600)[size * 10 * BARS :].iter_slices(size * 10 * turn) for size in sizes]
    for stretches in zip(*later, strict=True):
        for number, (engine, ticks) in enumerate(zip(engines, stretches, strict=True)):
            began = time.perf_counter()
            for rows in ticks.iter_slices(BATCH):
                engine.process(route(rows, config))
            times[number] += time.perf_counter() - began
    return times.tolist()


def memory(ticks: pl.DataFrame) -> int:
    """The bytes that an engine holds after the ticks."""
    tracemalloc.start()
    engine = run(ticks)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del engine
    return held


def rows() -> Iterator[Row]:
    few, many, dense = market(500, 10), market(5000, 10), market(500, 100)
    base, tenfold = seconds(few), seconds(dense)
    small, large = running_seconds(500, 5000)
    yield Row("Engine, 5,000 running streams", large, "500 streams, 11 times", 11 * small, mark=1)
    yield Row("Engine, 5,000 streams from nothing", seconds(many), "500 streams, 11 times", 11 * base, mark=1)
    yield Row("Engine, 10 times the ticks", tenfold, "a tenth of them, 11 times", 11 * base, mark=1)
    yield Row("Engine, a tick (500 streams, 100 ticks a bar, scoring included)", tenfold / len(dense))
    every_tick = market(500, 1, 1000)
    yield Row("Engine, a tick that closes a bar", seconds(every_tick) / len(every_tick))
    yield Row("Engine, a batch of 100 ticks that closes bars", seconds(market(10, 10), 100) / BARS)
    for members in 2, 10, 50:
        tables = {"baskets": {"all": [f"S{number}" for number in range(members)]}, "streams": {"each_symbol": False}}
        yield Row(f"Engine, a bar of a basket of {members}", seconds(market(members, 10, 2000), **tables) / 2000)
    chain = next(simulate(Market(symbols=0, basket=False), BARS))
    yield Row("Engine, a batch of 100 option ticks that closes a snapshot", seconds(chain, 100) / BARS)

    engine, config = run(many), load_config()
    snapshot = engine.snapshot()
    yield Row("Snapshot of 5,000 streams", best_time(engine.snapshot))
    yield Row("Restoring it", best_time(partial(Engine.restore, config, snapshot)))
    held = memory(few) / 500
    yield Row("Memory of a stream, of 5,000", memory(many) / 5000, "the limit", 400_000, 1, BYTES)
    yield Row(
        "Memory of a stream, after 10 times the ticks",
        memory(market(500, 10, 10 * BARS)) / 500,
        "before",
        held,
        0.99,
        BYTES,
    )
    days = market(50, 1, 10 * 8640)
    yield Row("A stream in a snapshot, after ten days", len(run(days).snapshot()) / 50, unit=BYTES)
