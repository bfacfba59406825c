"""Reading a topic, and noticing when it cannot be read."""

import asyncio

from aiokafka import TopicPartition

from streamer.kafka import clients, reader
from streamer.kafka.reader import Reader
from streamer.kafka.topics import why_unreadable


def test_a_scan_leaves_out_what_was_written_after_its_end(desk):
    desk.send_messages([b"0", b"1", b"2", b"3"], partitions=[0])

    async def scan():
        async with clients.consumer(desk.config.kafka) as consumer:
            return [record.value async for record in Reader(consumer).scan(TopicPartition(desk.topic, 0), range(1, 3))]

    assert asyncio.run(scan()) == [b"1", b"2"]


def test_a_deleted_input_topic_does_not_look_like_a_quiet_market(desk):
    daemon = desk.start().ready()
    desk.admin.delete_topics([desk.topic])[desk.topic].result()
    daemon.wait_for("input unreadable")
    assert daemon.get("/healthz") == (503, f"the input topic {desk.topic} is gone\n")


def test_a_partition_without_a_leader_is_named():
    partitions = [{"partition": 0, "leader": 0}, {"partition": 1, "leader": -1}]
    assert why_unreadable([{"topic": "ticks", "partitions": partitions[:1]}]) is None
    assert "[1] of the input topic ticks" in why_unreadable([{"topic": "ticks", "partitions": partitions}])


def test_a_poll_does_not_stop_at_what_was_fetched_a_while_ago(desk, monkeypatch):
    monkeypatch.setattr(reader, "_CATCH_UP_MS", 10_000)  # a busy machine's round trip is long
    desk.send_messages([b"early"], partitions=[0])

    async def poll():
        async with clients.consumer(desk.config.kafka) as consumer:
            source, partition = Reader(consumer), TopicPartition(desk.topic, 0)
            source.open({partition: 0})
            while consumer.highwater(partition) is None:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            desk.send_messages([b"late"], partitions=[0])
            await asyncio.sleep(1)
            [batch] = await source.poll(0)
            return [record.value for record in batch.records], batch.read.end

    assert asyncio.run(poll()) == ([b"early", b"late"], 2)
