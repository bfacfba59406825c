"""Runs the stages that turn ticks into returns, for many streams of one width."""

from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Flags, Floats, Integers, Records
from streamer.engine.sampling import bars, clocks, events, joins, prints, returns
from streamer.engine.sampling.backlog import Backlog
from streamer.engine.sampling.events import BAR, TICK
from streamer.engine.sampling.returns import Returns
from streamer.engine.settings import SECOND, EngineSettings
from streamer.patterns import matches

_JOINED_A_CALL = 4096
_RULES = {"time": events.BY_TIME, "ticks": events.BY_TICKS, "volume": events.BY_VOLUME}


class Sampling(NamedTuple):
    """By slot and member, but for the last three, which are by slot."""

    signed: Flags
    clocks: Records
    early: Records
    tapes: Records
    doubted: Records
    bars: Records
    levels: Floats
    members: Records  # this and the next two serve baskets alone
    joints: Records
    joined: Records
    paces: Records


class Sampler:
    def __init__(self, width: int, config: EngineSettings) -> None:
        self.width, self.backlog = width, Backlog()
        self._by, self._size = _RULES[config.detector.bar.by], float(config.detector.bar.size)
        self.by_time = self._by == events.BY_TIME
        self.period = int(config.detector.bar.size) if self.by_time else SECOND  # what lateness is judged by
        self._arithmetic = config.market.arithmetic
        splits = sorted(config.market.splits, key=lambda split: (split.symbol, split.date))
        self._split_symbols = np.array([split.symbol for split in splits], object)
        self._splits = np.array(
            [(round(split.date.timestamp()) * SECOND, split.ratio) for split in splits], clocks.SPLIT
        )

    def blank(self, slots: int) -> Sampling:
        lanes, is_basket = (slots, self.width), self.width > 1
        return Sampling(
            signed=np.zeros(lanes, np.bool_),
            clocks=np.zeros(lanes, clocks.CLOCK),
            early=np.zeros((*lanes, clocks.MOST_HELD), TICK),
            tapes=np.zeros(lanes, prints.TAPE),
            doubted=np.zeros(lanes, TICK),
            bars=np.zeros(lanes, BAR),
            levels=np.zeros(lanes),
            members=np.zeros((slots, self.width * is_basket), joins.MEMBER),
            joints=np.zeros(slots, joins.JOINT),
            joined=np.zeros(slots, BAR),
            paces=np.zeros(slots, returns.PACE),
        )

    def configure(self, state: Sampling, slots: Integers, symbols: list[str]) -> None:
        """Tell new or restored streams what the settings say of their symbols, which are given slot after slot."""
        state.signed[slots] = matches(pl.Series(symbols, dtype=pl.String), self._arithmetic).reshape(-1, self.width)
        names = np.array(symbols, object).reshape(-1, self.width)
        state.clocks["first_split"][slots] = self._split_symbols.searchsorted(names, "left")
        state.clocks["end_split"][slots] = self._split_symbols.searchsorted(names, "right")

    def screen(self, state: Sampling, ticks: Records) -> Records:
        """The ticks that are now judged, good and rejected."""
        rewinds = min(len(ticks), state.clocks.size + len(ticks) // clocks.MAJORITY)
        room = len(ticks) + rewinds + 3 * min(len(ticks), state.clocks.size)
        timed, screened = np.empty(room, TICK), np.empty(room, TICK)
        early = state.early.reshape(-1, clocks.MOST_HELD)
        count = clocks.keep_time(state.clocks.ravel(), early, self._splits, self.period, ticks, timed)
        needs_sizes = self._by == events.BY_VOLUME
        count = prints.screen(state.tapes.ravel(), state.doubted.ravel(), needs_sizes, timed[:count], screened)
        return screened[:count]

    def sample(self, state: Sampling, ticks: Records, flushed: Integers | None = None) -> Returns | None:
        """The bars that screened ticks close. `flushed` baskets then close all they have, without waiting."""
        closed, lanes = np.empty(len(ticks), BAR), state.bars.ravel()
        if self.width > 1:
            count = bars.by_time(lanes, self.period // joins.SLICES, True, ticks, closed)
            closed, closes = self._join(state, closed[:count], flushed)
        else:
            if self.by_time:
                closed = closed[: bars.by_time(lanes, self.period, False, ticks, closed)]
            else:
                closed = closed[: bars.by_count(lanes, self._by, self._size, ticks, closed)]
            closes = closed["price"].copy().reshape(-1, 1)
        if not len(closed):
            return None
        sampled = Returns.blank(len(closed), self.width)
        returns.measure(state.paces, state.levels, state.signed, self.by_time, closed, closes, sampled)
        return sampled

    def commands(self, lanes: Integers, kind: int) -> Records:
        commands = np.zeros(len(lanes), TICK)
        commands["lane"], commands["kind"], commands["size"] = lanes, kind, self.by_time or self.width > 1
        return commands

    def _join(self, state: Sampling, slices: Records, flushed: Integers | None) -> tuple[Records, Floats]:
        pool = self.backlog.with_room(state.members, len(slices))
        if flushed is not None:
            flushes = np.zeros(len(flushed), BAR)
            flushes["lane"] = ~flushed
            slices = np.concatenate([slices, flushes])
        baskets, rule = (state.joints, state.members, state.joined), (self.period, self._by, self._size)
        joined: list[Records] = []
        closes: list[Floats] = []
        while len(slices) or not joined:
            out, prices = np.empty(_JOINED_A_CALL, BAR), np.empty((_JOINED_A_CALL, self.width))
            done, count = joins.join(*baskets, pool, rule, joins.MOST_WAITING, slices, bool(joined), out, prices)
            joined.append(out[:count])
            closes.append(prices[:count])
            slices = slices[done:]
        return (joined[0], closes[0]) if len(joined) == 1 else (np.concatenate(joined), np.concatenate(closes))
