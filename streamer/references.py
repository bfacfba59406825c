"""What the configuration only names, and the engine cannot fetch for itself: beliefs' files and trading hours."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

import numpy as np
import polars as pl

from detectors.arrays import Integers
from streamer.config import Config
from streamer.engine.prices import Beliefs, Prices
from streamer.engine.routing import route, within_hours
from streamer.engine.sampling import events
from streamer.engine.sampling.returns import GAP
from streamer.engine.settings import DAY, SECOND, Bar, EngineSettings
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
    return {"beliefs": beliefs, "hours": trading_hours(config)}


def returns_of(
    config: EngineSettings, batches: Iterable[pl.DataFrame], rejected: Counter[str] | None = None
) -> pl.DataFrame:
    """The engine's bars, from routed ticks: `stream`, `time` and `returns`, a list by member that is NaN over a gap.

    Ticks that the engine sets aside are counted in `rejected`, by what is wrong with them.
    """
    if (hours := trading_hours(config)) is not None:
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


def trading_hours(config: EngineSettings) -> Integers | None:
    """For `within_hours`. Outside the calendar's years the exchange counts as open."""
    if not (calendar := config.market.calendar):
        return None
    try:
        import exchange_calendars
    except ImportError:
        raise RefusedError("market.calendar needs an extra: pip install 'regimed[calendars]'") from None
    if calendar not in exchange_calendars.get_calendar_names():
        raise RefusedError(f'setting market.calendar: {calendar!r} is not an exchange code such as "XNYS" or "XLON"')
    kind = type(exchange_calendars.get_calendar(calendar))
    first, last = (np.datetime64(day) for day in CALENDAR_YEARS)
    start, end = max(kind.bound_min() or first, first), min(kind.bound_max() or last, last)
    exchange = exchange_calendars.get_calendar(calendar, start=start, end=end)
    edges = np.column_stack([exchange.schedule[name].to_numpy("datetime64[ns]") for name in _EDGES]).ravel()
    edges = edges[~np.isnat(edges)].view(np.int64)
    if config.detector.bar.by != "time" or config.detector.bar.size < DAY:
        return np.asarray(edges[1:-1])

    # Daily data is stamped at the close or at midnight, so those instants of a trading day count as open too.
    midnight = exchange.sessions.tz_localize(exchange.tz, ambiguous=True, nonexistent="shift_forward")
    stamps = [times.to_numpy("datetime64[ns]") for times in (exchange.closes, exchange.sessions, midnight)]
    instants = np.unique(stamps).view(np.int64)
    instants = instants[edges.searchsorted(instants, "right") % 2 == 0]
    return np.sort(np.concatenate([edges, instants, instants + 1]))[1:-1]


def _belief(name: str, path: Path, config: Config) -> pl.DataFrame:
    """Returns at the configured bar, a column for each symbol."""
    try:
        reading = read_files([path], FileOptions(), config.messages)
    except RefusedError as error:
        raise RefusedError(f"setting beliefs.{name}: {error}") from None
    alone = EngineSettings(detector=config.detector, market=config.market)
    bars = returns_of(alone, (route(ticks, alone) for ticks in reading))
    bars = bars.with_columns(pl.col("returns").list.first().fill_nan(None)).drop_nulls()
    if bars.height < FEWEST_BELIEF_BARS:
        raise RefusedError(
            f"setting beliefs.{name}: {path} gives {bars.height} returns at this detector.bar, "
            f"and a belief needs {FEWEST_BELIEF_BARS}"
        )
    _refuse_coarser_bars(name, path, bars, config.detector.bar)
    table = bars.with_columns(repeat=pl.int_range(pl.len()).over("stream", "time")).sort("time", maintain_order=True)
    table = table.select("stream", "returns", **{"": pl.struct("time", "repeat").rank("dense")})
    return table.pivot("stream", index="", values="returns").drop("")


def _refuse_coarser_bars(name: str, path: Path, bars: pl.DataFrame, bar: Bar) -> None:
    """Beside daily returns, those of 10 seconds would always resemble the calmest period."""
    step = bars.select(pl.col("time").to_physical().diff().over("stream").median()).item() or 0
    if bar.by == "time" and step > GAP * bar.size:
        units = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
        unit = next(unit for unit, seconds in units.items() if step >= seconds * SECOND)
        usual = f"{round(step / SECOND / units[unit])}{unit}"
        raise RefusedError(
            f"setting beliefs.{name}: {path} has a price about every {usual}, so its returns cannot be compared with "
            f'those of shorter bars. Bring finer prices, or set detector.bar = "{usual}"'
        )
