"""A task: one partition number, with its streams' state, its consumer and its transactional producer."""

import asyncio
import gc
import time

import msgspec
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.structs import OffsetAndMetadata

from streamer import logs
from streamer.engine.decisions import Decision
from streamer.kafka import clients, exchange, recovery, snapshots
from streamer.kafka.journal import Bookmark, Step
from streamer.kafka.merge import LEAD
from streamer.kafka.outbox import Outbox
from streamer.kafka.pipeline import name_of
from streamer.kafka.reader import BACKLOG, CONSUMER_OPTIONS, Batch, Reader
from streamer.kafka.shared import Shared
from streamer.kafka.topics import Layout
from streamer.kafka.writer import Mail, Writer

# In seconds.
_GATHER = 0.02  # the longest that a task holds back, to gather records for a step or to let another's commit finish
_COMMIT_WHEN_BEHIND = 0.2  # in a backlog, throughput counts for more than latency
_BEAT = 0.5  # how often a task, even an idle one, consults its timer and tells the others how far it has read

_WORTH_A_STEP = 250  # records
_PARCEL_BYTES_A_TICK = 16


class Task:
    def __init__(self, number: int, layout: Layout, shared: Shared, assigned: asyncio.Event) -> None:
        self._number, self._layout, self._shared, self._assigned = number, layout, shared, assigned
        self._settings, self._health, self._turns = shared.config.kafka, shared.health, shared.turns
        self._outbox = Outbox(self._settings)
        self._shown: set[str] = set()  # streams that the board has from us
        self._beat = max(_BEAT, layout.tasks / 64)  # it is a record from every task to every other
        self._last_beat = self._last_commit = self._usual_records = 0.0

    async def run(self, admin: AIOKafkaAdminClient) -> None:
        self._health.recovering.add(self._number)
        try:
            await self._assigned.wait()
            # The id is the same for every owner of the partition, so starting a producer fences the former one.
            async with (
                clients.producer(self._settings, transactional_id=f"{self._settings.group}.{self._number}") as producer,
                clients.consumer(self._settings, **CONSUMER_OPTIONS) as consumer,
            ):
                self._writer, self._reader = Writer(producer, self._settings.group), Reader(consumer)
                await self._recover(admin)
                while not self._shared.stopping.is_set():
                    await self._turn()
                await self._save()
        except OffsetOutOfRangeError as error:
            raise recovery.expired(*error.args[0].popitem()) from error
        finally:
            self._health.recovering.discard(self._number)
            self._shared.board.forget(self._shown)
            for partition in (*self._layout.sources_of(self._number), (self._settings.exchange_topic, self._number)):
                self._health.forget(partition)

    async def _recover(self, admin: AIOKafkaAdminClient) -> None:
        began = time.monotonic()
        gc.collect()  # tasks that have ended hold their whole state in cycles, which we seldom look for
        logs.info("recovering", partition=self._number)
        recovered = await recovery.recover(self._number, self._layout, self._shared, admin, self._reader)
        self._pipeline, self._saver, self._journal_end, must_save = recovered
        if must_save:
            await self._save()
        self._health.vitals.recoveries += self._pipeline.steps > 0
        self._health.recovering.discard(self._number)
        logs.info(
            "running", partition=self._number, step=self._pipeline.steps, seconds=round(time.monotonic() - began, 3)
        )

    async def _turn(self) -> None:
        batches = await self._reader.poll(0.005 if self._saver.is_saving else 0.1)
        now, records = time.monotonic(), sum(map(self._weight, batches))
        is_beat = now // self._beat > self._last_beat // self._beat  # a process's tasks together, in one interruption
        if records or is_beat:
            await self._step(batches, is_small=records < BACKLOG)
        if is_beat:
            self._last_beat = now
            if decision := await self._turns.compute(self._pipeline.consult_timer, is_short=True):
                await self._step([], decision, is_small=True)

        for partition, lag in self._reader.lag.items():
            self._health.note_position(partition, self._pipeline.positions[partition], lag)
        is_ahead = self._pace()
        announces = is_beat or (is_ahead and records > 0)
        # A large poll alone may be the end of a hiccup, whose scores are late enough already.
        if records >= BACKLOG and any(self._reader.lag[read.source] > len(taken) > 0 for read, taken in batches):
            is_due = time.monotonic() - self._last_commit > _COMMIT_WHEN_BEHIND
        else:
            is_due = bool(self._outbox.mail)
        if announces or is_due or self._saver.is_saving:
            await self._commit(announces)
            if self._saver.is_due:
                await self._begin_snapshot()
        await self._rest(now, records)

    def _weight(self, batch: Batch) -> int:
        """In records of one tick. A record from another task can hold thousands."""
        if batch.read.topic != self._settings.exchange_topic:
            return len(batch.records)
        return sum(1 + len(record.value) // _PARCEL_BYTES_A_TICK for record in batch.records)

    async def _rest(self, polled: float, records: int) -> None:
        """The more records a step takes, the less its fixed cost weighs, and the sooner the next may come."""
        self._usual_records = max(records, 0.8 * self._usual_records)
        if records:
            await asyncio.sleep(polled + _GATHER / (1 + self._usual_records / _WORTH_A_STEP) - time.monotonic())
        await self._turns.give_way(until=polled + _GATHER)

    async def _step(self, batches: list[Batch], decision: Decision | None = None, *, is_small: bool) -> None:
        patience = int(1000 * self._settings.patience.total_seconds())
        step = Step(self._pipeline.steps, patience, [batch.read for batch in batches], decision)

        def take() -> None:
            began = time.monotonic()
            result = self._pipeline.take(step, batches)
            self._outbox.add(step, result)
            self._saver.note_work(time.monotonic() - began, changed=bool(result.outputs or result.forwards))

        await self._turns.compute(take, is_short=is_small and self._pipeline.is_prompt)

    def _pace(self) -> bool:
        """Pauses sources that are too far ahead. Returns whether any has a lead that is worth telling the others."""
        leads = {source: self._pipeline.merge.lead(name_of(source)) for source in self._pipeline.sources}
        for source, lead in leads.items():
            self._reader.set_paused(source, lead > LEAD)
        return max(leads.values(), default=0) > LEAD // 8

    async def _commit(self, announces: bool = False, most_chunks: int = 1) -> None:
        """One transaction holds the results, the steps that gave them, the offsets, and the next part of a snapshot."""
        outbox, self._outbox = self._outbox, Outbox(self._settings)
        state, journal, _ = self._settings.internal_topics
        peers = set(range(self._layout.tasks)) - {self._number} if announces else outbox.addressees
        for peer in peers:
            outbox.send_to(peer, exchange.pack_marks(self._pipeline.own_marks))
        mail, offsets = outbox.mail, self._offsets() if outbox.steps else {}
        if outbox.steps:
            mail.append(Mail(journal, [None], [msgspec.json.encode(outbox.steps)], self._number))
        chunks = self._saver.next_records(most_chunks)
        if chunks:
            mail.append(Mail(state, list(chunks), list(chunks.values()), self._number))

        await self._assigned.wait()
        for landed in await self._turns.commit(self._writer.commit(mail, offsets)):
            if landed.topic == journal:
                self._journal_end = landed.offset + 1
            elif landed.topic == state:
                self._saver.end = landed.offset

        self._last_commit, committed_at = time.monotonic(), time.time()
        await self._turns.give_way(until=self._last_commit + _GATHER)  # the board and a snapshot can wait
        self._show(outbox, committed_at)
        if snapshots.MANIFEST in chunks:
            self._saver.manifest_committed()
            self._health.vitals.last_snapshot = time.time()
            logs.info("snapshot saved", partition=self._number, bytes=self._saver.size)

    def _show(self, outbox: Outbox, committed_at: float) -> None:
        """Only what is committed counts, so a recovery counts nothing twice."""
        board, vitals = self._shared.board, self._health.vitals
        vitals.last_commit = committed_at
        for step, result in zip(outbox.steps, outbox.results, strict=True):
            self._health.note_decoded(result.ticks, result.unreadable, result.skipped, result.fruitless)
            for output in result.outputs:
                board.take(output)
                self._shown.update(output.scores["stream"].to_list(), output.surfaces["stream"].to_list())
                if result.known:
                    vitals.latency.observe(committed_at - result.known / 1000, len(output.scores))
            if step.decision and (evicted := step.decision.evict):
                logs.info("streams evicted", count=len(evicted), streams=evicted[:20])
                vitals.evictions += len(evicted)
                board.forget(evicted)
                self._shown.difference_update(evicted)

    def _offsets(self) -> dict[TopicPartition, OffsetAndMetadata]:
        bookmark = msgspec.json.encode(Bookmark(self._pipeline.steps, self._saver.offset)).decode()
        return {partition: OffsetAndMetadata(at, bookmark) for partition, at in self._pipeline.positions.items()}

    async def _begin_snapshot(self) -> None:
        """Only right after a commit, so that the state is exactly that of the journal so far."""
        self._saver.begin(await self._turns.compute(self._pipeline.snapshot, self._journal_end))
        logs.info("snapshot begun", partition=self._number, step=self._pipeline.steps, bytes=self._saver.size)

    async def _save(self) -> None:
        if self._outbox.steps:
            await self._commit()
        await self._begin_snapshot()
        while self._saver.is_saving:
            await self._commit(most_chunks=16)  # no score is waiting behind them
