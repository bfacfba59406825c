"""
Times in any spelling, as UTC nanoseconds. What cannot be read becomes null.

Each value is read on its own merits, so the result does not depend on what else is in the batch. ISO 8601 is parsed
directly, and any other spelling is first rewritten as ISO 8601.
"""

import re
from functools import cache

import numpy as np
import polars as pl

from streamer.feeds.settings import DateOrder
from streamer.ticks import TIME

SHORT_DATE = r"^\D*\d\d?[-/.\s]+\d\d?[-/.\s]+\d"  # such as 01/02/2024, which needs an order

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "excel": 86_400 * 10**9}
_EXCEL_EPOCH = 25_569  # 1970-01-01 as a spreadsheet's day number
_FURTHEST = 9.2e18  # nanoseconds from 1970, about the year 2261; polars wraps round silently past the end of int64
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_NUMBER = r"^-?[0-9]{1,19}(\.[0-9]*)?$"
_HUGE_FLOAT = r"^[0-9](\.[0-9]+)?e\+?1[5-8]$"  # how micro- and nanoseconds print once they have been floats
_DATE, _TIME = r"(?:1[7-9]\d|2[01]\d|22[0-5])\d-\d\d-\d\d", r"\d\d:\d\d:\d\d"
_ISO = rf"(?-u)^{_DATE}[T ]{_TIME}(\.\d{{1,18}})?(Z|[+-](0\d|1[0-4]):?[0-5]\d)?$"
_USUAL = re.compile(rf"{_DATE}([T ]){_TIME}(?:\.(\d{{3}}|\d{{6}}|\d{{9}}))?(Z|\+00:?00|)")
_DAY_AND_CLOCK = r"(?-u)^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{8})( \d\d:\d\d:\d\d(\.\d{1,18})?)?$"
_SPELLED = r"""(?x-u)^
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\s+)?
    (?: (?<first>\d{4}|\d\d?|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s]+
        (?<second>\d\d?|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s]+
        (?<third>\d{4}|\d\d?) \.?
      | (?<packed>\d{8}) | (?<monthly>\d{4}-\d\d) )
    (?: (?:[t_d-]|,?\s+)
        (?: (?<hour>\d\d?):(?<minute>\d\d)(?::(?<seconds>\d\d))? | (?<packed_clock>\d{6}) (?<millis>\d{3})? )
        (?:[.,](?<fraction>\d{1,18}))? \s* (?:(?<half>[ap])\.?m\.?)? )?
    \s* (?<utc>z|utc|gmt)? (?:(?<zone_hours>[+-]\d\d):?(?<zone_minutes>\d\d)?)?
$"""

# A fraction of any length takes polars off its fast path, so the fraction is read apart.
_TAIL = pl.col("text").str.slice(19)
_SECONDS = (
    pl.col("text")
    .str.head(19)
    .str.replace(" ", "T", literal=True)
    .str.to_datetime("%Y-%m-%dT%H:%M:%S", time_unit="ns", strict=False)
)
_FRACTION = _TAIL.str.strip_suffix("Z").str.head(10).cast(pl.Float64, strict=False).fill_null(0)
_CLOCK = (_SECONDS.to_physical() + (_FRACTION * 1e9 + 0.5).cast(pl.Int64)).cast(TIME)


def parse_times(
    values: pl.Series, zone: str = "UTC", form: str | None = None, order: DateOrder | None = None
) -> pl.Series:
    """
    Read times. `zone` is for those that name none, and `form` is an epoch unit or a strptime format.

    >>> parse_times(pl.Series(["2024-03-01T14:30:00Z", "1709303400000", "1 Mar 2024 2:30 PM"])).n_unique()
    1
    """
    if values.dtype.base_type() in (pl.Date, pl.Datetime):
        return _from_datetimes(values, zone)
    if form and form not in _NANOSECONDS:
        return _from_datetimes(values.cast(pl.String).str.to_datetime(form, strict=False), zone)
    if form == "excel":  # a spreadsheet counts its days on the local clock
        days = values.cast(pl.String).str.replace(",", ".", literal=True)
        return _from_datetimes(_from_epoch_text(days, form).dt.replace_time_zone(None), zone)
    if values.dtype.is_integer():
        return _from_epoch(values.cast(pl.Int64, strict=False), None, form)
    text = values.cast(pl.String)
    if form:
        return _from_epoch_text(text, form)
    usual = _USUAL.fullmatch(text[len(text) // 2] or "") if len(text) else None
    if not usual or (zone != "UTC" and not usual[3]):
        return _from_text(text, zone, order)
    times = text.to_frame("text").select_seq(_in_one_form(usual[1], len(usual[2] or ""), usual[3])).to_series()
    if times.null_count() == text.null_count():
        return times
    others = times.is_null().arg_true()
    return times.scatter(others, _from_text(text.gather(others), zone, order))


def date_orders(text: pl.Series) -> dict[DateOrder, pl.Series]:
    """Those values that are read differently by the order of day and month, and in which order each can be read."""
    text = text.filter(text.str.contains(SHORT_DATE)).unique(maintain_order=True)
    day_first, month_first = parse_times(text, order="dmy"), parse_times(text, order="mdy")
    differs = day_first.ne_missing(month_first)
    return {
        "dmy": text.filter(differs & day_first.is_not_null()),
        "mdy": text.filter(differs & month_first.is_not_null()),
    }


@cache
def _in_one_form(separator: str, digits: int, utc: str) -> pl.Expr:
    """A feed mostly spells all its times alike, and polars reads a form of fixed width several times as fast."""
    pattern, form = (rf"\.\d{{{digits}}}", f".%{digits}f") if digits else ("", "")
    fits = pl.col("text").str.contains(f"(?-u)^{_DATE}{separator}{_TIME}{pattern}{re.escape(utc)}$")
    form = f"%Y-%m-%d{separator}%H:%M:%S{form}{utc}"
    return pl.when(fits).then("text").str.to_datetime(form, time_unit="ns", strict=False, cache=False).cast(TIME)


def _from_text(text: pl.Series, zone: str, order: DateOrder | None) -> pl.Series:
    if (is_iso := text.str.contains(_ISO)).all():
        return _from_iso(text, zone)
    times = _from_iso(text.set(~is_iso, None), zone) if is_iso.any() else pl.Series(dtype=TIME).clear(len(text))
    others = (~is_iso).arg_true()
    return times.scatter(others, _from_other(text.gather(others), zone, order))


def _from_other(text: pl.Series, zone: str, order: DateOrder | None) -> pl.Series:
    if (is_float := text.str.contains(_HUGE_FLOAT)).any():
        text = text.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String).zip_with(is_float, text)
    if (is_number := text.str.contains(_NUMBER)).all():
        return _from_epoch_text(text, None)
    iso = _as_iso(text, order)
    times = _from_iso(iso.set(~iso.str.contains(_ISO), None), zone)
    return _from_epoch_text(text, None).zip_with(is_number, times) if is_number.any() else times


def _from_iso(text: pl.Series, zone: str) -> pl.Series:
    parts = text.to_frame("text").select(clock=_CLOCK, has_offset=_TAIL.str.contains("[+-]"))
    times, has_offset = parts["clock"], parts["has_offset"]
    if zone != "UTC":
        times = times.zip_with(text.str.ends_with("Z"), _from_datetimes(times.dt.replace_time_zone(None), zone))
    if has_offset.any():
        signed = text.str.tail(6).str.replace(":", "", literal=True).str.tail(5).cast(pl.Int64, strict=False)
        minutes = signed.sign() * (signed.abs() // 100 * 60 + signed.abs() % 100)
        clock = text.str.strip_chars_end("0123456789:").str.head(-1).to_frame("text").select(_CLOCK).to_series()
        times = (clock.to_physical() - minutes * 60 * 10**9).cast(TIME).zip_with(has_offset, times)
    return times


def _from_datetimes(values: pl.Series, zone: str) -> pl.Series:
    times = values.cast(pl.Datetime("ms")) if values.dtype == pl.Date else values
    times = times.set(times.dt.epoch("ms").abs() >= _FURTHEST / 1e6, None).dt.cast_time_unit("ns")
    if getattr(times.dtype, "time_zone", None) is None:
        times = times.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    return times.dt.convert_time_zone("UTC")


def _from_epoch_text(text: pl.Series, unit: str | None) -> pl.Series:
    """Whole and fraction apart, because a float cannot hold today's time to the nanosecond."""
    split = pl.first().str.split_exact(".", 1).struct
    whole, fraction = (
        text.set(~text.str.contains(_NUMBER), None)
        .to_frame()
        .select(
            whole=split[0].cast(pl.Int64, strict=False),
            fraction=split[1].str.head(9).str.pad_end(9, "0").cast(pl.Int64, strict=False)
            * pl.when(pl.first().str.starts_with("-")).then(-1).otherwise(1),
        )
    )
    if unit == "excel":  # spreadsheets keep milliseconds, and what is finer is rounding
        return _from_epoch(whole.clip(-(10**9), 10**9) - _EXCEL_EPOCH, fraction, unit).dt.round("1ms").cast(TIME)
    return _from_epoch(whole, fraction, unit)


def _from_epoch(whole: pl.Series, billionths: pl.Series | None, unit: str | None) -> pl.Series:
    """Without a unit, size decides: each unit is taken for the years 1973 to 2261, and seconds for any before."""
    counts = whole.fill_null(0).to_numpy()
    size = np.abs(counts.astype(np.float64))
    scale = _NANOSECONDS[unit] if unit else np.select([size < 1e11, size < 1e14, size < 1e17], [10**9, 10**6, 10**3], 1)
    nanoseconds = counts * scale
    if billionths is not None:
        nanoseconds += np.rint(billionths.fill_null(0).to_numpy() * (scale / 1e9)).astype(np.int64)
    times, unusable = pl.Series(nanoseconds).cast(TIME), size * scale >= _FURTHEST
    return times.set(whole.is_null() | pl.Series(unusable), None) if whole.has_nulls() or unusable.any() else times


def _as_iso(text: pl.Series, order: DateOrder | None) -> pl.Series:
    if not text.str.contains(_DAY_AND_CLOCK).all():
        return _rewrite(text, order)
    # A long file has few days, so each is rewritten once.
    day, clock = text.str.splitn(" ", 2).struct.unnest()
    days = day.unique()
    return day.replace_strict(days, _rewrite(days, order).str.head(11)) + clock.fill_null("00:00:00")


def _rewrite(text: pl.Series, order: DateOrder | None) -> pl.Series:
    groups = text.str.strip_chars().str.to_lowercase().str.extract_groups(_SPELLED).struct.unnest()
    return groups.select(pl.concat_str(_iso_date(order), pl.lit("T"), _iso_clock(), _iso_offset())).to_series()


def _iso_date(order: DateOrder | None) -> pl.Expr:
    first, second, third, packed = pl.col("first"), pl.col("second"), pl.col("third"), pl.col("packed")
    spellings = {
        "ymd": _date(first, second, third),
        "dmy": _date(third, second, first),
        "mdy": _date(third, first, second),
    }
    return pl.coalesce(
        pl.when(first.str.contains(r"^\d{4}"))
        .then(spellings["ymd"])
        .when(first.str.contains("^[a-z]"))
        .then(spellings["mdy"])
        .when(second.str.contains("^[a-z]"))
        .then(spellings["ymd" if order == "ymd" else "dmy"])
        .when(pl.lit(order is not None) | (first.str.zfill(2) == second.str.zfill(2)))
        .then(spellings[order or "dmy"]),
        _date(packed.str.head(4), packed.str.slice(4, 2), packed.str.tail(2)),
        pl.col("monthly") + "-01",
    )


def _date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    century = (
        pl.when(year.str.len_bytes() != 2)
        .then(pl.lit(""))
        .when(year >= "69")
        .then(pl.lit("19"))
        .otherwise(pl.lit("20"))
    )
    month = month.str.head(3).replace({name: str(number) for number, name in enumerate(_MONTHS, 1)})
    return pl.concat_str(century + year, month.str.zfill(2), day.str.zfill(2), separator="-")


def _iso_clock() -> pl.Expr:
    hour, minute, seconds = (
        pl.coalesce(name, pl.col("packed_clock").str.slice(2 * index, 2), pl.lit("00"))
        for index, name in enumerate(("hour", "minute", "seconds"))
    )
    half, number = pl.col("half"), hour.cast(pl.Int64)
    hour = pl.when(half.is_null()).then(number).when(number <= 12).then(number % 12 + 12 * (half == "p"))
    fraction = pl.coalesce("fraction", "millis", pl.lit("0"))
    return pl.concat_str(hour.cast(pl.String).str.zfill(2), minute, seconds + "." + fraction, separator=":")


def _iso_offset() -> pl.Expr:
    offset = pl.col("zone_hours") + ":" + pl.col("zone_minutes").fill_null("00")
    return pl.coalesce(offset, pl.when(pl.col("utc").is_not_null()).then(pl.lit("Z")), pl.lit(""))
