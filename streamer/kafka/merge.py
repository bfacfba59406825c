"""
Puts a stream's ticks in time order when they come from several input partitions, its sources.

The result must not depend on which source is read first, so a tick is held until no source can bring an earlier one.
A source has shown that once it has either

- brought later ticks of the same stream, or
- been read to its end, as of `patience` after the tick was known to be in Kafka.

A source that lags, or whose task is down, shows neither and is waited for. In a long backlog the second never happens
and the first may not, so there it is enough that the source's ticks as a whole have passed the held one. And a source
that runs ahead of the others is paused, which bounds what is held.

A symbol that is keyed the usual way has one source, and is never held.
"""

from collections import deque
from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from streamer.engine.columns import constant
from streamer.kafka.placement import PARTITIONERS

LEAD = 50_000  # ticks that a source may run ahead of the slowest
_NEVER = np.iinfo(np.int64).min
_NO_DEADLINES = pl.DataFrame(schema={"deadline": pl.Int64})
_FORGIVEN_MS = 60_000  # after this long with no tick out of place, a feed counts as keyed again


class Mark(msgspec.Struct, frozen=True):
    """How far one source has been read. Its task tells all the others."""

    clock: int = _NEVER  # the time of its latest ticks, in ns
    through: int = 0  # all that Kafka had of it at this Unix time, in ms, has been read
    strayed: tuple[int | None, ...] = (None,) * len(PARTITIONERS)  # when a tick was last not where each would put it


class Merge:
    """Ticks carry two columns for it: `source`, and `known`, a Unix time in ms at which they were in Kafka."""

    def __init__(self, sources: Sequence[str], topics: int) -> None:
        self.marks = dict.fromkeys(sources, Mark())
        self.held: list[pl.DataFrame] = []
        self.patience = 0  # in ms
        self._topics = topics
        self._leads: dict[str, deque[tuple[int, int, int]]] = {source: deque() for source in sources}

    @property
    def horizon(self) -> int:
        """The Unix time, in ms, up to which every source has been read."""
        return min(mark.through for mark in self.marks.values())

    @property
    def is_keyed(self) -> bool:
        """Whether one partitioner explains where every recent tick was found, so that each symbol has one source."""
        return self._topics == 1 and any(
            all((at := mark.strayed[n]) is None or mark.through - at > _FORGIVEN_MS for mark in self.marks.values())
            for n in range(len(PARTITIONERS))
        )

    def needs(self, ticks: pl.DataFrame) -> pl.Series:
        """Which of these routed ticks may have to wait for other sources."""
        if len(self.marks) > 1 and self.is_keyed:
            return ticks["joint"]
        return constant("needs", len(self.marks) > 1, len(ticks))

    def admit(self, arrived: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
        """Takes in new ticks, and gives all that may now go to the engine."""
        straight = []
        for ticks in arrived:
            if (waiting := self.needs(ticks)).any():
                self.held.append(ticks.filter(waiting))
                ticks = ticks.filter(~waiting)
            straight.append(ticks)
        return [ticks for ticks in (*self._release(), *straight) if len(ticks)]

    def _release(self) -> list[pl.DataFrame]:
        if not self.held:
            return []
        held = pl.concat([_NO_DEADLINES, *self.held], how="diagonal")
        # A tick from 2099 would stand behind ever newer ones. So once all that can precede a tick is here, it waits
        # only as long as those do.
        known = pl.col("known") + self.patience
        held = held.with_columns(deadline=pl.coalesce("deadline", pl.when(known <= self.horizon).then(known.max())))
        overdue = (held["deadline"] <= self.horizon).fill_null(False)
        ready = self._ready(held) | (overdue | ~self.needs(held)).to_numpy()
        self.held = [] if ready.all() else [held.filter(~ready).rechunk()]
        return [held.filter(ready).sort("time", "source", maintain_order=True)]

    def _ready(self, held: pl.DataFrame) -> np.typing.NDArray[np.bool_]:
        if len(held) > 4 * LEAD * len(self.marks):  # pausing prevents this unless the feed is far out of time order
            return np.ones(len(held), dtype=np.bool_)
        held = held.select("source", "known", pl.col("time").cast(pl.Int64), stream=pl.col("stream").rank("dense"))
        stream, time, known = (held[column].to_numpy() for column in ("stream", "time", "known"))
        # The earlier of a source's last two ticks, so that one stamped in 2099 releases nothing.
        reached = (
            held.group_by("source", "stream").agg(pl.col("time").tail(2).min(), pl.len()).filter(pl.col("len") > 1)
        )
        by_source = reached.partition_by("source", as_dict=True)
        trust_clocks = self.is_keyed or len(held) > LEAD

        waits = np.zeros(len(held), dtype=np.bool_)
        for source, mark in self.marks.items():
            passed = np.full(stream.max() + 1, _NEVER)
            if (seen := by_source.get((source,))) is not None:
                passed[seen["stream"].to_numpy()] = seen["time"].to_numpy()
            if trust_clocks:
                passed = np.maximum(passed, mark.clock)
            waits |= (time >= passed[stream]) & (known + self.patience > mark.through)

        first_waiting = np.full(stream.max() + 1, np.iinfo(np.int64).max)
        np.minimum.at(first_waiting, stream[waits], time[waits])
        return np.asarray(time < first_waiting[stream])

    def note_read(self, source: str, known: int, ticks: pl.DataFrame) -> None:
        """Counts routed ticks of one of this task's own sources towards its lead, whoever owns them."""
        if count := int(self.needs(ticks).sum()):
            self._leads[source].append((self.marks[source].clock, known, count))

    def lead(self, source: str) -> int:
        """How many of the ticks that it has brought may still be held somewhere, for want of a slower source."""
        batches = self._leads[source]
        for age, (clock, known, _) in enumerate(reversed(batches)):
            if all(mark.clock >= clock or mark.through >= known + self.patience for mark in self.marks.values()):
                while len(batches) > age:
                    batches.popleft()
                break
        return sum(count for _, _, count in batches)
