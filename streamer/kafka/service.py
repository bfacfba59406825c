"""One process's membership of the group: it runs a task for each partition that it is given."""

import asyncio
import contextlib

from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from streamer import logs
from streamer.errors import RefusedError
from streamer.kafka import clients, topics
from streamer.kafka.clients import BROKER_ERRORS, describe, in_time
from streamer.kafka.shared import Shared
from streamer.kafka.task import Task

GRACE = 5.0  # seconds that the tasks get at shutdown to save their state; without it the next owner replays


async def serve_group(shared: Shared) -> None:
    """
    Runs until `shared.stopping` is set, or something is refused.

    Any trouble with the brokers, fencing included, ends all tasks. We then join the group anew before a producer is
    started, so a process that has lost a partition cannot take it back from its new owner.
    """
    pause = 0.1
    while not shared.stopping.is_set():
        try:
            await _Membership(shared).run()
        except* BROKER_ERRORS as errors:
            pause = min(2 * pause, 5) if shared.health.task_trouble else 0.1
            shared.health.task_trouble = describe(errors.exceptions[0])
            logs.error("interrupted", error=type(errors.exceptions[0]).__name__, cause=shared.health.task_trouble)
        except* RefusedError as errors:
            raise errors.exceptions[0] from None
        with contextlib.suppress(TimeoutError):
            await in_time(shared.stopping.wait(), pause)


class _Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """The group's consumer only claims partitions. Each task reads with a consumer of its own."""

    def __init__(self, shared: Shared) -> None:
        self._shared, self._settings = shared, shared.config.kafka
        self._assigned = asyncio.Event()  # clear while the group rebalances
        self._has_ended = False
        self._running: dict[int, asyncio.Task[None]] = {}

    async def run(self) -> None:
        session_ms = int(1000 * self._settings.session_timeout.total_seconds())
        member = clients.consumer(
            self._settings,
            group_id=self._settings.group,
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 5, 1000),
            auto_offset_reset="latest",
        )
        async with clients.admin(self._settings) as self._admin, member as self._consumer:
            self._layout = await topics.prepare(self._admin, self._settings)
            async with asyncio.TaskGroup() as self._group:
                # The input topics are named too, so that Kafka's own tools show who reads them.
                self._consumer.subscribe([*self._settings.input, self._settings.state_topic], listener=self)
                chores = [self._group.create_task(chore) for chore in (self._surface_errors(), self._watch_brokers())]
                try:
                    await self._shared.stopping.wait()
                    if saving := [run for n, run in self._running.items() if n not in self._shared.health.recovering]:
                        await asyncio.wait(saving, timeout=GRACE)
                finally:
                    self._has_ended, self._shared.health.joined = True, False
                    for run in (*chores, *self._running.values()):
                        run.cancel()

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        """Every rebalance revokes everything. Tasks keep their memory, but commit nothing until they are ours again."""
        self._assigned.clear()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        if self._has_ended:  # a join can complete while the consumer closes
            return
        self._consumer.pause(*assigned)
        ours = {partition for topic, partition in assigned if topic == self._settings.state_topic}
        logs.info("assigned", partitions=sorted(ours), of=self._layout.tasks)
        for number in self._running.keys() - ours:
            self._running.pop(number).cancel()
        self._assigned.set()
        if not self._shared.stopping.is_set():
            for number in ours - self._running.keys():
                self._running[number] = self._group.create_task(self._run_task(number))
            self._shared.health.joined = True

    async def _run_task(self, number: int) -> None:
        try:
            await Task(number, self._layout, self._shared, self._assigned).run(self._admin)
        except BROKER_ERRORS:
            await self._assigned.wait()  # if its next owner fenced it, it is cancelled here and the rest go on
            raise

    async def _surface_errors(self) -> None:
        while True:
            await self._consumer.getmany(timeout_ms=1000)

    async def _watch_brokers(self) -> None:
        while True:
            await asyncio.sleep(2)
            try:
                found = await in_time(self._admin.describe_topics(list(self._settings.input)), 5)
            except BROKER_ERRORS as error:
                if not self._shared.health.broker_trouble:
                    logs.error("brokers unreachable", cause=describe(error))
                self._shared.health.broker_trouble = f"the brokers do not answer: {describe(error)}"
            else:
                counts = {topic["topic"]: len(topic["partitions"]) for topic in found if topic["partitions"]}
                topics.require_same_partitions(self._layout.inputs, counts)
                self._shared.health.note_brokers_answered(topics.why_unreadable(found))
