"""Which streams a tick belongs to. A stream is the unit of ownership: all of its ticks go to one engine."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Integers
from streamer.engine.columns import Index, constant, nanoseconds_of, take
from streamer.engine.settings import EngineSettings

_OPTION = -2


class _Copies(NamedTuple):
    """The streams for each kind of tick: each basket member's, then an option's, then any other symbol's."""

    members: Index
    counts: Integers
    ends: Integers  # of each kind's entries in the next two
    baskets: pl.Series  # null for the tick's own stream
    is_copy: pl.Series


def route(ticks: pl.DataFrame, config: EngineSettings) -> pl.DataFrame:
    """Add `stream`, and `joint` for a stream of several symbols. Other columns and the ticks' order are kept.

    A tick goes to its symbol's stream, and a copy to each basket that holds it. An option goes to its underlying.
    """
    stream, joint = ticks["symbol"], constant("joint", False, ticks.height)
    if has_options(ticks):
        joint = ticks["underlying"].is_not_null()
        stream = ticks["underlying"].zip_with(joint, stream)
    if not config.baskets and config.streams.each_symbol:
        return ticks.hstack([stream.alias("stream"), joint.alias("joint")])

    copies = _copies(tuple(config.baskets.items()), config.streams.each_symbol)
    kinds = np.where(joint.to_numpy(), _OPTION, copies.members.find(ticks["symbol"]))
    counts = copies.counts[kinds]
    rows = np.arange(ticks.height).repeat(counts)
    entries = (copies.ends[kinds] - counts.cumsum()).repeat(counts) + np.arange(len(rows))
    baskets, is_copy = copies.baskets[entries], copies.is_copy[entries]
    return take(ticks, rows).hstack(
        [baskets.zip_with(is_copy, stream[rows]).alias("stream"), (is_copy | joint[rows]).alias("joint")]
    )


def within_hours(ticks: pl.DataFrame, hours: Integers) -> pl.DataFrame:
    """`hours` are the nanoseconds at which the exchange closes and opens, in turn."""
    return take(ticks, np.flatnonzero(hours.searchsorted(nanoseconds_of(ticks["time"]), "right") % 2 == 0))


def has_options(ticks: pl.DataFrame) -> bool:
    return "underlying" in ticks.columns and ticks["underlying"].null_count() < ticks.height


@lru_cache(maxsize=8)
def _copies(baskets: tuple[tuple[str, tuple[str, ...]], ...], each_symbol: bool) -> _Copies:
    own: list[str | None] = [None] * each_symbol
    by_member: dict[str, list[str | None]] = {}
    for name, members in baskets:
        for symbol in members:
            by_member.setdefault(symbol, own.copy()).append(name)
    lists: list[list[str | None]] = [*by_member.values(), [None], own]
    counts = np.array([len(names) for names in lists])
    names = pl.Series([name for names in lists for name in names], dtype=pl.String)
    index = Index({symbol: kind for kind, symbol in enumerate(by_member)})
    return _Copies(index, counts, counts.cumsum(), names, names.is_not_null())
