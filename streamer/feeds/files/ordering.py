"""
Ticks from any number of files, in any order, given back in time order.

They wait in a temporary file, in sorted blocks. Only blocks that overlap in time are ever in memory together, so files
in time order, or newest first, stream through whatever their size.
"""

import io
import weakref
from collections import Counter
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np
import polars as pl

from streamer.feeds.decoded import join

_BLOCK_ROWS = 32_768
_BATCH_ROWS = 131_072
_IN_MEMORY_BYTES = 16 * 2**20


class _Shelf:
    """Frames set aside until they are needed."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, frame: pl.DataFrame) -> range:
        start = self._file.seek(0, io.SEEK_END)
        return range(start, start + self._file.write(frame.write_ipc_stream(None).getbuffer()))

    def get(self, place: range) -> pl.DataFrame:
        self._file.seek(place.start)
        return pl.read_ipc_stream(self._file.read(len(place)))


class _Block(NamedTuple):
    first: int  # its earliest time
    file: int
    place: range


class Ordering:
    """Ticks of equal time keep the order of their files, and of their rows: from the bottom, if newest is first."""

    def __init__(self) -> None:
        self._shelf = _Shelf()
        self._blocks: list[_Block] = []
        self._rises = Counter[int]()  # by file: how many more steps go forward in time than back

    def add(self, ticks: pl.DataFrame, file: int) -> None:
        steps = np.diff(ticks["time"].to_physical().to_numpy())
        self._rises[file] += int(np.sign(steps).sum())
        for block in (ticks.sort("time", maintain_order=True) if (steps < 0).any() else ticks).iter_slices(_BLOCK_ROWS):
            self._blocks.append(_Block(block["time"].to_physical()[0], file, self._shelf.put(block)))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        blocks = sorted(self._blocks, key=lambda block: (block.first, self._rank(block)))
        waiting: dict[tuple[int, int], pl.DataFrame] = {}
        loaded = 0
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            ticks = self._shelf.get(block.place)
            if self._rises[block.file] < 0:
                ticks = ticks.sort("time", "origin", descending=[False, True], maintain_order=True)
            waiting[self._rank(block)] = ticks
            loaded += ticks.height
            if following is None or loaded >= _BATCH_ROWS:
                loaded = 0
                yield from self._release(waiting, following)

    def _release(
        self, waiting: dict[tuple[int, int], pl.DataFrame], following: _Block | None
    ) -> Iterator[pl.DataFrame]:
        """Take out all that comes before the following block."""
        ready = []
        for rank in sorted(waiting):
            ticks = waiting.pop(rank)
            count = ticks.height
            if following:
                times = ticks["time"].to_physical()
                count = times.search_sorted(following.first, "right" if rank < self._rank(following) else "left")
            ready.append(ticks.head(count))
            if count < ticks.height:
                waiting[rank] = ticks.slice(count)
        merged = join(ready)
        merged = merged if merged["time"].is_sorted() else merged.sort("time", maintain_order=True)
        for batch in merged.iter_slices(2 * _BATCH_ROWS):
            yield batch.rechunk()

    def _rank(self, block: _Block) -> tuple[int, int]:
        return block.file, -block.place.start if self._rises[block.file] < 0 else block.place.start
