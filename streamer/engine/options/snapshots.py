"""Cuts each underlying's option ticks, which come in time order, into snapshots: every contract's last quote in a bar.

A bar is closed by two ticks in a row from a later one, so that a single wrong clock closes nothing. Until the second
comes, the first waits beside its contract's quote in the open bar.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Flags, Integers, Records
from detectors.compiled import compiled
from streamer.engine.decisions import SEPARATOR
from streamer.engine.options.quotes import EXPIRY_DAY
from streamer.engine.table import Table

# Bars go by their starts: `open` is being filled, `opened` was the latest to get two ticks, and `last` is the latest
# tick's. `pace` is the usual step from one snapshot to the next.
CLOCK = np.dtype([(name, np.int64) for name in ("open", "last", "pace", "opened")])
# A `bar` of 0 is no quote, and NaN is a field that the tick did not have.
QUOTE = np.dtype(
    [
        *((name, np.int64) for name in ("bar", "time", "expiry", "origin")),
        *((name, np.float64) for name in ("strike", "underlying_price", "price", "delta", "iv")),
        *((name, np.bool_) for name in ("is_call", "has_market")),
    ]
)
_FIELDS = QUOTE.names or ()
_COLUMNS = ("underlying", "symbol", *_FIELDS)
# Many feeds give a whole chain one symbol, or repeat symbols in each expiry, so these tell contracts apart as well.
_is_struck, _is_unnamed = pl.col("strike").is_not_null(), pl.col("symbol") == pl.col("underlying")
_TERMS = (
    EXPIRY_DAY,
    pl.col("strike"),
    pl.when(_is_struck).then("is_call"),
    pl.when(~_is_struck & _is_unnamed).then("delta"),
)
_TURN = np.dtype([(name, np.int64) for name in ("was_open", "open", "pace", "refutes")])
_CONTRACTS_AN_UNDERLYING = 100  # on average, when there are as many underlyings as the limit allows
_UNQUOTED_BARS = 1000  # after which a contract's slot is free again


class Clocks(NamedTuple):
    clock: Records


class Contracts(NamedTuple):
    quotes: Records  # (slots, 2): in the open bar, and ahead of it


class Cut(NamedTuple):
    """A batch's quotes that came in time, the closed ones with their underlying's `pace`, and the refused ones.

    `order` is that of the tick that decided a quote's fate.
    """

    timely: pl.DataFrame
    closed: pl.DataFrame
    late: pl.DataFrame
    early: pl.DataFrame


class Snapshots:
    def __init__(self, bar: int, limit: int) -> None:
        self.bar, self._limit = bar, limit
        self.underlyings = Table(lambda slots: Clocks(np.zeros(slots, CLOCK)), {})
        self.contracts = Table(lambda slots: Contracts(np.zeros((slots, 2), QUOTE)), {})

    def admit(self, quotes: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The quotes that there is room for, and the rest."""
        fits = _room_for(self.underlyings, quotes["underlying"], self._limit)
        if len(self.contracts.slots) + len(quotes) > (most := self._limit * _CONTRACTS_AN_UNDERLYING):
            fits &= _room_for(self.contracts, _contract(quotes), most)
        self.underlyings.place(quotes["underlying"].filter(fits))
        return quotes.filter(fits), quotes.filter(~fits)

    def clocks(self, underlyings: pl.Series) -> Records:
        return self.underlyings.state.clock[self.underlyings.find(underlyings)]

    def take(self, quotes: pl.DataFrame) -> Cut:
        """`quotes` have been admitted, and have a `bar`."""
        turns = np.empty(len(quotes), _TURN)
        slots, bars = self.underlyings.find(quotes["underlying"]), np.array(quotes["bar"].to_numpy())
        _follow_clocks(self.underlyings.state.clock, slots, bars, turns)
        quotes = quotes.hstack(pl.DataFrame(turns))
        is_late, has_turned = pl.col("bar") < pl.col("was_open"), pl.col("open") > pl.col("was_open")
        late, quotes = quotes.filter(is_late), quotes.filter(~is_late)
        stirred = quotes.filter(has_turned | (pl.col("refutes") == 1))["underlying"].unique()
        if stirred.is_empty():
            self._keep(quotes)
            return Cut(quotes, late.clear(), late, late.clear())

        waiting = pl.concat([self._withdraw(stirred), quotes], how="diagonal")
        waiting = waiting.with_columns(pl.col("refutes", "order").shift(-1).over("underlying"))
        is_early = pl.col("refutes").eq_missing(1)
        turned = quotes.filter(has_turned).select("underlying", "order", "pace", bar="was_open")
        return Cut(quotes, self._close(waiting.filter(~is_early), turned), late, waiting.filter(is_early))

    def close(self, underlyings: pl.Series) -> pl.DataFrame:
        """The quotes of these underlyings' open bars, which now end."""
        clocks, slots = self.underlyings.state.clock, self.underlyings.find(underlyings)
        turned = pl.DataFrame({"underlying": underlyings, "bar": clocks["open"][slots], "pace": clocks["pace"][slots]})
        clocks["open"][slots] += self.bar
        return self._close(self._withdraw(underlyings), turned.with_columns(order=pl.lit(0, pl.Int64)))

    def evict(self, underlyings: pl.Series) -> None:
        self.contracts.release(self.contracts.names.filter(self._of(underlyings)))
        self.underlyings.release(underlyings)

    def _close(self, waiting: pl.DataFrame, turned: pl.DataFrame) -> pl.DataFrame:
        waiting = waiting.select(_COLUMNS).filter(pl.struct("underlying", "symbol", "bar", *_TERMS).is_last_distinct())
        self._keep(waiting.join(turned, ["underlying", "bar"], "anti", maintain_order="left"))
        return waiting.join(turned, ["underlying", "bar"])

    def _keep(self, quotes: pl.DataFrame) -> None:
        slots = self.contracts.place(_contract(quotes))
        is_ahead = (quotes["bar"].to_numpy() > self.clocks(quotes["underlying"])["open"]).astype(np.int64)
        # Where a place is named twice, numpy keeps the later value.
        self.contracts.state.quotes[slots, is_ahead] = quotes.select(_FIELDS).to_numpy(structured=True)

    def _withdraw(self, underlyings: pl.Series) -> pl.DataFrame:
        """Their waiting quotes, with each one's latest tick last if it is ahead. Frees the slots of dead contracts."""
        slots, table = np.flatnonzero(self._of(underlyings)), self.contracts
        names, held = table.names.gather(slots), table.state.quotes[slots]
        table.state.quotes["bar"][slots] = 0
        identity = (
            names.str.splitn(SEPARATOR, 3).struct.rename_fields(["underlying", "terms", "symbol"]).struct.unnest()
        )
        clocks = self.clocks(identity["underlying"])
        unquoted = (clocks["open"] - held["time"].max(axis=1)) // np.maximum(clocks["pace"], self.bar)
        table.release(names.filter(unquoted > _UNQUOTED_BARS))
        which, place = np.nonzero(held["bar"])
        return identity.drop("terms")[which].hstack(pl.DataFrame(held[which, place], nan_to_null=True)).sort("bar")

    def _of(self, underlyings: pl.Series) -> pl.Series:
        """Which of the contracts' slots belong to these."""
        owners = self.contracts.names.str.splitn(SEPARATOR, 2).struct[0]
        return owners.is_in(underlyings.implode()).fill_null(False)


def _contract(quotes: pl.DataFrame) -> pl.Series:
    terms = pl.concat_str(_TERMS, separator=" ", ignore_nulls=True)
    return quotes.select(pl.concat_str("underlying", terms, "symbol", separator=SEPARATOR)).to_series()


def _room_for(table: Table[Any], names: pl.Series, most: int) -> Flags:
    """Whether each name has a slot or, first come first served, would get one."""
    fits = table.find(names) >= 0
    if fits.all():
        return fits
    welcome = names.filter(~fits).unique(maintain_order=True).head(max(most - len(table.slots), 0))
    return np.asarray(fits | names.is_in(welcome.implode()).to_numpy())


@compiled
def _follow_clocks(clocks: Records, slots: Integers, bars: Integers, turns: Records) -> None:
    """`refutes` is 1 for a tick that shows the one before it to be ahead of the market."""
    for row, bar in enumerate(bars):
        clock, turn = clocks[slots[row]], turns[row]
        turn.was_open, turn.refutes = clock.open, 0
        if bar >= clock.open:
            turn.refutes = bar < clock.last
            reached, clock.last = min(bar, clock.last), bar
            clock.open = max(clock.open, reached)
            if reached == clock.open and reached > clock.opened:
                step = (reached - clock.opened) * (clock.opened > 0)
                # A night or a weekend moves the pace only a little.
                clock.pace += (min(step, 4 * clock.pace) - clock.pace) // 8 if clock.pace else step
                clock.opened = reached
        turn.open, turn.pace = clock.open, clock.pace
