"""How a table writes its dates and numbers. The first rows that tell decide; if none does, the user is asked."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

import polars as pl

from streamer.errors import RefusedError
from streamer.feeds.files.numbers import decimal_marks, tidy
from streamer.feeds.settings import DateOrder, DecimalMark
from streamer.feeds.times import SHORT_DATE, date_orders

Choice = TypeVar("Choice", bound=str)

_NOTHING = pl.Series(dtype=pl.String)
_MAJORITY = 4  # to one
_LARGEST_FRACTION = {"iv": 4.0, "delta": 1.5}
_PACKED = r"^(1[89]|20)\d\d(0\d|1[0-2])[0-3]\d"
_PACKED_FORMS = {"": "%Y%m%d", r"\d{4}": "%Y%m%d%H%M", r"\d{6}": "%Y%m%d%H%M%S"}


def find_date_order(pieces: Iterator[pl.Series]) -> DateOrder | None:
    sample = next(pieces, _NOTHING)
    if not sample.str.contains(SHORT_DATE).any():
        return None
    question = "has the day or the month first? Say which with --date-order dmy or --date-order mdy"
    return _settle(map(_refuse_year_first, chain([sample], pieces)), date_orders, question)


def _refuse_year_first(dates: pl.Series) -> pl.Series:
    """24-01-15 reads well as the 24th, but then the year would change more often than the day."""
    ends = dates.str.extract_groups(r"^\s*(\d\d)[-/.](?:0\d|1[0-2])[-/.](\d\d)\b").struct.unnest().drop_nulls()
    first, last = ends
    if first.n_unique() < last.n_unique() and (last <= "31").all():
        raise RefusedError(f"{dates[0]!r} may have the year first. Say with --date-order ymd, dmy or mdy")
    return dates


def find_decimal_mark(pieces: Iterator[pl.Series], separator: str | None) -> DecimalMark:
    sample = next(pieces, _NOTHING)
    points, commas = (sample.str.contains(mark, literal=True).sum() for mark in ".,")
    if separator != ";" and commas * _MAJORITY <= points:  # 1.234 is in doubt only among semicolons or commas
        return "point"
    question = "has a decimal mark or a thousands separator? Say which with --decimal point or --decimal comma"
    return _settle(chain([sample], pieces), decimal_marks, question) or "point"


def is_percent(name: str, numbers: pl.Series) -> bool:
    """Whether most of a column of implied volatilities or deltas is too large to be fractions."""
    return 2 * (numbers.abs() > _LARGEST_FRACTION[name]).sum() > (numbers != 0).sum()


def _settle(
    pieces: Iterable[pl.Series], readings: Callable[[pl.Series], dict[Choice, pl.Series]], question: str
) -> Choice | None:
    """The reading that alone fits some cells. A few strays of the other kind are rejected later, row by row."""
    open_case = None
    for cells in pieces:
        (one, fit_one), (other, fit_other) = readings(cells).items()
        only = {
            one: fit_one.filter(~fit_one.is_in(fit_other.implode())),
            other: fit_other.filter(~fit_other.is_in(fit_one.implode())),
        }
        fewer, more = sorted(only, key=lambda choice: len(only[choice]))
        if len(only[more]) > _MAJORITY * len(only[fewer]):
            return more
        if len(only[fewer]):
            raise RefusedError(f"it has both {only[one][0]!r} and {only[other][0]!r}. Which {question}")
        open_case = open_case or next(iter(fit_one), None)
    if open_case:
        raise RefusedError(f"{open_case!r} {question}")
    return None


def is_time_of_day(sample: pl.Series) -> bool:
    text = sample.cast(pl.String).drop_nulls()
    return 2 * text.str.contains(r"^\s*\d\d?:\d\d[^-/]*$").sum() > len(text)


def find_time_format(sample: pl.Series, name: str) -> str | None:
    """Times written as plain numbers are epochs, unless they are packed dates or a spreadsheet's day numbers."""
    text = tidy(sample.cast(pl.String)).drop_nulls()
    for clock, form in _PACKED_FORMS.items():
        if 2 * text.str.contains(f"{_PACKED}{clock}$").sum() > len(text):
            return form
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if 2 * numbers.is_between(10_000, 86_400).sum() <= len(text):
        return None
    if "date" in name.lower():
        return "excel"
    raise RefusedError(
        f"is the time {text[0]!r} a spreadsheet's day number or seconds? Say which with --time-format excel or "
        "--time-format s"
    )
