"""The first stage: a frame's rows become ticks, each with one price or with the reason why it has none."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detectors.arrays import Flags, Floats, Integers, Record, Records
from detectors.compiled import compiled, hot
from streamer.engine.columns import nanoseconds_of
from streamer.engine.sampling.events import (
    BAD_SIZE,
    EARLIEST,
    GOOD,
    LATEST,
    NO_ORIGIN,
    NO_PRICE,
    NOT_POSITIVE,
    OUT_OF_RANGE,
    TICK,
)

LARGEST, SMALLEST = 1e30, 1e-30  # far enough inside floating point that squares and sums stay finite

_NUMBERS = ("price", "size", "bid", "ask", "bid_size", "ask_size")


def read_values(frame: pl.DataFrame, signed: Flags) -> Records:
    """`signed` says which rows may be zero or negative. The ticks have no lane yet."""
    present = set(frame.columns)
    unknown = _frozen(np.full(frame.height, np.nan))
    numbers = [_frozen(frame[name].to_numpy(), np.float64) if name in present else unknown for name in _NUMBERS]
    origins = frame["origin"]
    origins = origins.fill_null(NO_ORIGIN) if origins.has_nulls() else origins
    times = _frozen(nanoseconds_of(frame["time"]))
    ticks = np.empty(frame.height, TICK)
    _read(ticks, _frozen(origins.to_numpy(), np.int64), times, signed, *numbers)
    return ticks


def _frozen(array: NDArray[Any], dtype: type | None = None) -> NDArray[Any]:
    """polars lends some columns read-only, and numba would compile once for each mixture."""
    view: NDArray[Any] = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@compiled
def _read(
    ticks: Records,
    origins: Integers,
    times: Integers,
    signed: Flags,
    prices: Floats,
    sizes: Floats,
    bids: Floats,
    asks: Floats,
    bid_sizes: Floats,
    ask_sizes: Floats,
) -> None:
    for row in range(len(ticks)):
        tick = ticks[row]
        tick.order, tick.origin, tick.time, tick.size = row, origins[row], times[row], abs(sizes[row])
        _set_price(tick, prices[row], bids[row], asks[row], signed[row])
        depth = bid_sizes[row] + ask_sizes[row]
        has_depth = bid_sizes[row] >= 0 and ask_sizes[row] >= 0 and 0 < depth < LARGEST
        tick.imbalance = (bid_sizes[row] - ask_sizes[row]) / depth if has_depth else np.nan
        tick.kind = _verdict(tick, signed[row])


@hot
def _set_price(tick: Record, price: float, bid: float, ask: float, signed: bool) -> None:
    """A trade's price, or else the middle of the quote, even a crossed one. Feeds write an empty side as 0."""
    has_bid = not math.isnan(bid) and (signed or bid != 0)
    has_ask = not math.isnan(ask) and (signed or ask != 0)
    is_sound = has_bid and has_ask and max(abs(bid), abs(ask)) < LARGEST and (signed or min(bid, ask) > 0)
    tick.side, tick.spread = 0, max(ask - bid, 0.0) if is_sound else np.nan
    if not math.isnan(price):
        tick.price = price
    elif has_bid and has_ask:
        tick.price = (bid + ask) / 2 if signed or min(bid, ask) > 0 else min(bid, ask)
    elif has_bid:
        tick.price, tick.side = bid, -1
    else:
        tick.price, tick.side = ask if has_ask else np.nan, 1


@hot
def _verdict(tick: Record, signed: bool) -> int:
    if not abs(tick.price) < LARGEST:
        return NO_PRICE
    if tick.price < SMALLEST and not signed:
        return NOT_POSITIVE
    if tick.size >= LARGEST:
        return BAD_SIZE
    return GOOD if EARLIEST <= tick.time < LATEST else OUT_OF_RANGE
