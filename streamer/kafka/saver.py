"""When a task takes a snapshot, and how much of it goes into each commit."""

import random
import time
from collections.abc import Iterator
from itertools import islice

from streamer.kafka import snapshots

_BYTES_PER_SECOND = 4 << 20  # the larger the state, the more rarely it is saved
_LONGEST_REPLAY = 5.0  # seconds of work that a recovery may have to do again
_WHEN_IDLE = 60  # times as rarely


class Saver:
    def __init__(self, every: float, slot: int, offset: int, end: int) -> None:
        """The latest snapshot is in `slot`, at or after `offset` of a state partition that ends at `end`."""
        self.offset, self.end = offset, end
        self._work = 0.0  # seconds spent on steps since the snapshot was taken
        self._has_changed = False
        self.size = 0
        self._every, self._slot = every * random.uniform(0.8, 1.2), slot  # so that tasks do not save in step
        self._taken = time.monotonic()
        self._records: Iterator[tuple[str, bytes]] | None = None
        self._began = end

    @property
    def is_saving(self) -> bool:
        return self._records is not None

    @property
    def is_due(self) -> bool:
        age = time.monotonic() - self._taken
        if self.is_saving or age < self.size / _BYTES_PER_SECOND:
            return False
        return self._work > _LONGEST_REPLAY or age > self._every * (1 if self._has_changed else _WHEN_IDLE)

    def note_work(self, seconds: float, changed: bool) -> None:
        self._work += seconds
        self._has_changed |= changed

    def begin(self, parts: list[memoryview]) -> None:
        self._records = snapshots.cut(parts, 1 - self._slot)
        self._taken, self._began, self.size = time.monotonic(), self.end, sum(map(len, parts))
        self._work, self._has_changed = 0.0, False

    def next_records(self, count: int) -> dict[str, bytes]:
        return dict(islice(self._records or (), count))

    def manifest_committed(self) -> None:
        self._records, self._slot, self.offset = None, 1 - self._slot, self._began
