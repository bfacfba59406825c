"""Ticks for the engine's tests, and short ways to run it."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from streamer.config import load_config
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.records import Output
from streamer.references import load_references
from streamer.ticks import TIME

START = datetime(2024, 1, 8, 14, tzinfo=UTC).timestamp()
DAY = 86_400


def ticks(seconds, prices=None, symbol="A", start=START, **columns):
    """Times are seconds after `start`."""
    times = np.round((np.asarray(seconds, float) + start) * 1000).astype(np.int64) * 10**6
    numbers = columns if prices is None else {"price": prices, **columns}
    return pl.DataFrame({"time": pl.Series(times).cast(TIME)}).with_columns(
        symbol=pl.lit(symbol),
        origin=pl.int_range(pl.len()),
        **{name: pl.Series(values, dtype=pl.Float64, strict=False) for name, values in numbers.items()},
    )


def walk(count, seed=0, volatility=1e-4):
    return 100 * np.exp(np.cumsum(np.random.default_rng(seed).normal(size=count) * volatility))


def steady(bars, seed=0, symbol="A", volatility=1e-4):
    """Two trades in each 10-second bar."""
    return ticks(np.arange(2 * bars) * 5, walk(2 * bars, seed, volatility), symbol, size=np.ones(2 * bars))


def stormy(bars, seed=0, symbol="A"):
    """Four times as volatile in its last third."""
    return steady(bars, seed, symbol, np.where(np.arange(2 * bars) < bars * 4 // 3, 1e-4, 4e-4))


def merged(*frames):
    return pl.concat(frames, how="diagonal").sort("time", maintain_order=True)


def inserted(frame, row, extra):
    return pl.concat([frame[:row], extra, frame[row:]], how="diagonal")


class Desk:
    """An engine with its settings."""

    def __init__(self, snapshot=None, **tables):
        self.config = load_config(**tables)
        references = load_references(self.config)
        self.engine = (
            Engine.restore(self.config, snapshot, **references) if snapshot else Engine(self.config, **references)
        )

    def send(self, *batches):
        return Output.concat([self.engine.process(route(batch, self.config)) for batch in batches])

    def replay(self, *batches):
        return Output.concat([self.send(*batches), self.engine.finish()])


def replay(*batches, **tables):
    return Desk(**tables).replay(*batches)


def seconds(times, start=START):
    return (times.dt.epoch("ms") / 1000 - start).round(3).to_list()


def assert_same(left, right, kinds=("scores", "alerts", "surfaces", "forecasts", "rejects")):
    for kind in kinds:
        assert_frame_equal(getattr(left, kind), getattr(right, kind), check_exact=True)
