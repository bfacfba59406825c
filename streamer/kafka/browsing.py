"""Looking at topics from outside the group, for `regimed tail` and `regimed check`."""

from collections.abc import AsyncGenerator, Mapping

from aiokafka import ConsumerRecord, TopicPartition

from streamer.errors import RefusedError
from streamer.kafka import clients, topics
from streamer.kafka.reader import CONSUMER_OPTIONS, Reader
from streamer.kafka.settings import KafkaSettings


async def follow(settings: KafkaSettings, topic: str, back: int | None) -> AsyncGenerator[list[ConsumerRecord]]:
    """Committed records without end, from `back` offsets before each partition's end, or with None from its start."""
    async with clients.admin(settings) as admin, clients.consumer(settings, **CONSUMER_OPTIONS) as consumer:
        if not (counts := await topics.partition_counts(admin, [topic])):
            raise RefusedError(f"the topic {topic} does not exist. `regimed run` creates it")
        reader = Reader(consumer)
        bounds = await reader.bounds(topics.partitions_of(counts))
        reader.open({partition: _last(there, back).start for partition, there in bounds.items()})
        while True:
            records = [record for batch in await reader.poll(5) for record in batch.records]
            if not records:  # a silent topic, or a dead broker?
                await topics.partition_counts(admin, [topic])
            yield sorted(records, key=lambda record: record.timestamp)


async def latest(
    settings: KafkaSettings, counts: Mapping[str, int], total: int
) -> dict[TopicPartition, list[ConsumerRecord]]:
    """About `total` records, from the ends of all partitions."""
    partitions = topics.partitions_of(counts)
    async with clients.consumer(settings, **CONSUMER_OPTIONS) as consumer:
        reader = Reader(consumer)
        return {
            partition: [record async for record in reader.scan(partition, _last(there, total // len(partitions) + 1))]
            for partition, there in (await reader.bounds(partitions)).items()
        }


def _last(offsets: range, count: int | None) -> range:
    return offsets if count is None else range(max(offsets.start, offsets.stop - count), offsets.stop)
