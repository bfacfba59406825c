"""An endless, seeded market whose changes follow a script: for the demo, `feed --simulate`, tests and benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
import polars as pl

from detectors.arrays import Floats, Integers
from streamer.feeds.script import BASKET, CHAIN, CYCLE, EPISODES, MEMBERS, NAMES, Scripted, setting
from streamer.ticks import TICKS, TIME

_VOLATILITY = 5e-4  # of a calm bar's log return
_SPREAD = 2e-4
_QUOTED = ("DELTA", *MEMBERS)  # the others send trades
_CONTRACTS = 100
_BATCH_TICKS = 50_000


@dataclass(frozen=True)
class Market:
    """What to simulate. Symbols past the sixth repeat the parts of the first six, with noise of their own."""

    symbols: int = len(NAMES)
    basket: bool = True  # adds three quoted symbols that move together
    chain: bool = True  # adds 100 option ticks a bar
    scripted: bool = True  # without the script, nothing ever changes
    seed: int = 0
    ticks_per_bar: int = 5
    bar: timedelta = timedelta(seconds=10)
    start: datetime = datetime(2024, 1, 1, tzinfo=UTC)  # bars line up with the engine's if this is a multiple of `bar`

    @property
    def baskets(self) -> dict[str, tuple[str, ...]]:
        """The `[baskets]` setting that watches the basket."""
        return {BASKET: MEMBERS} if self.basket else {}

    @property
    def parts(self) -> dict[str, str]:
        """Each symbol, and the one whose part in the script it plays."""
        parts = {}
        for number in range(self.symbols):
            repeat, index = divmod(number, len(NAMES))
            parts[f"{NAMES[index]}{repeat or ''}"] = NAMES[index]
        return parts | {member: member for member in MEMBERS if self.basket}

    def script(self, bars: range) -> list[Scripted]:
        """The changes whose first bar is in `bars`, in order, for the first six symbols, the basket and the chain."""
        present = {*NAMES[: self.symbols], *self.baskets, *[CHAIN] * self.chain}
        changes = [
            Scripted(bar, self.start + (bar + 1) * self.bar, episode.stream, episode.cause, story)
            for cycle in range(bars.start // CYCLE, bars.stop // CYCLE + 1)
            for episode in EPISODES
            for offset, story in ((episode.start, episode.story), (episode.end, episode.ending))
            if self.scripted and episode.stream in present and (bar := cycle * CYCLE + offset) in bars
        ]
        return sorted(changes)


def simulate(market: Market, bars_per_batch: int | None = None) -> Iterator[pl.DataFrame]:
    """Ticks in time order, without end. They are the same for any `bars_per_batch` (default: some 50,000 ticks)."""
    ticks_per_bar = len(market.parts) * market.ticks_per_bar + _CONTRACTS * market.chain
    size = bars_per_batch or max(1, _BATCH_TICKS // ticks_per_bar)
    sources = ([_Prices(market)] if market.parts else []) + ([_Chain(market)] if market.chain else [])
    for first in count(0, size):
        bars = np.arange(first, first + size)
        ticks = pl.concat([source.ticks(bars) for source in sources], how="diagonal")
        ticks = ticks.sort("time", maintain_order=True) if len(sources) > 1 else ticks
        ticks = ticks.with_columns(origin=pl.int_range(pl.len()) + first * ticks_per_bar)
        yield ticks.select(name for name in TICKS if name in ticks.columns)


def _times(market: Market, bars: Integers, per_bar: int) -> pl.Series:
    """Evenly spaced within each bar, and never on its edge."""
    start, length = pl.Series([market.start]).dt.epoch("ns")[0], market.bar // timedelta(microseconds=1) * 1000
    offsets = (2 * np.arange(per_bar) + 1) * (length // per_bar // 2)
    return pl.Series((start + bars[:, None] * length + offsets).ravel()).cast(TIME)


class _Prices:
    """Trades and quotes on random walks. Arrays are (bars, ticks in a bar, symbols)."""

    def __init__(self, market: Market) -> None:
        self.market = market
        self.symbols = pl.Series(list(market.parts))
        self.parts, self.part_of = np.unique(list(market.parts.values()), return_inverse=True)
        self.quoted = np.isin(self.parts, _QUOTED)[self.part_of]
        self.random = np.random.default_rng([market.seed, 0])
        self.log_prices = np.log(self.random.uniform(20, 200, (1, len(self.symbols))))
        self.last_shocks = np.zeros((1, market.ticks_per_bar, len(self.symbols)))

    def ticks(self, bars: Integers) -> pl.DataFrame:
        per_bar, symbols = self.market.ticks_per_bar, len(self.symbols)
        draws = self.random.standard_normal((len(bars), 4, per_bar, symbols))  # bar by bar, whatever the batch
        shocks, spreads, sizes, other_sizes = draws.swapaxes(0, 1)
        walk = np.cumsum(np.vstack([self.log_prices, self._steps(bars, shocks).reshape(-1, symbols)]), axis=0)
        self.log_prices = walk[-1:]
        middle = np.exp(walk[1:]).reshape(shocks.shape)
        half_spread = middle * _SPREAD / 2 * self._setting("spread", bars) * np.exp(0.2 * spreads)
        sizes, other_sizes = np.ceil(100 * np.exp(0.5 * sizes)), np.ceil(100 * np.exp(0.5 * other_sizes))
        trades = {"price": middle, "size": sizes}
        quotes = {"bid": middle - half_spread, "ask": middle + half_spread, "bid_size": sizes, "ask_size": other_sizes}
        columns = {
            name: pl.Series(np.where(sent, values.round(6), np.nan).ravel(), nan_to_null=True)
            for sent, fields in ((~self.quoted, trades), (self.quoted, quotes))
            for name, values in fields.items()
        }
        instants, which = np.divmod(np.arange(middle.size), symbols)
        return pl.DataFrame(
            {"time": _times(self.market, bars, per_bar).gather(instants), "symbol": self.symbols.gather(which)}
            | columns
        )

    def _steps(self, bars: Integers, shocks: Floats) -> Floats:
        """Log returns from tick to tick. Every mixture keeps the variance, so that a change has one cause."""
        before = np.concatenate([self.last_shocks, shocks[:-1]])
        self.last_shocks = shocks[-1:]
        steps = _mix(before, shocks, self._setting("echo", bars))
        if self.market.basket:
            leader = slice(-len(MEMBERS), 1 - len(MEMBERS))
            lagging = self._setting("lag", bars) > 0
            steps = _mix(np.where(lagging, before[..., leader], shocks[..., leader]), steps, self._setting("tie", bars))
        per_bar = self.market.ticks_per_bar
        noise = self._setting("volatility", bars) * steps / np.sqrt(per_bar)
        return np.asarray(_VOLATILITY * (noise + self._setting("drift", bars) / per_bar))

    def _setting(self, name: str, bars: Integers) -> Floats:
        by_part = np.stack([setting(part, name, bars * self.market.scripted) for part in self.parts], axis=1)
        return by_part[:, None, self.part_of]


def _mix(shared: Floats, own: Floats, correlation: Floats) -> Floats:
    return correlation * shared + np.sqrt(1 - correlation**2) * own


class _Chain:
    """
    A snapshot a bar of 100 calls at random deltas, with y = β(δ) z + α(δ) + noise and IV = 0.2 + 0.05 y.

    z is the last snapshot's y smoothed over delta, and β has a bump, which the script moves.
    """

    def __init__(self, market: Market) -> None:
        self.market = market
        self.random = np.random.default_rng([market.seed, 1])
        self.delta, self.y = np.linspace(0, 1, _CONTRACTS), np.zeros(_CONTRACTS)
        self.symbols = pl.Series([f"{CHAIN}-C{number:02}" for number in range(_CONTRACTS)])

    def ticks(self, bars: Integers) -> pl.DataFrame:
        snapshots = [self._snapshot(bump) for bump in setting(CHAIN, "bump", bars * self.market.scripted)]
        delta, y = np.concatenate(snapshots, axis=1)
        instants, which = np.divmod(np.arange(len(y)), _CONTRACTS)
        columns = {"time": _times(self.market, bars, 1).gather(instants), "symbol": self.symbols.gather(which)}
        return pl.DataFrame(columns | {"delta": delta, "iv": 0.2 + 0.05 * y}).with_columns(
            underlying=pl.lit(CHAIN),
            expiry=pl.col("time")
            .dt.truncate("1d")
            .dt.offset_by("120d")
            .cast(TIME),  # it rolls, so the chain never ends
            is_call=True,
        )

    def _snapshot(self, bump: float) -> tuple[Floats, Floats]:
        delta = np.sort(self.random.uniform(size=_CONTRACTS))
        weights = np.exp(-0.5 * ((delta[:, None] - self.delta) / 0.05) ** 2)
        z = weights @ self.y / weights.sum(axis=1)
        beta = 0.1 + 0.8 * np.exp(-(((delta - bump) / 0.15) ** 2))
        self.delta, self.y = delta, beta * z + 0.5 * (delta - 0.5) ** 2 + self.random.normal(0, 0.3, _CONTRACTS)
        return self.delta, self.y
