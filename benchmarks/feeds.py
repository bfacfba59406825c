"""Decoding messages and reading files, each beside the least that a program could do with the same bytes."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
import polars as pl

from benchmarks.harness import Row, best_time
from streamer.feeds.decoder import Decoder, decode_lines
from streamer.feeds.encoding import encode
from streamer.feeds.files.reader import read_files
from streamer.feeds.settings import MessageSettings
from streamer.feeds.simulator import Market, simulate


class Trade(msgspec.Struct, gc=False):
    time: int | str
    symbol: str
    price: float
    size: float


def trades(count: int) -> pl.DataFrame:
    market = Market(symbols=600, basket=False, chain=False, ticks_per_bar=97)
    ticks = next(simulate(market, count // 48_000 + 1)).drop_nulls("price")
    return ticks.select("time", "symbol", "price", "size").head(count)


def rows() -> Iterator[Row]:
    ticks, bare = trades(20_000), msgspec.json.Decoder(Trade)
    in_milliseconds = encode(ticks.with_columns(pl.col("time").dt.epoch("ms")))
    for kind, messages, bad in [
        ("ISO times", encode(ticks), []),
        ("epoch times", in_milliseconds, []),
        ("epoch times and one bad message", in_milliseconds, [b"{"]),
    ]:
        ours = best_time(partial(decode_lines, Decoder(MessageSettings()), bad + messages))
        peer = best_time(lambda messages=messages: [bare.decode(message) for message in messages])
        yield Row(f"20,000 messages to columns, {kind}", ours, "msgspec to objects, times unparsed", peer)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trades.csv")
        trades(2_000_000).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S%.6fZ")
        ours = best_time(lambda: sum(batch.height for batch in read_files([path])))
        peer = best_time(partial(pl.read_csv, path, try_parse_dates=True))
        yield Row("A CSV of 2 million trades to ticks in time order", ours, "polars read_csv", peer)
