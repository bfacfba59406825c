"""Starting is restoring: load the snapshot, then take the journal's steps again and drop what they give."""

import asyncio
import time
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import CoordinatorLoadInProgressError, KafkaError

from streamer import logs
from streamer.kafka import clients, snapshots
from streamer.kafka.clients import in_time
from streamer.kafka.journal import Bookmark, Step
from streamer.kafka.pipeline import Pipeline, name_of
from streamer.kafka.reader import Batch, Reader
from streamer.kafka.saver import Saver
from streamer.kafka.settings import KafkaSettings
from streamer.kafka.shared import Shared
from streamer.kafka.topics import Layout, cannot_recover


class Recovered(NamedTuple):
    pipeline: Pipeline
    saver: Saver
    journal_end: int
    must_save: bool  # no snapshot records yet where a new partition starts, or that streams were restarted


async def recover(number: int, layout: Layout, shared: Shared, admin: AIOKafkaAdminClient, reader: Reader) -> Recovered:
    """Only to be called once the task's producer has started, which fences the former owner and settles its commit."""
    settings = shared.config.kafka
    state, journal, exchange = (TopicPartition(topic, number) for topic in settings.internal_topics)
    read = [*layout.sources_of(number), exchange]
    offsets = await in_time(admin.list_consumer_group_offsets(settings.group, partitions=read))
    if not offsets:  # how aiokafka reports a coordinator that is not ready
        raise CoordinatorLoadInProgressError
    bookmark = msgspec.json.decode(offsets[exchange].metadata, type=Bookmark) if offsets[exchange].metadata else None
    bounds = await reader.bounds([state, journal, *read])
    await _require_settled(settings, journal, bounds[journal].stop)

    pipeline = await shared.turns.compute(Pipeline, number, layout, shared.config, shared.references)
    start = max(bounds[state].start, bookmark.snapshot if bookmark else 0)
    records = {
        record.key.decode(errors="replace"): record.value or b""
        async for record in reader.scan(state, range(start, bounds[state].stop))
    }
    slot, size, steps = 0, 0, []
    if snapshots.MANIFEST in records:
        saved, slot = await shared.turns.compute(snapshots.join, records, name_of(state))
        records.clear()
        steps = await _read_journal(
            reader, journal, await shared.turns.compute(pipeline.restore, saved), bounds[journal]
        )
        size = len(saved)
        del saved
        _report_restarts(number, pipeline.engine.restarted)
    elif bookmark:
        raise cannot_recover(f"the snapshot in {name_of(state)} is gone, but the group has offsets")
    elif shared.history:
        await shared.turns.compute(pipeline.prime, shared.history())
        logs.info("primed", partition=number)
    if bookmark and pipeline.steps + len(steps) < bookmark.steps:
        raise cannot_recover(f"{name_of(journal)} has lost committed steps")

    new = [partition for partition in read if partition not in pipeline.positions]
    for partition in new:
        from_end = settings.start == "latest" and partition != exchange
        first = bounds[partition].stop if from_end else bounds[partition].start
        pipeline.positions[partition] = offsets[partition].offset if offsets[partition].offset >= 0 else first
    pipeline.positions = {partition: pipeline.positions[partition] for partition in read}
    for partition, position in pipeline.positions.items():
        if position < bounds[partition].start:
            raise expired(partition, position)

    saver = Saver(settings.snapshot_every.total_seconds(), slot, start, bounds[state].stop)
    logs.info("replaying", partition=number, snapshot_bytes=size, steps=len(steps))
    began = time.monotonic()
    await _replay(pipeline, steps, shared, reader)
    saver.note_work(time.monotonic() - began, changed=bool(steps))
    saver.size = size
    return Recovered(pipeline, saver, bounds[journal].stop, bool(new or pipeline.engine.restarted))


def expired(partition: TopicPartition, position: int) -> Exception:
    return cannot_recover(
        f"{name_of(partition)} no longer has offset {position}, which the saved state needs next: "
        "it expired under the topic's retention, or the topic was made anew"
    )


async def _require_settled(settings: KafkaSettings, journal: TopicPartition, settled: int) -> None:
    """A broker can lose the abort of the former owner's transaction (KAFKA-20734). Our next commit would publish it."""
    async with clients.consumer(settings, isolation_level="read_uncommitted") as consumer:
        if (await in_time(consumer.end_offsets([journal])))[journal] > settled:
            raise KafkaError(
                f"{name_of(journal)} has a transaction open at offset {settled} that is not ours. "
                "If this lasts, look for it with Kafka's `kafka-transactions.sh find-hanging`"
            )


def _report_restarts(number: int, restarted: dict[str, str]) -> None:
    for why in sorted(set(restarted.values())):
        streams = [stream for stream, cause in restarted.items() if cause == why]
        logs.warning("streams restarted", partition=number, why=why, count=len(streams), streams=streams[:20])


async def _read_journal(reader: Reader, journal: TopicPartition, start: int, there: range) -> list[Step]:
    if there.start > start + 1 or there.stop < start:  # the marker of the last commit may have gone, with no loss
        raise expired(journal, start)
    try:
        return [
            step
            async for record in reader.scan(journal, range(max(start, there.start), there.stop))
            for step in msgspec.json.decode(record.value or b"", type=list[Step])
        ]
    except ValueError as error:
        raise cannot_recover(f"{name_of(journal)} is corrupt") from error


async def _replay(pipeline: Pipeline, steps: list[Step], shared: Shared, reader: Reader) -> None:
    reader.open(pipeline.positions)
    for step in steps:
        if step.number != pipeline.steps:
            raise cannot_recover(f"the journal has step {step.number} where step {pipeline.steps} should be")
        still_read = [read for read in step.reads if read.source in pipeline.positions]  # kafka.input may have changed
        batches = [Batch(read, await reader.take(read.source, read.end)) for read in still_read]
        await shared.turns.compute(pipeline.take, step, batches)
        await asyncio.sleep(0)  # nothing above need wait, and heartbeats must go on
    reader.open(pipeline.positions)
