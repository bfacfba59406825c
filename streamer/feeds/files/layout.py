"""Which column of a table is what. Where the names leave it open, the user is asked for a flag."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from streamer.errors import RefusedError
from streamer.feeds.files.candles import opens_and_closes
from streamer.feeds.files.names import TICKERS_TOO, UNNAMED, by_meaning, plain, split_compound
from streamer.feeds.files.numbers import parse_numbers, tidy
from streamer.feeds.settings import PRICES, FileOptions
from streamer.feeds.times import parse_times

SAMPLE_ROWS = 1000
_WIDEST_BARS = 8  # columns of numbers

_MARKET = ("symbol", "size", "bid", "ask", "bid_size", "ask_size")
_OPTION = ("underlying", "underlying_price", "expiry", "strike", "is_call", "delta", "iv")

Fields = dict[str, int]  # the position of each field's column


@dataclass
class Layout:
    """A long table is one series of ticks. A wide table has one for each symbol, side by side."""

    clock: Fields
    series: dict[str | None, Fields]  # by symbol, which is None unless the columns are named for it
    notes: list[str]


def find_layout(names: list[str], cells: list[pl.Series], options: FileOptions) -> Layout:
    """`cells` has the first piece of every column."""
    finder = _Finder(names, cells, options.column)
    clock = finder.clock()
    series = finder.series(clock)
    if not options.symbol and len(series) == 1:
        finder.refuse_hidden_symbols(clock, *series.values())
    return Layout(clock, series, finder.notes)


class _Finder:
    def __init__(self, names: list[str], cells: list[pl.Series], chosen: tuple[tuple[str, str], ...]) -> None:
        self.names, self.cells, self.notes = names, cells, list[str]()
        self.sample = [column.head(SAMPLE_ROWS) for column in cells]
        self.chosen: dict[str, list[int]] = {}
        for meaning, name in chosen:
            self.chosen.setdefault(meaning, []).append(self._position(name))
        taken = {position for positions in self.chosen.values() for position in positions}
        meanings = by_meaning(names)
        if len(names) > 3 and not meanings.keys() & {"price", "adjusted", "ask", "size"}:
            taken |= {at for at in range(1, len(names)) if names[at] in TICKERS_TOO and self._has_fractions(at)}
        taken |= {at for at in meanings.get("symbol", ()) if self._is_numeric(at) and self._has_fractions(at)}  # COIN
        free = {meaning: [at for at in found if at not in taken] for meaning, found in meanings.items()}
        self.found = {meaning: positions for meaning, positions in free.items() if positions} | self.chosen

    def refuse_hidden_symbols(self, clock: Fields, fields: Fields) -> None:
        """A column of text under whose values the price is smooth, while as one series it leaps, names symbols."""
        if fields.keys() & {"symbol", "expiry"} or (priced := fields.get("price", fields.get("bid"))) is None:
            return
        price = self.cells[priced].cast(pl.String).str.replace_all("[^0-9.,-]", "").str.replace(",", ".")
        rows = pl.DataFrame(
            {"price": price.cast(pl.Float64, strict=False)} | {name: self.cells[at] for name, at in clock.items()}
        )
        rows = rows.with_row_index().sort(*clock, "index")
        step = pl.col("price").diff().abs()
        for at in range(min(len(self.names), 50)):
            if at in clock.values() or self.cells[at].dtype.is_nested() or self._is_numeric(at):
                continue
            in_order = rows.with_columns(group=self.cells[at].gather(rows["index"]))
            leaps = step.mean() > 5 * step.over("group").mean() + 0.005 * pl.col("price").abs().mean()
            if 2 * in_order["group"].n_unique() <= rows.height and in_order.select(leaps).item():
                raise RefusedError(
                    f"{self.names[at]!r} seems to tell symbols apart. If so, give --column symbol={self.names[at]!r}; "
                    "if not, name the one symbol with --symbol"
                )

    def series(self, clock: Fields) -> dict[str | None, Fields]:
        if len(self.chosen.get("price", ())) > 1 and "symbol" not in self.found:
            return self._wide(self.chosen["price"])
        fields = {name: self.found[name][0] for name in _MARKET if name in self.found}
        if "expiry" in self.found and self.found.keys() & {"strike", "delta"}:
            fields |= {name: self.found[name][0] for name in _OPTION if name in self.found}
        elif "underlying" in self.found and not self._is_numeric(self.found["underlying"][0]):
            fields.setdefault("symbol", self.found["underlying"][0])
        if (price := self._price(fields)) is not None and not self._is_placeholder(price, fields):
            fields["price"] = price
        if fields.keys() & {"price", "iv"} or fields.keys() >= {"bid", "ask"} or self.chosen.keys() & PRICES:
            return {None: fields}
        counters = [at for at in self.found.get("counter", ()) if not self._has_fractions(at)]
        counters += [0] * self._counts_rows(0)
        used = {*clock.values(), *counters, *self.found.get("symbol", ())}
        numeric = [at for at in range(len(self.names)) if at not in used and self._is_numeric(at)]
        ranges = self.found.get("range", [])
        is_long = "symbol" in fields or ("size" in fields and len(numeric) <= 3) or len(ranges) > 2
        may_be_bars = self.names[0] == UNNAMED.format(1) and (clock or len(numeric) == 1)
        if numeric and not is_long and not may_be_bars:
            self._refuse_foreign_bars(numeric)
            return self._wide(numeric)
        others = [at for at in numeric if at not in (*fields.values(), *ranges)]
        if len(others) != 1:
            raise self._which("price", others or range(len(self.names)))
        self.notes.append(f"the price is {self.names[others[0]]!r}, the only other column of numbers")
        return {None: fields | {"price": others[0]}}

    def clock(self) -> Fields:
        clock: Fields = {name: self.found[name][0] for name in ("date", "time") if name in self.found}
        clock = {name: at for name, at in clock.items() if name in self.chosen or not self._counts_rows(at)}
        if len(clock) == 2 and not self._is_time_of_day(clock["time"]):
            del clock["time" if self.chosen.keys() & {"date", "time"} == {"date"} else "date"]
        if (
            "date" in clock
            and "month" in map(plain, self.names)
            and _most(self._text(clock["date"]).str.len_chars() < 3)
        ):
            raise RefusedError("its day and month are in separate columns. Join them in one column of dates")
        if len(self.found.get("time", ())) > 1 and "time" in clock:
            self.notes.append(f"the time is {self.names[clock['time']]!r}; choose another with --column time=NAME")
        if clock:
            return clock
        dated = [
            at for at in range(min(len(self.names), 50)) if self._is_dated(at) and [at] != self.found.get("expiry")
        ]
        if len(dated) > 1:
            raise self._which("time", dated)
        if dated and dated[0] + 1 < len(self.names) and self._is_time_of_day(dated[0] + 1, r"\d\d?:\d\d"):
            return {"date": dated[0], "time": dated[0] + 1}
        return {"time": dated[0]} if dated else {}

    def _price(self, fields: Fields) -> int | None:
        if "adjusted" in self.found and "price" not in self.chosen:
            if "price" in self.found:
                self.notes.append(
                    f"the price is {self.names[self.found['adjusted'][0]]!r}, in which splits and dividends are not "
                    f"moves; for the other, give --column price={self.names[self.found['price'][0]]!r}"
                )
            return self.found["adjusted"][0]
        if len(prices := self.found.get("price", [])) > 1:
            raise self._which("price", prices)
        return next(iter(prices or (self.found.get("mid", []) if "bid" not in fields else [])), None)

    def _is_placeholder(self, price: int, fields: Fields) -> bool:
        """Exports of quotes, such as MetaTrader's, write 0 for the last trade in a market that reports none."""
        if not fields.keys() >= {"bid", "ask"} or "expiry" in fields or "price" in self.chosen:
            return False
        return self.cells[price].cast(pl.String).str.contains(r"^0([.,]0*)?$").fill_null(False).all()

    def _refuse_foreign_bars(self, numeric: list[int]) -> None:
        """Open, high, low and close under names that we do not know would pass for four symbols."""
        if 4 <= len(numeric) <= _WIDEST_BARS and (ends := opens_and_closes([self.sample[at] for at in numeric])):
            raise RefusedError(
                "its columns look like one symbol's open, high, low and close, so "
                f"{self._which('price', [numeric[end] for end in ends])}"
            )

    def _wide(self, positions: list[int]) -> dict[str | None, Fields]:
        series: dict[str | None, Fields] = {}
        for position in positions:
            symbol, meaning = split_compound(self.names[position]) or (self.names[position], "price")
            if series.setdefault(symbol, {}).setdefault(meaning, position) != position and meaning != "range":
                raise RefusedError(f"two columns are named {self.names[position]!r}; rename one")
        if any(fields.keys() >= {"adjusted", "price"} for fields in series.values()):
            self.notes.append("the prices are the adjusted closes, in which splits and dividends are not moves")
        for fields in series.values():
            fields.pop("range", None)
            if "adjusted" in fields:
                fields["price"] = fields.pop("adjusted")
        if not (priced := {symbol: fields for symbol, fields in series.items() if fields.keys() & PRICES}):
            raise self._which("price", positions)
        return priced

    def _position(self, name: str) -> int:
        for same in (str, plain):
            if same(name) and (found := [at for at, each in enumerate(self.names) if same(each) == same(name)]):
                return found[0]
        if name.isdecimal() and 1 <= int(name[:9]) <= len(self.names):
            return int(name) - 1
        raise RefusedError(f"--column: it has no column {name!r}, only {self._listed(range(len(self.names)))}")

    def _which(self, meaning: str, candidates: Sequence[int]) -> RefusedError:
        return RefusedError(
            f"which column is the {meaning}? Name one of {self._listed(candidates)} with --column {meaning}=NAME"
        )

    def _listed(self, positions: Sequence[int]) -> str:
        return ", ".join(repr(self.names[at][:40]) for at in positions[:12]) + ", …" * (len(positions) > 12)

    def _text(self, position: int) -> pl.Series:
        cells = self.sample[position]
        return tidy(cells.cast(pl.String)).drop_nulls() if not cells.dtype.is_nested() else pl.Series(dtype=pl.String)

    def _is_numeric(self, position: int) -> bool:
        """An empty column counts: its symbol may have been listed later than the others."""
        if (cells := self.sample[position]).dtype != pl.String:
            return cells.dtype.is_numeric()
        if 2 * cells.cast(pl.Float64, strict=False).count() >= cells.count():
            return True
        text = self._text(position)
        return _most(parse_numbers(text, "point")[0].is_not_null() | parse_numbers(text, "comma")[0].is_not_null())

    def _counts_rows(self, position: int) -> bool:
        text = self._text(position).to_list()
        return len(text) > 3 and any(text == [str(start + row) for row in range(len(text))] for start in (0, 1))

    def _has_fractions(self, position: int) -> bool:
        return self._text(position).str.contains(r"^\d{1,8}[.,]\d*[1-9]").any()

    def _is_time_of_day(self, position: int, form: str = r"\d\d?:\d\d|\d{1,9}$") -> bool:
        return _most(self._text(position).str.contains(f"^({form})"))

    def _is_dated(self, position: int) -> bool:
        text = self._text(position).head(20)
        if self._is_numeric(position):  # only as the first column: dates such as 20240102, or epochs of this century
            return (
                position == 0
                and len(text) > 0
                and _most(text.str.contains(r"^((19|20)\d\d[01]\d[0-3]\d( \d+)?|1\d{9}(\d{3})*(\.\d+)?)$"))
            )
        return _most(parse_times(text, order="dmy").is_not_null() | parse_times(text, order="mdy").is_not_null())


def _most(flags: pl.Series) -> bool:
    return 2 * flags.sum() >= len(flags)
