"""What the configuration only names, and the engine cannot fetch for itself: beliefs' files and trading hours."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

import numpy as np
import polars as pl

from detectors.compiled import Integers
from streamer.config import Config
from streamer.engine import events
from streamer.engine.prices import Beliefs, Prices
from streamer.engine.routing import route, within_hours
from streamer.engine.settings import EngineSettings
from streamer.errors import RefusedError
from streamer.feeds.files.reader import read_files
from streamer.feeds.settings import FileOptions
from streamer.ticks import TIME

FEWEST_BELIEF_BARS = 32
CALENDAR_YEARS = "1990-01-01", "2050-12-31"
_EDGES = "open", "break_start", "break_end", "close"


class References(TypedDict):
    """Keyword arguments for `Engine` and `Engine.restore`."""

    beliefs: Beliefs
    hours: Integers | None


def load_references(config: Config) -> References:
    beliefs = {name: _belief(name, path, config) for name, path in config.beliefs.items()}
    return {"beliefs": beliefs, "hours": trading_hours(config.market.calendar) if config.market.calendar else None}


def returns_of(
    config: EngineSettings, batches: Iterable[pl.DataFrame], rejected: Counter[str] | None = None
) -> pl.DataFrame:
    """The engine's bars, from routed ticks: `stream`, `time` and `returns`, a list by member that is NaN over a gap.

    Ticks that the engine sets aside are counted in `rejected`, by what is wrong with them.
    """
    if config.market.calendar:
        hours = trading_hours(config.market.calendar)
        batches = (within_hours(ticks, hours) for ticks in batches)
    prices = Prices(config, {})
    steps = [step for routed in batches for step in prices.process(routed)]
    steps += prices.command(prices.streams(), events.FINISH)
    if rejected is not None:
        rejected.update(detail for step in steps for detail in step.output.rejects["detail"])
    frames = [
        step.output.scores.select("stream", "time", returns=pl.Series(step.bars.returns).arr.to_list())
        for step in steps
        if step.bars
    ]
    return pl.concat(frames) if frames else pl.DataFrame(schema={"stream": str, "time": TIME, "returns": list[float]})


def trading_hours(calendar: str) -> Integers:
    """For `within_hours`. Outside the calendar's years the exchange counts as open."""
    try:
        import exchange_calendars
    except ImportError:
        raise RefusedError("market.calendar needs an extra: pip install 'regimed[calendars]'") from None
    if calendar not in exchange_calendars.get_calendar_names():
        raise RefusedError(f'setting market.calendar: {calendar!r} is not an exchange code such as "XNYS" or "XLON"')
    kind = type(exchange_calendars.get_calendar(calendar))
    first, last = (np.datetime64(day) for day in CALENDAR_YEARS)
    start, end = max(kind.bound_min() or first, first), min(kind.bound_max() or last, last)
    schedule = exchange_calendars.get_calendar(calendar, start=start, end=end).schedule
    edges = np.column_stack([schedule[name].to_numpy("datetime64[ns]") for name in _EDGES]).ravel()
    return np.asarray(edges[~np.isnat(edges)].view(np.int64)[1:-1])


def _belief(name: str, path: Path, config: Config) -> pl.DataFrame:
    """Returns at the configured bar, a column for each symbol."""
    try:
        reading = read_files([path], FileOptions(), config.messages)
    except RefusedError as error:
        raise RefusedError(f"setting beliefs.{name}: {error}") from None
    alone = EngineSettings(detector=config.detector, market=config.market)
    bars = returns_of(alone, (route(ticks, alone) for ticks, _, _ in reading))
    bars = bars.with_columns(pl.col("returns").list.first().fill_nan(None)).drop_nulls()
    if bars.height < FEWEST_BELIEF_BARS:
        raise RefusedError(
            f"setting beliefs.{name}: {path} gives {bars.height} returns at this detector.bar, "
            f"and a belief needs {FEWEST_BELIEF_BARS}"
        )
    table = bars.with_columns(repeat=pl.int_range(pl.len()).over("stream", "time")).sort("time", maintain_order=True)
    table = table.select("stream", "returns", **{"": pl.struct("time", "repeat").rank("dense")})
    return table.pivot("stream", index="", values="returns").drop("")
