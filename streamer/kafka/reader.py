"""A task's consumer: live, with what is known of each partition's end, and in recovery, up to given offsets."""

import asyncio
import time
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from streamer.kafka.clients import DEADLINE, in_time
from streamer.kafka.journal import Read

CONSUMER_OPTIONS = {"fetch_max_wait_ms": 100, "max_partition_fetch_bytes": 2 << 20, "max_poll_records": 100_000}
BACKLOG = 5_000  # records in one poll
_CATCH_UP_MS = 8


class Batch(NamedTuple):
    read: Read
    records: list[ConsumerRecord]


def columns_of(
    records: Sequence[ConsumerRecord], topic: str
) -> tuple[list[bytes | None], list[bytes | None], str, list[int], list[int]]:
    """What a decoder takes."""
    values, keys = [record.value for record in records], [record.key for record in records]
    return values, keys, topic, [record.timestamp for record in records], [record.offset for record in records]


class _Sighting(NamedTuple):
    """The broker gave this end of a partition at some moment between two Unix times, in ms."""

    end: int
    asked: int
    answered: int


class _Ends:
    """Only a broker's answer shows that a partition has been read to its end. An empty poll proves nothing."""

    def __init__(self) -> None:
        self.latest = _Sighting(0, 0, 0)
        self._ahead: deque[_Sighting] = deque(maxlen=4096)
        self._through = 0

    def sighted(self, end: int | None, answered: int | None) -> None:
        # We may have been suspended since the broker answered, but it was not asked before its previous answer came.
        if end is not None and answered is not None and answered > self.latest.answered:
            self.latest = _Sighting(end, self.latest.answered, answered)
            self._ahead.append(self.latest)

    def read_to(self, source: TopicPartition, position: int) -> Read:
        known = next((seen.answered for seen in self._ahead if seen.end >= position), int(1000 * time.time()))
        while self._ahead and self._ahead[0].end <= position:
            self._through = self._ahead.popleft().asked
        return Read(source.topic, source.partition, position, known, self._through)


class Reader:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self.lag: dict[TopicPartition, int] = {}
        self._ends: dict[TopicPartition, _Ends] = {}
        self._fetched: dict[TopicPartition, list[ConsumerRecord]] = defaultdict(list)

    async def bounds(self, partitions: list[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that are there to be read."""
        first = await in_time(self._consumer.beginning_offsets(partitions))
        end = await in_time(self._consumer.end_offsets(partitions))
        return {partition: range(first[partition], end[partition]) for partition in partitions}

    def open(self, positions: Mapping[TopicPartition, int]) -> None:
        self._consumer.assign(list(positions))
        for partition, position in positions.items():
            self._consumer.seek(partition, position)
        self._ends = {partition: _Ends() for partition in positions}
        self._fetched.clear()

    def set_paused(self, partition: TopicPartition, paused: bool) -> None:
        (self._consumer.pause if paused else self._consumer.resume)(partition)

    async def poll(self, seconds: float) -> list[Batch]:
        """A batch, perhaps empty, for each open partition."""
        early = await self._consumer.getmany()
        fresh = await self._consumer.getmany(timeout_ms=self._catch_up_ms(early) if early else 1000 * seconds)
        batches = []
        for partition, ends in self._ends.items():
            position = await self._consumer.position(partition)
            ends.sighted(self._consumer.highwater(partition), self._consumer.last_poll_timestamp(partition))
            self.lag[partition] = max(0, ends.latest.end - position)
            records = early.get(partition, []) + fresh.get(partition, [])
            batches.append(Batch(ends.read_to(partition, position), records))
        return batches

    def _catch_up_ms(self, early: Mapping[TopicPartition, list[ConsumerRecord]]) -> float:
        """A fetch is answered with the first records to come. If that was a while ago, more are a round trip away."""
        if sum(map(len, early.values())) >= BACKLOG:
            return 0
        age: float = 1000 * time.time() - max(map(self._consumer.last_poll_timestamp, early))
        return min(age / 2, _CATCH_UP_MS) if age > 2 else 0

    async def take(self, partition: TopicPartition, end: int) -> list[ConsumerRecord]:
        """The next records of an open partition, up to `end`."""
        fetched = self._fetched[partition]
        while await self._consumer.position(partition) < end:
            fetched += await self._fetch(partition)
        cut = bisect_left(fetched, end, key=lambda record: record.offset)
        taken, fetched[:cut] = fetched[:cut], []
        return taken

    async def scan(self, partition: TopicPartition, offsets: range) -> AsyncIterator[ConsumerRecord]:
        """Only these offsets: what has come since may be from a later owner, and not fit what else we have read."""
        self.open({partition: offsets.start})
        while await self._consumer.position(partition) < offsets.stop:
            for record in await self._fetch(partition):
                if record.offset < offsets.stop:
                    yield record

    async def _fetch(self, partition: TopicPartition) -> list[ConsumerRecord]:
        """Waits for the position to move, as it also does over markers and aborted records."""
        start, records = await self._consumer.position(partition), {}
        async with asyncio.timeout(DEADLINE):
            while await self._consumer.position(partition) == start:
                records = await self._consumer.getmany(partition, timeout_ms=50)
        return list(records.get(partition, []))
