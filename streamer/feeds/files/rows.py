"""A table's rows as ticks."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from streamer.feeds.decoded import Columns, Decoded, parse_is_call, sift
from streamer.feeds.files.ahead import one_ahead
from streamer.feeds.files.clock import Clock
from streamer.feeds.files.layout import SAMPLE_ROWS, find_layout
from streamer.feeds.files.numbers import parse_numbers, tidy
from streamer.feeds.files.spelling import find_date_order, find_decimal_mark, find_time_format, is_percent
from streamer.feeds.files.table import Piece, Table
from streamer.feeds.settings import NUMBERS, PRICES, FileOptions

_SIZES = ("size", "bid_size", "ask_size")  # one that cannot be read costs only itself


class Rows:
    """Settles how a table is laid out and spelled, then reads it. `notes` says what was decided on the way."""

    def __init__(self, table: Table, first: Piece, symbol: str, options: FileOptions) -> None:
        self._table, self._symbol = table, symbol
        self._sample = [cells.head(SAMPLE_ROWS) for cells in first.cells]
        layout = find_layout(table.names, first.cells, options)
        self._series, self._timed_by = layout.series, list(layout.clock.values())
        self._fields = list(dict.fromkeys(name for fields in self._series.values() for name in fields))

        expiries = self._positions(["expiry"])
        order = options.date_order or find_date_order(
            self._texts(expiries + ([] if options.time_format else self._timed_by))
        )
        self._expiry_format = find_time_format(self._sample[expiries[0]], "expiry date") if expiries else None
        times = [self._sample[position] for position in self._timed_by]
        self._clock = Clock(times, " ".join(table.names[position] for position in self._timed_by), order, options)

        self._mark = options.decimal or find_decimal_mark(self._texts(self._positions(NUMBERS)), table.separator)
        self._percent = [
            name
            for name in ("iv", "delta")
            for position in self._positions([name])
            if is_percent(name, parse_numbers(first.cells[position], self._mark)[0])
        ]
        self.notes = layout.notes + self._clock.notes(times) + [f"{name} is in percent" for name in self._percent]

    def __iter__(self) -> Iterator[tuple[Decoded, int, float]]:
        """For each piece: its ticks, the number of its rows, and the share of the file read so far."""
        wanted = sorted({*self._timed_by, *self._positions(self._fields)})
        for piece in one_ahead(self._table.pieces(wanted)):
            ticks, rejects, skipped = self._read(dict(zip(wanted, piece.cells, strict=True)), piece.origins)
            rows = len(piece.origins) + piece.rejects.height
            yield Decoded(ticks, pl.concat([piece.rejects, rejects]), skipped), rows, piece.done

    def _read(self, cells: dict[int, pl.Series], origins: pl.Series) -> Decoded:
        rows, is_wide = len(origins), None not in self._series
        fields, written = {"origin": origins}, {}
        written["time"], fields["time"] = self._clock.read([cells[position] for position in self._timed_by], rows)
        if is_wide:
            which, row = np.divmod(np.arange(rows * len(self._series)), max(rows, 1))
            fields, written = (pl.DataFrame(columns)[row].to_dict() for columns in (fields, written))
            fields["symbol"] = pl.Series(list(self._series), dtype=pl.String).gather(which)
        for name in self._fields:
            fields[name], written[name] = self._parse(name, self._stack(name, cells, rows))
        if is_wide:
            content = [written[name].set(fields[name].is_nan(), None) for name in PRICES if name in written]
        else:
            fields |= _names(fields, self._symbol)
            content = [written[name] for name in ("time", *PRICES) if name in written]
        if all(column.has_nulls() for column in content):
            filled = pl.select(pl.any_horizontal(column.is_not_null() for column in content)).to_series()
            fields, written = (pl.DataFrame(columns).filter(filled).to_dict() for columns in (fields, written))
        ticks, rejects = sift(fields, {name: text for name, text in written.items() if name not in _SIZES})
        if not is_wide:
            return Decoded(ticks, rejects, skipped=rows - len(fields["origin"]))
        once = rejects.unique(["origin", "detail"], keep="first", maintain_order=True)  # a bad time is in every cell
        return Decoded(ticks, once, skipped=rows - fields["origin"].n_unique())

    def _stack(self, name: str, cells: dict[int, pl.Series], rows: int) -> pl.Series:
        """One field of every series, end to end."""
        absent = pl.Series(dtype=pl.Float64).clear(rows)
        columns = [cells[fields[name]] if name in fields else absent for fields in self._series.values()]
        if len({column.dtype for column in columns}) > 1:
            columns = [column.cast(pl.String) for column in columns]
        return pl.concat(columns, rechunk=True)

    def _parse(self, name: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and the cells with their blanks as null, so that those are not taken for unreadable."""
        if name in NUMBERS:
            numbers, cells = parse_numbers(cells, self._mark)
            return numbers / 100 if name in self._percent else numbers, cells
        if name in ("symbol", "underlying"):  # NA is a ticker, so there are no blanks but the empty cell
            text = cells.cast(pl.String).str.strip_chars(' \t\u00a0"').replace("", None)
            return text, text
        cells = tidy(cells)
        return parse_is_call(cells) if name == "is_call" else self._clock.parse(cells, self._expiry_format), cells

    def _positions(self, names: Sequence[str]) -> list[int]:
        return [fields[name] for fields in self._series.values() for name in names if name in fields]

    def _texts(self, positions: list[int]) -> Iterator[pl.Series]:
        """The text of these columns: the sample, which nearly always settles a question, and then the whole table."""
        if positions := [position for position in positions if self._sample[position].dtype == pl.String]:
            yield pl.concat([self._sample[position] for position in positions]).drop_nulls()
            for piece in self._table.pieces(positions):
                yield pl.concat(piece.cells).drop_nulls()


def _names(fields: Columns, default: str) -> Columns:
    """The symbol and underlying, where a table has no column for them."""
    if fields.keys() >= {"symbol", "underlying"}:
        return {}
    names = fields.get("symbol", fields.get("underlying"))
    names = pl.repeat(default, len(fields["origin"]), eager=True) if names is None else names
    if "expiry" not in fields:
        return {"symbol": names}
    # A chain's one name is the underlying's, alone or at the start of an OCC symbol such as SPY240119C00470000.
    underlying = names.str.replace(r"\s*\d{6}[CP]\d{8}$", "").set(fields["expiry"].is_null(), None)
    terms = [pl.col("expiry").dt.date(), pl.col("strike" if "strike" in fields else "delta")]
    if "is_call" in fields:
        terms.append(pl.when("is_call").then(pl.lit("C")).otherwise(pl.lit("P")))
    contracts = pl.DataFrame(fields).select(pl.coalesce(pl.concat_str(underlying, *terms, separator=" "), names))
    return {"symbol": contracts.to_series(), "underlying": underlying}
