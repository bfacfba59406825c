"""A file as named columns that can be read a piece at a time, more than once."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import polars.selectors as cs

from streamer.errors import RefusedError
from streamer.feeds.decoded import NO_REJECTS

BLOCK = 4 * 2**20  # characters of text read at once, and the longest line
MAX_COLUMNS = 20_000

_PARTS = 16
_PIECE_CELLS = 1_000_000
_LONGEST_CELL = 256  # more than a symbol may have. Parquet stores a repeated text once, however large
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma} | {b"BZh%d" % n: bz2 for n in range(1, 10)}


class Piece(NamedTuple):
    cells: list[pl.Series]  # the columns that were asked for
    origins: pl.Series  # each row's number in the file
    done: float  # the share of the file read so far
    rejects: pl.DataFrame = NO_REJECTS  # rows that could not even be cut into cells


@dataclass(frozen=True)
class Table:
    names: list[str]
    pieces: Callable[[Sequence[int]], Iterator[Piece]]  # takes the positions of columns
    separator: str | None = None

    def __post_init__(self) -> None:
        if len(self.names) > MAX_COLUMNS:
            raise RefusedError(f"it has {len(self.names):,} columns, and the limit is {MAX_COLUMNS:,}")


def magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


@contextmanager
def open_text(path: Path) -> Iterator[tuple[Any, Callable[[], float]]]:
    """The file's text, and a way to ask what share of it has been read."""
    start, size = magic(path), max(path.stat().st_size, 1)
    codec = next((codec for mark, codec in _COMPRESSED.items() if start.startswith(mark)), None)
    with path.open("rb") as raw, io.TextIOWrapper(codec.open(raw) if codec else raw, "utf-8-sig", "replace") as text:
        yield text, lambda: raw.tell() / size


def blocks(path: Path, skip_lines: int = 0) -> Iterator[tuple[str, float]]:
    """Runs of whole lines, each with the share of the file read so far."""
    with open_text(path) as (text, done):
        for _ in range(skip_lines):
            text.readline(BLOCK)
        while block := _read_block(text):
            rest = text.readline(BLOCK)
            if len(rest) == BLOCK:
                raise RefusedError(f"it has a line of more than {BLOCK:,} characters")
            yield block + rest, done()


def _read_block(text: Any) -> str:
    """A row costs memory however short it is, so a block of very short lines ends early."""
    parts, lines = list[str](), 0
    while len(parts) < _PARTS and lines < BLOCK // _PARTS and (part := text.read(BLOCK // _PARTS + 1)):
        parts.append(part)
        lines += part.count("\n")
    return "".join(parts)


def from_frame(frame: pl.LazyFrame) -> Table:
    """Parquet, Arrow, or anything else that polars can scan."""
    names = frame.collect_schema().names()
    labels = cs.categorical() | cs.enum()
    frame = frame.with_columns(cs.string().str.head(_LONGEST_CELL), labels.cat.slice(0, _LONGEST_CELL))
    # A time of day comes as a time, whose plain cast to text would drop the fraction, or as a span since midnight.
    frame = frame.with_columns(cs.duration().dt.total_nanoseconds().cast(pl.Time, strict=False))
    frame = frame.with_columns(cs.time().dt.to_string("%H:%M:%S%.f"))

    def pieces(wanted: Sequence[int]) -> Iterator[Piece]:
        total, first = frame.select(pl.len()).collect().item(), 1
        chosen = frame.select(pl.nth(position).alias(str(index)) for index, position in enumerate(wanted))
        for batch in chosen.collect_batches(chunk_size=max(100, _PIECE_CELLS // len(wanted))):
            end = first + batch.height
            yield Piece(batch.get_columns(), pl.int_range(first, end, eager=True), (end - 1) / max(total, 1))
            first = end

    return Table(names, pieces)
