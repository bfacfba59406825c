"""The time of a table's rows: from one column, from a date and a time of day, or from their order alone."""

import numpy as np
import polars as pl

from streamer.feeds.files.numbers import tidy
from streamer.feeds.files.spelling import find_time_format, is_time_of_day
from streamer.feeds.settings import DateOrder, FileOptions
from streamer.feeds.times import parse_times

_UNDATED_DAY = np.datetime64("2000-01-03")


class Clock:
    """Its methods take the cells of the time's columns: none, one, or the date and then the time of day."""

    def __init__(self, sample: list[pl.Series], name: str, order: DateOrder | None, options: FileOptions) -> None:
        self._order, self._zone, self._format = order, options.timezone, options.time_format
        self._is_one_day = len(sample) == 1 and is_time_of_day(sample[0])
        self._undated_rows = 0
        if len(sample) == 1 and not self._format:
            self._format = find_time_format(sample[0], name)

    def read(self, cells: list[pl.Series], rows: int) -> tuple[pl.Series, pl.Series]:
        """The times as written, and as read."""
        if not cells:
            minutes = np.arange(self._undated_rows, self._undated_rows + rows).astype("timedelta64[m]")
            self._undated_rows += rows
            times = parse_times(pl.Series((_UNDATED_DAY + minutes).astype("datetime64[ms]")))
            return times.clear(rows), times
        written = self._joined(cells)
        times = self.parse(written, self._format)
        if times.null_count() == written.null_count():
            return written, times
        written = tidy(written)
        return written, self.parse(written, self._format)

    def parse(self, written: pl.Series, form: str | None) -> pl.Series:
        return parse_times(written, self._zone or "UTC", form, self._order)

    def notes(self, sample: list[pl.Series]) -> list[str]:
        if not sample:
            return ["no column holds a time, so rows are a minute apart; name one with --column time=NAME"]
        if self._is_one_day:
            return [f"its times have no date, and are all put on {_UNDATED_DAY}"]
        written = self._joined(sample).drop_nulls().head(20)
        times, elsewhere = (
            self.parse(written, self._format),
            parse_times(written, "Asia/Tokyo", self._format, self._order),
        )
        if not self._zone and (times != elsewhere).any() and (times != times.dt.truncate("1d")).any():
            return ["its times name no zone and are taken as UTC; give --timezone if they are not"]
        return []

    def _joined(self, cells: list[pl.Series]) -> pl.Series:
        if len(cells) == 1:
            return f"{_UNDATED_DAY} " + cells[0].cast(pl.String) if self._is_one_day else cells[0]
        date, clock = (column.cast(pl.String).str.strip_chars() for column in cells)
        clock = clock.str.replace(r"^(\d{5}|\d{8})$", "0$1").str.replace("^0$", "000000")  # 93000 is 09:30:00
        return date.str.replace(r"[ T]00:00:00(\.0+)?$", "") + " " + clock
