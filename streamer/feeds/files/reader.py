"""The way in for files: `read_files`."""

import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from streamer.errors import RefusedError
from streamer.feeds.decoded import Decoded, join
from streamer.feeds.files.ahead import one_ahead
from streamer.feeds.files.delimited import from_delimited
from streamer.feeds.files.ordering import Ordering
from streamer.feeds.files.recordings import Recording, from_json
from streamer.feeds.files.rows import Rows
from streamer.feeds.files.summary import Summary
from streamer.feeds.files.table import Table, blocks, from_frame, magic
from streamer.feeds.settings import FileOptions, MessageSettings

_SUFFIXES = r"(?i)(\.(csv|tsv|txt|dat|parquet|pq|arrow|feather|json|jsonl|ndjson|gz|bz2|xz))+$"
_UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Reading:
    """The ticks of some files, in batches, in time order. `summary` is complete before the first batch."""

    def __init__(self) -> None:
        self.summary = Summary()
        self._ticks = Ordering()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return one_ahead(self._ticks)

    def frame(self) -> pl.DataFrame:
        """All the ticks at once."""
        return join(list(self._ticks))

    def _add(self, decoded: Decoded, rows: int, file: int, name: str) -> None:
        self.summary.add(decoded, rows, name)
        self._ticks.add(decoded.ticks, file)


def read_files(
    paths: Sequence[Path],
    options: FileOptions | None = None,
    messages: MessageSettings | None = None,
    progress: Callable[[float], object] = lambda done: None,
) -> Reading:
    """
    Read the files through once, telling `progress` the share that is done.

    So whatever is wrong with any of them raises `RefusedError` here, before a single tick has been acted on.
    """
    reading = Reading()
    for number, path in enumerate(map(Path, paths)):
        try:
            if (source := _open(path, options or FileOptions(), messages or MessageSettings())) is None:
                reading.summary.notes.setdefault("it has no rows", []).append(path.name)
                continue
            for decoded, rows, done in one_ahead(source):
                reading._add(decoded, rows, number, path.name)
                progress((number + done) / len(paths))
        except (RefusedError, *_UNREADABLE) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
            raise RefusedError(f"{path}: {cause}") from None
        for note in source.notes:
            reading.summary.notes.setdefault(note, []).append(path.name)
    progress(1)
    if not reading.summary.ticks:
        raise RefusedError(" ".join([f"no ticks in {', '.join(map(str, paths))}.", *reading.summary.lines()]))
    return reading


def _open(path: Path, options: FileOptions, messages: MessageSettings) -> Rows | Recording | None:
    if path.exists() and not path.is_file():
        raise RefusedError("it is a folder or a pipe. Name the files themselves")
    start = magic(path)
    source: Table | Recording | None
    if start.startswith(b"PAR1"):
        source = from_frame(pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False))
    elif start.startswith(b"ARROW1"):
        source = from_frame(pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False))
    else:
        source = _open_text(path, options, messages)
    if not isinstance(source, Table):
        return source
    first = next(
        (piece for piece in source.pieces(range(len(source.names))) if len(piece.origins) or piece.rejects.height), None
    )
    return first and Rows(source, first, options.symbol or re.sub(_SUFFIXES, "", path.name) or path.name, options)


def _open_text(path: Path, options: FileOptions, messages: MessageSettings) -> Table | Recording | None:
    start, _ = next(blocks(path), ("", 0))
    if start.count("\0", 0, 1000) > 3:
        raise RefusedError("it is neither UTF-8 text nor Parquet. Unzip it, or save it as CSV UTF-8")
    if not start or start.isspace():
        return None
    is_json = re.search(r'(?m)^[ \t]*(\{\s*"|\[\s*[\[{"\d])', start[:1000])
    return from_json(path, messages, options) if is_json else from_delimited(path, start)
