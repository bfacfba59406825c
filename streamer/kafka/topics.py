"""The topics: finding the user's, creating ours, and deleting a group's state."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import GroupIdNotFound, NoError, NonEmptyGroup, TopicAlreadyExistsError, for_code
from aiokafka.protocol.admin import DeleteGroupsRequest

from streamer import logs
from streamer.errors import RefusedError
from streamer.kafka.clients import DEADLINE, in_time
from streamer.kafka.settings import KafkaSettings
from streamer.records import SCHEMAS

_DAY_MS = 86_400_000
_EXCHANGE = {"cleanup.policy": "delete", "retention.ms": str(14 * _DAY_MS), "retention.bytes": "-1"}
# Only the steps since the last snapshot are needed, and those are a few seconds of work.
_JOURNAL = _EXCHANGE | {"retention.bytes": str(512 << 20), "segment.bytes": str(128 << 20)}
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(128 << 20),
    # aiokafka raises on the empty batch that is left when compaction removes a transaction marker, so none may be.
    "delete.retention.ms": str(36_500 * _DAY_MS),
}


def cannot_recover(cause: str) -> RefusedError:
    return RefusedError(f"{cause}. Stop the group and run `regimed reset` to start afresh, or set another kafka.group.")


def require_same_partitions(before: Mapping[str, int], now: Mapping[str, int]) -> None:
    for topic in before.keys() & now.keys():
        if before[topic] != now[topic]:
            raise cannot_recover(
                f"the partition count of {topic} changed from {before[topic]} to {now[topic]}, "
                "so the order of its ticks is lost"
            )


def partitions_of(counts: Mapping[str, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, n) for topic, count in sorted(counts.items()) for n in range(count)]


@dataclass(frozen=True)
class Layout:
    """Task n has partition n of each internal topic, and of each input topic the partitions n, n + tasks, and so on."""

    tasks: int
    inputs: dict[str, int]  # partitions by topic

    @property
    def sources(self) -> list[TopicPartition]:
        return partitions_of(self.inputs)

    def sources_of(self, task: int) -> list[TopicPartition]:
        return [source for source in self.sources if source.partition % self.tasks == task]


async def partition_counts(admin: AIOKafkaAdminClient, topics: Iterable[str]) -> dict[str, int]:
    """Of those that exist. Asking for them by name would make some brokers create the others."""
    found = {topic["topic"]: len(topic["partitions"]) for topic in await in_time(admin.describe_topics())}
    return {topic: found[topic] for topic in topics if found.get(topic)}


def why_unreadable(described: Iterable[Mapping[str, Any]]) -> str | None:
    """A consumer waits in silence for a topic that is gone or a partition that is offline, as for a quiet market."""
    for topic in described:
        if not topic["partitions"]:
            return f"the input topic {topic['topic']} is gone"
        if offline := sorted(each["partition"] for each in topic["partitions"] if each["leader"] < 0):
            return f"the partitions {offline} of the input topic {topic['topic']} have no leader"
    return None


async def create_missing(
    admin: AIOKafkaAdminClient, topics: Mapping[str, Mapping[str, str]], partitions: int = -1
) -> dict[str, int]:
    """Takes each topic's own settings, and returns its partition count. -1 asks for the brokers' default."""
    counts = await partition_counts(admin, topics)
    missing = [NewTopic(name, partitions, -1, {}, topics[name]) for name in sorted(topics.keys() - counts.keys())]
    for name, code, message in (await in_time(admin.create_topics(missing))).topic_errors if missing else ():
        if for_code(code) is NoError:
            logs.info("topic created", topic=name)
        elif for_code(code).retriable:
            raise for_code(code)(message)
        elif for_code(code) is not TopicAlreadyExistsError:
            raise RefusedError(f"the topic {name} is missing and the brokers will not create it: {message}")
    async with asyncio.timeout(DEADLINE):
        while len(counts) < len(topics):
            await asyncio.sleep(0.05)
            counts = await partition_counts(admin, topics)
    return counts


async def prepare(admin: AIOKafkaAdminClient, settings: KafkaSettings) -> Layout:
    inputs = await partition_counts(admin, settings.input)
    if missing := [topic for topic in settings.input if topic not in inputs]:
        await in_time(admin.describe_topics(missing))  # brokers that create topics on first use now do
        raise ConnectionError(f"waiting for the input topic {', '.join(missing)}, which does not exist")
    [tasks] = (await create_missing(admin, {settings.state_topic: _COMPACTED}, max(inputs.values()))).values()
    replayed = {settings.journal_topic: _JOURNAL, settings.exchange_topic: _EXCHANGE}
    counts = await create_missing(admin, replayed | {settings.output(kind): {} for kind in SCHEMAS}, tasks)
    require_same_partitions(dict.fromkeys(replayed, tasks), counts)
    return Layout(tasks, inputs)


async def reset(admin: AIOKafkaAdminClient, settings: KafkaSettings) -> None:
    """The offsets go first: the brokers refuse that while the group has members, and then nothing is touched."""
    coordinator = await in_time(admin.find_coordinator(settings.group))
    [(_, code)] = (await in_time(admin._send_request(DeleteGroupsRequest([settings.group]), coordinator))).results
    if for_code(code) is NonEmptyGroup:
        raise RefusedError(f"the group {settings.group} is running: stop every `regimed run` of it first")
    if for_code(code) not in (NoError, GroupIdNotFound):
        raise for_code(code)()
    if doomed := await partition_counts(admin, settings.internal_topics):
        for topic, code in (await in_time(admin.delete_topics(list(doomed)))).topic_error_codes:
            if code:
                raise for_code(code)(f"cannot delete {topic}")
