"""CSV and its relatives: find the separator and the header, then cut the text into cells."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import polars as pl

from streamer.errors import RefusedError
from streamer.feeds.decoded import rejects_of
from streamer.feeds.files.names import UNNAMED, by_meaning, is_known
from streamer.feeds.files.table import BLOCK, MAX_COLUMNS, Piece, Table, blocks

_SEPARATORS = "\t;|,"  # the comma comes last, because it is also a decimal mark
_HEAD_LINES = 200
_VALUE = re.compile(r"[-+$€£]?[\d.][-+\d.,:/ TZe]*|\d\d?[- ][A-Za-z]{3}[- ]\d.*")
_MAX_CELLS = 8 * BLOCK  # in a block; only rows that are far shorter than the header can reach it


class _Header(NamedTuple):
    names: list[str]
    lines: int  # before the first row of data


def from_delimited(path: Path, start: str) -> Table:
    """`start` is the first block of the file's text."""
    lines = [line.rstrip("\n") for line in islice(io.StringIO(start), _HEAD_LINES)]
    if any(line.count(separator) > MAX_COLUMNS for line in lines for separator in _SEPARATORS):
        raise RefusedError(f"it has more than {MAX_COLUMNS:,} columns")
    present = [separator for separator in _SEPARATORS if any(separator in line for line in lines)] or [","]
    tables = {separator: [_cells(line, separator) for line in lines] for separator in present}
    separator = max(tables, key=lambda separator: _fit(tables[separator]))
    rows = tables[separator]
    if not _fit(rows)[0] and max(line.count(" ") for line in lines) <= MAX_COLUMNS:
        spaced = [_cells(line.strip(), " ") for line in lines]
        separator, rows = (" ", spaced) if _fit(spaced)[0] else (separator, rows)
    header = _find_header(rows)
    return Table(header.names, lambda wanted: _pieces(path, separator, header, wanted), separator)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:  # a cell of more than 128 KiB
        return [line[:100]]


def _fit(rows: list[list[str]]) -> tuple[bool, int]:
    filled = [row for row in rows if any(row)]
    return 2 * sum(len(row) > 1 for row in filled) > len(filled), max(map(_known, rows[:30]))


def _known(row: list[str]) -> int:
    return sum(map(is_known, row[:100]))


def _find_header(rows: list[list[str]]) -> _Header:
    """Of the rows above the data, the one that looks most like a header. Without one, columns go by number."""
    width = mode([len(row) for row in rows if any(row)] or [1])
    values = [sum(bool(_VALUE.fullmatch(cell)) for cell in row[:100]) for row in rows]
    data = next((at for at, row in enumerate(rows) if len(row) >= width and values[at] >= min(2, width)), len(rows))
    if stacked := _stacked_header(rows[:data]):
        return stacked
    candidates = [
        at
        for at, row in enumerate(rows[: data + 1])
        if any(row) and (not values[at] or (_known(row) and not _VALUE.fullmatch(row[0])))
    ]
    if not candidates:
        return _Header([UNNAMED.format(number) for number in range(1, width + 1)], 0)
    best = max(candidates, key=lambda at: (len(rows[at]) >= width - 1, _known(rows[at]), sum(map(bool, rows[at]))))
    return _Header(rows[best], best + 1)


def _stacked_header(rows: list[list[str]]) -> _Header | None:
    """pandas, and so yfinance, writes fields and tickers on two rows, and the name of the dates on a third."""
    for at in range(2, len(rows)):
        upper, lower, last = rows[at - 2 : at + 1]
        dated = by_meaning(last[:1]).keys() & {"date", "time"}
        if dated and not any(last[1:]) and len(upper) == len(lower) > 1 and all(upper[1:] + lower[1:]):
            return _Header([last[0], *map(" ".join, zip(upper[1:], lower[1:], strict=True))], at + 1)
    return None


def _pieces(path: Path, separator: str, header: _Header, wanted: Sequence[int]) -> Iterator[Piece]:
    width, first = len(header.names), header.lines + 1
    for block, done in _whole_rows(blocks(path, header.lines)):
        if len(wanted) > 4 and block.count("\n") * len(wanted) > _MAX_CELLS:
            raise RefusedError(f"from row {first:,} on, its rows have far fewer cells than its header")
        cells = _cut(_single_spaced(block) if separator == " " else block, separator, width, wanted)
        origins = pl.int_range(first, first + cells.height, eager=True)
        first += cells.height
        # A cell past the header's last means that the others may have moved, as with an unquoted 1,234.5.
        too_long = cells[str(width)].str.strip_chars().fill_null("") != ""
        rejects = rejects_of(origins.filter(too_long), reason="malformed", detail="more cells than the header")
        if rejects.height:
            cells, origins = cells.filter(~too_long), origins.filter(~too_long)
        yield Piece([cells[str(position)] for position in wanted], origins, done, rejects)


def _single_spaced(block: str) -> str:
    """Columns that are lined up with spaces have runs of them."""
    return str(pl.Series([block]).str.replace_all(" +", " ").str.replace_all("(?m)^ ", "").item())


def _whole_rows(runs: Iterator[tuple[str, float]]) -> Iterator[tuple[str, float]]:
    """A quoted cell can hold line breaks, so a block that ends inside one hands its last lines on to the next."""
    carried = ""
    for run, done in runs:
        block = carried + run
        cut = _last_row_start(block) if '"' in block and block.count('"') % 2 else len(block)
        carried = block[cut:]
        yield block[:cut], done
    if carried:
        yield carried, 1.0


def _last_row_start(block: str) -> int:
    """Where the row with the open quote starts, or the block's end if it is too far back to be anything but a stray."""
    start, quotes = len(block), 0
    while start > max(0, len(block) - csv.field_size_limit()):
        end, start = start, block.rfind("\n", 0, start - 1) + 1
        quotes += block.count('"', start, end)
        if quotes % 2:
            return start or len(block)
    return len(block)


def _cut(block: str, separator: str, width: int, wanted: Sequence[int]) -> pl.DataFrame:
    """The wanted columns and the one past the last, as text, named by their positions."""
    positions = sorted({*wanted, width})
    header = separator.join(map(str, range(width + 1)))
    try:
        source = f"{header}\n{block}".encode()
        return pl.read_csv(
            source, separator=separator, columns=positions, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.ComputeError:  # a stray quote, which must spoil no line but its own
        rows = [_cells(line, separator) for line in block.removesuffix("\n").split("\n")]
        columns = {str(at): [row[at] or None if at < len(row) else None for row in rows] for at in positions}
        return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
