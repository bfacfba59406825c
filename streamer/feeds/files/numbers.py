"""Numbers as spreadsheets write them: with either decimal mark, thousands apart, and a currency sign."""

import polars as pl

from streamer.feeds.settings import DecimalMark

_BLANKS = ["", "-", "--", ".", "null", "none", "na", "n/a", "#n/a", "#n/a n/a", "nd", "nat", "\\n"]
_DECORATION = r"[\s'\u2019\p{Sc}%\x22]"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def tidy(cells: pl.Series) -> pl.Series:
    """Text without its padding, and null for each way of writing that a value is missing."""
    if cells.dtype != pl.String:
        return cells
    text = cells.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(_BLANKS), None)


def parse_numbers(cells: pl.Series, mark: DecimalMark) -> tuple[pl.Series, pl.Series]:
    """
    The numbers, and the cells with blanks as null. A cell that cannot be read is null only in the first.

    >>> parse_numbers(pl.Series(["1.234,5 €", "(2,5)", "n/a"]), "comma")[0].to_list()
    [1234.5, -2.5, None]
    """
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64), cells
    cells = cells.cast(pl.String)
    if mark == "point" and (numbers := cells.cast(pl.Float64, strict=False)).null_count() == cells.null_count():
        return numbers, cells
    cells = tidy(cells)
    text, (decimal, group) = _bare(cells), _MARKS[mark]
    text = text.set(text.str.contains(group) & ~text.str.contains(_grouped(decimal, group)), None)
    return text.str.replace_all(group, "").str.replace(decimal, ".").cast(pl.Float64, strict=False), cells


def decimal_marks(cells: pl.Series) -> dict[DecimalMark, pl.Series]:
    """The cells whose meaning depends on the decimal mark, under each mark with which they can be read."""
    text = cells.filter(cells.str.contains(r"[.,]"))
    point, comma = parse_numbers(text, "point")[0], parse_numbers(text, "comma")[0]
    return {"point": text.filter(point.is_not_null()), "comma": text.filter(comma.is_not_null())}


def _bare(cells: pl.Series) -> pl.Series:
    text = cells.str.replace_all(_DECORATION, "").str.replace("−", "-", literal=True)
    return text.str.replace(r"^\((.*)\)$", "-$1")


def _grouped(decimal: str, group: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}({group}\d\d)*({group}\d{{3}})+({decimal}\d*)?$"
