"""Sending records in batches, and one task's transactions."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.structs import OffsetAndMetadata, RecordMetadata

from streamer.kafka.clients import DEADLINE
from streamer.kafka.placement import partition_of

_RECORDS_PER_PRODUCER = 2_000_000_000  # aiokafka's sequence numbers turn negative at 2**31


class Mail(NamedTuple):
    """Records for one topic. With no `partition`, each goes where its key belongs."""

    topic: str
    keys: Sequence[str | None]
    values: Sequence[bytes]
    partition: int | None = None


class Packed(NamedTuple):
    batch: BatchBuilder
    topic: str
    partition: int


async def pack(producer: AIOKafkaProducer, mail: Iterable[Mail]) -> list[Packed]:
    """The records in batches, in order within each partition."""
    sorted_out: dict[tuple[str, int], list[tuple[bytes | None, bytes]]] = defaultdict(list)
    for topic, keys, values, partition in mail:
        count = len(await producer.partitions_for(topic))
        for key, value in zip(keys, values, strict=True):
            place = partition_of(key or "", count) if partition is None else partition
            sorted_out[topic, place].append((None if key is None else key.encode(), value))
    packed = []
    for (topic, place), records in sorted_out.items():
        packed.append(Packed(batch := producer.create_batch(), topic, place))
        for name, value in records:
            while batch.append(key=name, value=value, timestamp=None) is None:  # full; an empty one takes anything
                packed.append(Packed(batch := producer.create_batch(), topic, place))
    return packed


async def deliver(producer: AIOKafkaProducer, packed: Iterable[Packed]) -> list[RecordMetadata]:
    """Returns where each batch landed, once the brokers have acknowledged them all."""
    deliveries = [await producer.send_batch(batch, topic, partition=partition) for batch, topic, partition in packed]
    return await asyncio.gather(*deliveries)


class Writer:
    """After any exception the outcome of the commit is unknown: the caller must drop the producer and recover."""

    def __init__(self, producer: AIOKafkaProducer, group: str) -> None:
        self._producer, self._group = producer, group
        self._records = 0

    async def commit(
        self, mail: list[Mail], offsets: Mapping[TopicPartition, OffsetAndMetadata]
    ) -> list[RecordMetadata]:
        """All of it becomes visible at once, or none of it. Returns where each batch landed."""
        self._records += sum(len(letters.values) for letters in mail)
        if self._records > _RECORDS_PER_PRODUCER:
            raise KafkaError("the producer is due for renewal")
        async with asyncio.timeout(DEADLINE):
            await self._producer.begin_transaction()
            # 1. See every record acknowledged: aiokafka would commit after a refused send, and lose it silently.
            landed = await deliver(self._producer, await pack(self._producer, mail))
            # 2. Only then the offsets: while the brokers add them to the transaction, they turn its records away.
            if offsets:
                await self._producer.send_offsets_to_transaction(offsets, self._group)
            # 3. Commit. The brokers refuse if another producer has started under our id since we did.
            await self._producer.commit_transaction()
        return landed
