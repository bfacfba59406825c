"""A table's rows as ticks."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from streamer.feeds.decoded import Columns, Decoded, parse_is_call, sift
from streamer.feeds.files.layout import find_layout
from streamer.feeds.files.numbers import parse_numbers, tidy
from streamer.feeds.files.spelling import find_date_order, find_decimal_mark, find_time_format, is_time_of_day
from streamer.feeds.files.table import Piece, Table
from streamer.feeds.settings import NUMBERS, PRICES, DecimalMark, FileOptions
from streamer.feeds.times import SHORT_DATE, parse_times

_SAMPLE_ROWS = 1000
_SIZES = ("size", "bid_size", "ask_size")
_PERCENT_ABOVE = {"iv": 4.0, "delta": 1.5}  # for the middle value of a column
_UNDATED_DAY = np.datetime64("2000-01-03")


class Rows:
    """Settles how a table is laid out and spelled, then reads it. `notes` says what was decided on the way."""

    def __init__(self, table: Table, first: Piece, symbol: str, options: FileOptions) -> None:
        self._table, self._symbol, self._options = table, symbol, options
        sample = [cells.head(_SAMPLE_ROWS) for cells in first.cells]
        layout = find_layout(table.names, sample, options.column)
        self._clock, self._series, self.notes = layout.clock, layout.series, layout.notes
        self._fields = dict.fromkeys(name for fields in self._series.values() for name in fields)
        self._wanted = sorted({*self._clock.values(), *self._positions(list(self._fields))})
        self._time_format, self._expiry_format = options.time_format, None
        self._is_one_day = len(self._clock) == 1 and all(is_time_of_day(sample[at]) for at in self._clock.values())
        if len(self._clock) == 1 and not self._time_format:
            (position,) = self._clock.values()
            self._time_format = find_time_format(sample[position], table.names[position])
        for position in self._positions(["expiry"]):
            self._expiry_format = find_time_format(sample[position], "expiry date")
        self._date_order = options.date_order
        dated = [*self._clock.values()] * (not self._time_format) + self._positions(["expiry"])
        if not self._date_order and any(_has_short_date(sample[position]) for position in dated):
            self._date_order = find_date_order(self._texts(dated, sample))
        self._mark = options.decimal or self._find_decimal_mark(sample)
        self._percent = [name for name in _PERCENT_ABOVE if self._is_percent(name, first.cells)]
        self.notes += [f"{name} is in percent" for name in self._percent]
        self._undated_rows = 0
        self._note_clock(sample)

    def __iter__(self) -> Iterator[tuple[Decoded, int, float]]:
        """For each piece: its ticks, the number of its rows, and the share of the file read so far."""
        for piece in self._table.pieces(self._wanted):
            yield self._read(piece), len(piece.origins) + piece.rejects.height, piece.done

    def _read(self, piece: Piece) -> Decoded:
        cells = dict(zip(self._wanted, piece.cells, strict=True))
        rows = len(piece.origins)
        written = {name: self._stack(name, cells, rows) for name in self._fields}
        fields = {name: self._parse(name, written) for name in self._fields}
        written["time"], fields["time"] = self._times(cells, rows)
        fields["origin"] = piece.origins
        if None in self._series:
            self._name_symbols(fields, rows)
            blank = [written[name] for name in ("time", *PRICES) if name in written]
        else:
            row, which = np.tile(np.arange(rows), len(self._series)), np.arange(len(self._series)).repeat(rows)
            written["time"] = written["time"].gather(row)
            fields |= {name: fields[name].gather(row) for name in ("time", "origin")}
            fields["symbol"] = pl.Series(list(self._series), dtype=pl.String).gather(which)
            blank = [written[name].set(fields[name].is_nan(), None) for name in PRICES if name in written]
        if all(column.has_nulls() for column in blank):
            filled = pl.select(pl.any_horizontal(column.is_not_null() for column in blank)).to_series()
            fields, written = (pl.DataFrame(columns).filter(filled).to_dict() for columns in (fields, written))
        ticks, rejects = sift(fields, {name: text for name, text in written.items() if name not in _SIZES})
        # A bad time spoils every cell of its row, and is reported once.
        rejects = rejects.unique(["origin", "detail"], keep="first", maintain_order=True)
        answered = len(fields["origin"]) if None in self._series else fields["origin"].n_unique()
        return Decoded(ticks, pl.concat([piece.rejects, rejects]), skipped=rows - answered)

    def _stack(self, name: str, cells: dict[int, pl.Series], rows: int) -> pl.Series:
        """One field of every series, end to end."""
        absent = pl.Series(dtype=pl.Float64).clear(rows)
        columns = [cells[fields[name]] if name in fields else absent for fields in self._series.values()]
        if len({column.dtype for column in columns}) > 1:
            columns = [column.cast(pl.String) for column in columns]
        return pl.concat(columns, rechunk=True)

    def _parse(self, name: str, written: Columns) -> pl.Series:
        """Also clears the blanks in what was written, so that they are not taken for unreadable."""
        if name in NUMBERS:
            numbers, written[name] = parse_numbers(written[name], self._mark)
            return numbers / 100 if name in self._percent else numbers
        if name in ("symbol", "underlying"):  # NA is a ticker, so there are no blanks but the empty cell
            text = written[name].cast(pl.String).str.strip_chars(' \t\u00a0"')
            written[name] = text.set(text == "", None)
            return written[name]
        written[name] = tidy(written[name])
        return (
            parse_is_call(written[name]) if name == "is_call" else self._parse_times(written[name], self._expiry_format)
        )

    def _times(self, cells: dict[int, pl.Series], rows: int) -> tuple[pl.Series, pl.Series]:
        """As written, and as read."""
        if not self._clock:
            minutes = np.arange(self._undated_rows, self._undated_rows + rows).astype("timedelta64[m]")
            self._undated_rows += rows
            times = parse_times(pl.Series((_UNDATED_DAY + minutes).astype("datetime64[ms]")))
            return times.clear(rows), times
        written = self._written_times(cells)
        times = self._parse_times(written, self._time_format)
        if times.null_count() > written.null_count():
            written = tidy(written)
            times = self._parse_times(written, self._time_format)
        return written, times

    def _written_times(self, cells: dict[int, pl.Series] | list[pl.Series]) -> pl.Series:
        if len(self._clock) == 1:
            written = cells[next(iter(self._clock.values()))]
            return f"{_UNDATED_DAY} " + written.cast(pl.String) if self._is_one_day else written
        date, clock = (cells[self._clock[name]].cast(pl.String).str.strip_chars() for name in ("date", "time"))
        date = date.str.replace(r"[ T]00:00:00(\.0+)?$", "")
        return date + " " + clock.str.replace(r"^(\d{5}|\d{8})$", "0$1").str.replace("^0$", "000000")

    def _parse_times(self, written: pl.Series, form: str | None) -> pl.Series:
        if form == "excel":
            written = written.cast(pl.String).str.replace(",", ".", literal=True)
        return parse_times(written, self._options.timezone or "UTC", form, self._date_order)

    def _name_symbols(self, fields: Columns, rows: int) -> None:
        if "symbol" not in fields and "underlying" not in fields:
            fields["symbol"] = pl.repeat(self._symbol, rows, eager=True)
        if "expiry" not in fields:
            return
        terms = [pl.col("expiry").dt.date(), "strike" if "strike" in fields else "delta"]
        terms += [pl.when("is_call").then(pl.lit("C")).otherwise(pl.lit("P"))] * ("is_call" in fields)
        if "underlying" not in fields:
            # The one name is the underlying's, alone or at the start of an OCC symbol such as SPY240119C00470000.
            names = fields.pop("symbol").str.replace(r"\s*\d{6}[CP]\d{8}$", "")
            fields["underlying"] = names.set(fields["expiry"].is_null(), None)
        else:
            names = fields.get("symbol", fields["underlying"])
        if "symbol" not in fields:
            contracts = pl.DataFrame(fields).select(pl.concat_str(names, *terms, separator=" ")).to_series()
            fields["symbol"] = contracts.zip_with(contracts.is_not_null(), names)

    def _positions(self, names: Sequence[str]) -> list[int]:
        return [fields[name] for fields in self._series.values() for name in names if name in fields]

    def _texts(self, positions: list[int], sample: list[pl.Series]) -> Iterator[pl.Series]:
        """The text of these columns: the sample, which nearly always settles a question, and then the whole table."""
        if positions := [position for position in positions if sample[position].dtype == pl.String]:
            yield pl.concat([sample[position] for position in positions]).drop_nulls()
            for piece in self._table.pieces(positions):
                yield pl.concat(piece.cells).drop_nulls()

    def _find_decimal_mark(self, sample: list[pl.Series]) -> DecimalMark:
        positions = self._positions(NUMBERS)
        # Where the separator is not a semicolon, a comma must be seen before 1.234 can be in doubt.
        if (
            self._table.separator != ";"
            and not next(self._texts(positions, sample), pl.Series([""])).str.contains(",").any()
        ):
            return "point"
        return find_decimal_mark(self._texts(positions, sample))

    def _is_percent(self, name: str, columns: list[pl.Series]) -> bool:
        sizes = [parse_numbers(columns[position], self._mark)[0].abs() for position in self._positions([name])]
        return any(2 * (size > _PERCENT_ABOVE[name]).sum() > (size > 0).sum() for size in sizes)

    def _note_clock(self, sample: list[pl.Series]) -> None:
        if self._is_one_day:
            self.notes.append(f"its times have no date, and are all put on {_UNDATED_DAY}")
        elif not self._clock:
            self.notes.append("no column holds a time, so rows are a minute apart; name one with --column time=NAME")
        elif not self._options.timezone:
            written = self._written_times(sample).drop_nulls().head(20)
            here, there = (
                parse_times(written, zone, self._time_format, self._date_order) for zone in ("UTC", "Asia/Tokyo")
            )
            if (here != there).any() and (here != here.dt.truncate("1d")).any():
                self.notes.append("its times name no zone and are taken as UTC; give --timezone if they are not")


def _has_short_date(sample: pl.Series) -> bool:
    return sample.dtype == pl.String and sample.str.contains(SHORT_DATE).any()
