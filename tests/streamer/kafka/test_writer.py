"""Transactions against the real broker, with the habits of aiokafka that the design rests on."""

import asyncio

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import MessageSizeTooLargeError, OffsetOutOfRangeError, ProducerFenced
from aiokafka.structs import OffsetAndMetadata

from streamer.kafka import clients, writer
from streamer.kafka.reader import CONSUMER_OPTIONS, Reader
from streamer.kafka.writer import Mail, Writer


@pytest.fixture
def out(desk):
    desk.create(f"{desk.name}.out", partitions=1, **{"max.message.bytes": "600000"})
    return f"{desk.name}.out"


def producer(desk):
    return clients.producer(desk.config.kafka, transactional_id=desk.name)


def values(desk, isolation="read_committed"):
    async def settle():  # a commit returns before its markers are written, but a new producer waits for them
        async with producer(desk):
            pass

    asyncio.run(settle())
    return [message.value() for message in desk.messages("out", isolation)]


def test_records_beyond_one_batch_keep_their_order(desk, out):
    sent = [b"%100d" % n for n in range(20_000)]

    async def send():
        async with producer(desk) as client:
            return await Writer(client, desk.name).commit([Mail(out, ["A"] * len(sent), sent)], {})

    assert len(asyncio.run(send())) > 3
    assert values(desk) == sent


def test_aiokafka_commits_after_a_refused_send_and_the_writer_does_not(desk, out):
    async def send():
        async with producer(desk) as client:
            async with client.transaction():
                await client.send_and_wait(out, b"half")
                refused = await client.send(out, bytes(700_000))
            assert isinstance(refused.exception(), MessageSizeTooLargeError)
        async with producer(desk) as client:
            with pytest.raises(MessageSizeTooLargeError):
                await Writer(client, desk.name).commit([Mail(out, ["A", "A"], [b"never", bytes(700_000)])], {})

    asyncio.run(send())
    assert values(desk) == [b"half"]
    assert values(desk, "read_uncommitted") == [b"half", b"never"]


def test_a_new_producer_fences_the_old_and_aborts_its_offsets(desk, out):
    partition = TopicPartition(out, 0)

    async def fence():
        async with producer(desk) as old, clients.admin(desk.config.kafka) as admin:
            await Writer(old, desk.name).commit([Mail(out, ["A"], [b"kept"])], {partition: OffsetAndMetadata(1, "a")})
            await old.begin_transaction()
            await old.send_and_wait(out, b"zombie")
            await old.send_offsets_to_transaction({partition: 2}, desk.name)
            async with producer(desk):
                with pytest.raises(ProducerFenced):
                    await old.commit_transaction()
                return await admin.list_consumer_group_offsets(desk.name)

    assert asyncio.run(fence()) == {partition: OffsetAndMetadata(1, "a")}
    assert values(desk) == [b"kept"]


def test_a_producer_is_renewed_before_its_sequence_numbers_wrap(desk, out, monkeypatch):
    monkeypatch.setattr(writer, "_RECORDS_PER_PRODUCER", 3)

    async def send():
        async with producer(desk) as client:
            transactions = Writer(client, desk.name)
            await transactions.commit([Mail(out, "AA", [b"1", b"2"])], {})
            await transactions.commit([Mail(out, "AA", [b"3", b"4"])], {})

    with pytest.raises(clients.BROKER_ERRORS, match="renewal"):
        asyncio.run(send())
    assert values(desk) == [b"1", b"2"]


def test_a_scan_passes_markers_and_aborted_records_and_never_skips_to_another_offset(desk, out):
    partition = TopicPartition(out, 0)

    async def scan():
        async with producer(desk) as client, clients.consumer(desk.config.kafka, **CONSUMER_OPTIONS) as consumer:
            await Writer(client, desk.name).commit([Mail(out, ["A"], [b"kept"])], {})
            await client.begin_transaction()
            await client.send_and_wait(out, b"aborted")
            async with producer(desk):
                reader = Reader(consumer)
                there = (await reader.bounds([partition]))[partition]
            assert there == range(4)
            assert [record.value async for record in reader.scan(partition, there)] == [b"kept"]
            with pytest.raises(OffsetOutOfRangeError):
                await anext(reader.scan(partition, range(9, 10)))

    asyncio.run(scan())
