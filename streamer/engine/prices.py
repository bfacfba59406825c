"""The part of the engine that follows prices: it hands each tick to its symbol's or its basket's lane."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from detectors.arrays import Floats, Integers, Records
from streamer.engine.columns import Index
from streamer.engine.decisions import SEPARATOR, member_key
from streamer.engine.routing import has_options
from streamer.engine.sampling import events
from streamer.engine.sampling.values import read_values
from streamer.engine.settings import MOST_MEMBERS, EngineSettings
from streamer.engine.streams import Step, Streams
from streamer.patterns import matches
from streamer.ticks import LONGEST_NAME

Beliefs = Mapping[str, pl.DataFrame]  # returns from each named period: a column for each symbol, null where it has none


class Prices:
    def __init__(self, config: EngineSettings, beliefs: Beliefs) -> None:
        self._config = config
        self._symbols = Streams({}, config, {name: _pooled(returns) for name, returns in beliefs.items()})
        self.tables = {"symbols": self._symbols}
        groups: dict[str, dict[str, tuple[str, ...]]] = {}
        for basket, members in config.baskets.items():
            key = f"basket {basket}" if _beliefs_about(members, beliefs) else f"baskets of {len(members)}"
            groups.setdefault(key, {})[basket] = members
        for key, baskets in groups.items():
            self.tables[key] = Streams(baskets, config, _beliefs_about(next(iter(baskets.values())), beliefs))
        places = {
            member_key(basket, symbol): home * MOST_MEMBERS + position
            for home, baskets in enumerate(groups.values(), start=1)
            for basket, members in baskets.items()
            for position, symbol in enumerate(members)
        }
        self._places = Index(places)

    def process(self, routed: pl.DataFrame) -> Iterator[Step]:
        """A record's `order` is a row of `routed`. Options are passed over."""
        symbols, joint = routed["symbol"], routed["joint"]
        ticks = read_values(routed, matches(symbols, self._config.market.arithmetic))
        if not joint.any():
            yield self._process_symbols(ticks, symbols, routed)
            return
        rows = (
            np.flatnonzero(routed["underlying"].is_null().to_numpy())
            if has_options(routed)
            else np.arange(routed.height)
        )
        is_joint = joint.to_numpy()[rows]
        if len(own := rows[~is_joint]):
            yield self._process_symbols(ticks.take(own), symbols[own], routed)
        if len(copies := rows[is_joint]):
            yield from self._process_baskets(ticks.take(copies), routed)

    def streams(self) -> list[str]:
        return [name for table in self.tables.values() for name in table.slots]

    def command(self, names: Sequence[str], kind: int) -> Iterator[Step]:
        """Members go first, then whole streams, each in the order of their names."""
        members = [(basket, symbol) for basket, _, symbol in (name.partition(SEPARATOR) for name in sorted(names))]
        members = [(basket, symbol) for basket, symbol in members if symbol in self._config.baskets.get(basket, ())]
        for table in self.tables.values():
            if known := [member for member in members if member[0] in table.slots]:
                yield table.command_members(known, kind)
            if streams := sorted(table.slots.keys() & names):
                yield table.command(streams, kind)
                if kind == events.SETTLE:
                    yield Step(table.mark_stale(streams))

    def _process_symbols(self, ticks: Records, names: pl.Series, routed: pl.DataFrame) -> Step:
        slots = self._symbols.find(names)
        if len(unknown := np.flatnonzero(slots < 0)):
            unknown = unknown[ticks["kind"][unknown] == events.GOOD]
            slots[unknown] = self._discover(ticks, unknown, names[unknown])
        ticks["lane"] = slots
        return self._symbols.process(ticks, routed)

    def _discover(self, ticks: Records, rows: Integers, names: pl.Series) -> Integers:
        """Symbols get slots in the order of their first usable tick, while there is room."""
        is_valid = names.str.len_bytes().is_between(1, LONGEST_NAME) & ~names.is_in(list(self._config.baskets))
        is_valid &= ~names.str.contains(SEPARATOR, literal=True)
        room = max(self._config.streams.limit - len(self._symbols.slots), 0)
        if new := names.filter(is_valid).unique(maintain_order=True).head(room).to_list():
            self._symbols.add(new)
        slots = self._symbols.find(names)
        ticks["kind"][rows] = np.select(
            [slots >= 0, is_valid.to_numpy()], [events.GOOD, events.NO_ROOM], events.BAD_SYMBOL
        )
        return slots

    def _process_baskets(self, ticks: Records, routed: pl.DataFrame) -> Iterator[Step]:
        """A copy that fits no basket was routed under earlier settings, and is dropped."""
        baskets, symbols = (routed[column][ticks["order"]] for column in ("stream", "symbol"))
        homes, positions = np.divmod(self._places.find(baskets + SEPARATOR + symbols), MOST_MEMBERS)
        tables = list(self.tables.values())
        for home in np.flatnonzero(np.bincount(homes + 1)[1:]):
            table, rows = tables[home], np.flatnonzero(homes == home)
            own, names = ticks.take(rows), baskets[rows]
            slots = table.find(names)
            if (is_new := (slots < 0) & (own["kind"] == events.GOOD)).any():
                table.add(names.filter(is_new).unique(maintain_order=True).to_list())
                slots = table.find(names)
            own["lane"] = slots * table.width + positions[rows]
            yield table.process(own, routed)


def _pooled(returns: pl.DataFrame) -> Floats:
    """For a single symbol, a period's symbols follow one another."""
    return np.concatenate([column.drop_nulls().to_numpy() for column in returns]).reshape(-1, 1)


def _beliefs_about(members: Sequence[str], beliefs: Beliefs) -> dict[str, Floats]:
    """A basket is compared with the periods that have all its members."""
    return {
        name: np.ascontiguousarray(returns[list(members)].drop_nulls().to_numpy())
        for name, returns in beliefs.items()
        if {*members} <= {*returns.columns}
    }
