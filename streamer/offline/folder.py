"""The files of `replay --out`, written in memory that does not grow with the input."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from streamer.errors import RefusedError
from streamer.records import Output, to_json
from streamer.watch.board import Board
from streamer.watch.history import Whole
from streamer.watch.views import report

_TABLES = ("scores", "surfaces", "forecasts")
_FILES = (*(f"{kind}.parquet" for kind in _TABLES), "alerts.jsonl", "report.html")
_PART_ROWS = 200_000


class Folder:
    """Works in `scratch`, a directory inside `out`, so that a replay that fails leaves the last one's files whole."""

    def __init__(self, out: Path, scratch: Path) -> None:
        self._out, self._scratch = out, scratch
        self._board = Board(Whole)
        self._waiting = {kind: [getattr(Output(), kind)] for kind in _TABLES}
        self._parts: dict[str, list[Path]] = {kind: [] for kind in _TABLES}

    def take(self, output: Output) -> None:
        self._board.take(output)
        with (self._scratch / "alerts.jsonl").open("ab") as alerts:
            alerts.writelines(line + b"\n" for line in to_json(output.alerts))
        for kind, frames in self._waiting.items():
            if len(rows := getattr(output, kind)):
                frames.append(rows)
            if sum(map(len, frames)) >= _PART_ROWS:
                self._write_part(kind)

    def finish(self, title: str, summary: str) -> None:
        for kind in _TABLES:
            self._write_part(kind)
            with _as_os_error():
                pl.scan_parquet(self._parts[kind], glob=False).sink_parquet(self._scratch / f"{kind}.parquet")
        (self._scratch / "report.html").write_text(report(self._board, title, summary), "utf-8")
        for name in _FILES:
            (self._scratch / name).replace(self._out / name)

    def _write_part(self, kind: str) -> None:
        rows, parts = pl.concat(self._waiting[kind]), self._parts[kind]
        parts.append(self._scratch / f"{kind}-{len(parts)}.part")
        with _as_os_error():
            rows.write_parquet(parts[-1], compression="lz4", statistics=False)
        self._waiting[kind] = [rows.clear()]


@contextmanager
def _as_os_error() -> Iterator[None]:
    """polars reports a full disk as a fault of its own."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).rpartition("IO error: ")[2]) from None


@contextmanager
def open_folder(out: Path, inputs: list[Path]) -> Iterator[Folder]:
    try:
        _check_room(out, inputs)
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".replay-", dir=out) as scratch:
            yield Folder(out, Path(scratch))
    except OSError as error:
        raise RefusedError(f"--out: cannot write in {out}: {error.strerror or error}") from None


def _check_room(out: Path, inputs: list[Path]) -> None:
    if any("\udc80" <= letter <= "\udcff" for letter in str(out)):  # polars cannot open such a path
        raise RefusedError(f"--out: {out} is not text in this locale; name another folder")
    if out.is_file():
        raise RefusedError(f"--out: {out} is a file; name a folder")
    for target in (out / name for name in _FILES):
        if target.is_dir():
            raise RefusedError(f"--out: {target} is a folder, where a file must go")
        if target.exists() and any(each.exists() and each.samefile(target) for each in inputs):
            raise RefusedError(f"--out: the results would replace the input {target}; name another folder")
