"""Streams of one width, side by side: all single symbols, or all baskets of one size. Ticks in, records out."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Flags, Floats, Integers, Records
from streamer.engine.alerts import stale_scores
from streamer.engine.decisions import member_key
from streamer.engine.rejects import reject_frame
from streamer.engine.sampling import events
from streamer.engine.sampling.returns import Returns
from streamer.engine.sampling.sampler import Sampler, Sampling
from streamer.engine.scoring import Learned, Scoring
from streamer.engine.settings import EngineSettings
from streamer.engine.table import Arrays, Saved, Table
from streamer.patterns import matches
from streamer.records import Output


class State(NamedTuple):
    sampling: Sampling
    learned: Learned


class Step(NamedTuple):
    """Records with their `order`, and the bars behind the scores, row for row."""

    output: Output
    bars: Returns | None = None


class Streams(Table[State]):
    def __init__(
        self, baskets: Mapping[str, Sequence[str]], config: EngineSettings, beliefs: Mapping[str, Floats]
    ) -> None:
        """With no `baskets`, it holds single symbols."""
        detector, width = config.detector, max(map(len, baskets.values()), default=1)
        self._baskets = baskets
        self.width, self._config, self._sampler = width, config, Sampler(width, config)
        self._scoring = Scoring(width, config, beliefs, self.members)
        shared = {
            "detector.bar": detector.bar,
            "detector.liquidity": detector.liquidity,
            "detector.self_comparison": detector.self_comparison,
            "streams.each_symbol": width > 1 or config.streams.each_symbol,
            "market.time_of_day": config.market.time_of_day,
            "beliefs": {name: hashlib.sha256(moves.round(9).tobytes()).hexdigest() for name, moves in beliefs.items()},
        }
        super().__init__(self._blank_state, shared, self._settings_of)

    def members(self, stream: str) -> Sequence[str]:
        return self._baskets.get(stream, ()) if self._baskets else (stream,)

    def add(self, names: Sequence[str]) -> None:
        super().add(names)
        self._configure(names)

    def process(self, ticks: Records, routed: pl.DataFrame) -> Step:
        """A tick's `order` is its row in `routed`. A rejected tick needs no lane."""
        return self._advance(ticks, None, routed)

    def command(self, streams: Sequence[str], kind: int) -> Step:
        """Close, settle or finish whole streams."""
        slots, width = self._slots_of(streams), self.width
        lanes = (slots[:, None] * width + np.arange(width)).ravel()
        step = self._advance(self._sampler.commands(lanes, kind), slots)
        if kind == events.SETTLE:
            self.state.sampling.members["excused"][slots] = 0  # when they wake, they wake together
        return step

    def command_members(self, members: Sequence[tuple[str, str]], kind: int) -> Step:
        lanes = [self.slots[basket] * self.width + self.members(basket).index(symbol) for basket, symbol in members]
        return self._advance(self._sampler.commands(np.array(lanes, np.int64), kind), None)

    def mark_stale(self, streams: Sequence[str]) -> Output:
        """A record for each that has had a bar since it was last stale."""
        slots, paces = self._slots_of(streams), self.state.sampling.paces
        news = slots[paces["bars"][slots] > paces["stale_bars"][slots]]
        paces["stale_ticks"][slots] = self.state.sampling.clocks["ticks"][slots].sum(axis=1)
        paces["stale_bars"][slots] = paces["bars"][slots]
        return Output(stale_scores(self.names[news].to_list(), paces["time"][news].tolist())) if len(news) else Output()

    def activity(self) -> pl.DataFrame:
        state, slots = self.state.sampling, np.flatnonzero(self.names.is_not_null().to_numpy())
        clocks, paces = state.clocks[slots], state.paces[slots]
        shortest = self._sampler.period * self._sampler.by_time
        ticks = clocks["ticks"].sum(axis=1)
        stale = paces["stale_ticks"] == ticks
        lane_open = (state.bars["ticks"][slots] > 0) & self._sampler.by_time
        joints, members = state.joints[slots], state.members[slots]
        is_open = lane_open.any(axis=1) | members["queued"].any(axis=1) | (joints["step"] > joints["period_step"])
        rows = _activity(self.names[slots], ticks, np.maximum(paces["pace"], shortest), is_open, stale)
        if not members.size:
            return rows
        keys = pl.Series([member_key(name, symbol) for name in rows["stream"] for symbol in self.members(name)])
        waits = np.maximum(np.maximum(members["usual_wait"], 1) * self._sampler.period, clocks["interval"])
        lanes = _activity(
            keys, clocks["ticks"].ravel(), waits.ravel(), lane_open.ravel(), np.zeros(len(keys), np.bool_)
        )
        return rows.vstack(lanes.filter(((members["excused"] == 0) & ~stale[:, None]).ravel()))

    def save(self) -> Saved:
        saved = super().save()
        if self.width > 1:
            saved.arrays["backlog"] = self._sampler.backlog.listed(saved.arrays["sampling.members"])
        return saved

    def _fill(self, arrays: Arrays, kept: Flags) -> None:
        super()._fill(arrays, kept)
        self._configure(list(self.slots))
        if (members := self.state.sampling.members).size:
            lengths = arrays["sampling.members"].view(members.dtype)["queued"].reshape(len(kept), -1).sum(axis=1)
            self._sampler.backlog.refill(members, arrays["backlog"].view(events.BAR)[kept.repeat(lengths)])

    def _blank_state(self, slots: int) -> State:
        return State(self._sampler.blank(slots), self._scoring.blank(slots))

    def _settings_of(self, stream: str) -> dict[str, object]:
        members, arithmetic = self.members(stream), self._config.market.arithmetic
        signed = np.flatnonzero(matches(pl.Series(members, dtype=pl.String), arithmetic)).tolist() if arithmetic else []
        if self.width > 1:
            return {"market.arithmetic": signed, "baskets": members}
        return {"market.arithmetic": signed, "baskets": stream in self._config.baskets}

    def _configure(self, streams: Sequence[str]) -> None:
        symbols = [symbol for stream in streams for symbol in self.members(stream)]
        self._sampler.configure(self.state.sampling, self._slots_of(streams), symbols)

    def _slots_of(self, streams: Sequence[str]) -> Integers:
        return np.array([self.slots[stream] for stream in streams], np.int64)

    def _advance(self, ticks: Records, flushed: Integers | None, routed: pl.DataFrame | None = None) -> Step:
        screened = self._sampler.screen(self.state.sampling, ticks)
        bars = self._sampler.sample(self.state.sampling, screened, flushed)
        output = Output() if bars is None else self._scoring.advance(self.state.learned, self.names[bars.slots], bars)
        reports = self.width == 1 or not self._config.streams.each_symbol
        if reports and (is_rejected := screened["kind"] >= events.REJECTED).any():
            output = replace(output, rejects=self._rejects(screened[is_rejected], routed))
        return Step(output, bars)

    def _rejects(self, ticks: Records, routed: pl.DataFrame | None) -> pl.DataFrame:
        """A tick is reported once: by its symbol's own stream or, failing that, by the first basket that holds it."""
        if routed is None:
            slots, places = np.divmod(ticks["lane"], self.width)
            streams = self.names[slots]
            symbols = pl.Series([self.members(stream)[place] for stream, place in zip(streams, places, strict=True)])
        else:  # a held tick takes the `order` of another of its lane
            streams, symbols = (routed[column][ticks["order"]] for column in ("stream", "symbol"))
        rejects = reject_frame(ticks, symbols)
        if self.width == 1:
            return rejects
        reporters = {symbol: basket for basket, members in reversed(self._config.baskets.items()) for symbol in members}
        return rejects.filter(symbols.replace_strict(reporters) == streams)


def _activity(names: pl.Series, ticks: Integers, paces: Floats, is_open: Flags, stale: Flags) -> pl.DataFrame:
    known = pl.Series(paces.astype(np.int64)).scatter(np.flatnonzero(paces == 0), None)
    return pl.DataFrame({"stream": names, "ticks": ticks, "pace": known, "open": is_open, "stale": stale})
