"""
One step of a task: records in, results out. There is no I/O and no clock here, so the same steps give the same state.

    decode -> route -> keep what we own, forward the rest -> add what was forwarded to us -> merge -> engine
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import msgspec
import numpy as np
import polars as pl
from aiokafka import TopicPartition

from streamer.config import Config
from streamer.engine.columns import constant, nanoseconds_of
from streamer.engine.decisions import Decision
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.feeds.decoder import Decoder
from streamer.kafka import exchange
from streamer.kafka.journal import Step
from streamer.kafka.merge import Mark, Merge
from streamer.kafka.placement import explained_by, partition_of
from streamer.kafka.reader import Batch, columns_of
from streamer.kafka.timer import Timer
from streamer.kafka.topics import Layout, require_same_partitions
from streamer.records import Output
from streamer.references import References

_CLOCK_TICKS = 15  # a source's clock is the median time of so many, which a few wrong stamps cannot move


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


@dataclass
class Result:
    outputs: list[Output] = field(default_factory=list)
    forwards: dict[int, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))  # by owner
    ticks: int = 0
    unreadable: int = 0
    skipped: int = 0
    fruitless: Sequence[bytes | None] = ()  # a few messages of a batch that gave no tick
    known: int | None = None  # when the longest-waiting tick that reached the engine was first seen, in Unix ms


class _Header(msgspec.Struct):
    """What a snapshot holds beside the engine's own."""

    steps: int
    journal: int  # the offset after the last of those steps
    inputs: dict[str, int]
    positions: dict[str, int]
    marks: dict[str, Mark]
    held: list[bytes]
    silences: bytes


class Pipeline:
    def __init__(self, number: int, layout: Layout, config: Config, references: References) -> None:
        self._number, self._layout, self._config, self._references = number, layout, config, references
        self._decoder = Decoder(config.messages)
        self.sources = layout.sources_of(number)
        self.engine = Engine(config, **references)
        self._timer = Timer(config)
        self.merge = Merge([name_of(source) for source in layout.sources], len(layout.inputs))
        self.positions: dict[TopicPartition, int] = {}
        self.steps = 0
        self._known = 0  # a Unix time, in ms, at which all that has reached the engine was in Kafka

    @property
    def is_prompt(self) -> bool:
        """Whether a step is safe from the two long waits: for a schema registry, and for the compiler."""
        return not self._config.messages.schema_registry and self.engine.is_compiled

    def take(self, step: Step, batches: Sequence[Batch]) -> Result:
        result, arrived = Result(), []
        self.merge.patience = step.patience
        for batch in batches:
            self.positions[batch.read.source] = batch.read.end
            if batch.read.source in self.sources:
                arrived += self._from_source(batch, result)
            else:
                arrived += self._from_exchange(batch)
        if ready := self.merge.admit(arrived):
            ticks = pl.concat(ready, how="diagonal")
            result.outputs.append(self.engine.process(ticks))
            known = ticks["known"].to_numpy()
            result.known, self._known = int(known.min()), max(self._known, int(known.max()))
        if step.decision:
            result.outputs.append(self.engine.apply(step.decision))
        self.steps = step.number + 1
        return result

    def _from_source(self, batch: Batch, result: Result) -> list[pl.DataFrame]:
        """Returns the ticks that we own. The others go into `result`, for their owners."""
        read, name = batch.read, name_of(batch.read.source)
        mark = self.merge.marks[name]
        mark = self.merge.marks[name] = Mark(mark.clock, max(mark.through, read.through), mark.strayed)
        if not batch.records:
            return []
        values, keys, *_ = columns = columns_of(batch.records, read.topic)
        decoded = self._decoder.decode(*columns)
        result.ticks += len(decoded.ticks)
        result.skipped += decoded.skipped
        if len(decoded.rejects):
            result.unreadable += len(decoded.rejects)
            result.outputs.append(Output(rejects=decoded.rejects.with_columns(detail=f"{name}: " + pl.col("detail"))))
        if decoded.ticks.is_empty():
            result.fruitless = values[:100]
            return []

        symbols = decoded.ticks["symbol"].unique().to_list()
        explained = explained_by(symbols, keys, read.partition, self._layout.inputs[read.topic])
        latest = np.sort(nanoseconds_of(decoded.ticks["time"].tail(_CLOCK_TICKS)))
        strayed = tuple(at if fits else read.known for at, fits in zip(mark.strayed, explained, strict=True))
        self.merge.marks[name] = Mark(int(latest[(len(latest) - 1) // 2]), mark.through, strayed)

        routed = route(decoded.ticks, self._config)
        routed = routed.hstack([constant("source", name, len(routed)), constant("known", read.known, len(routed))])
        self.merge.note_read(name, read.known, routed)
        shares = self._by_owner(routed)
        for owner in shares.keys() - {self._number}:
            result.forwards[owner].append(shares[owner])
        return [shares[self._number]] if self._number in shares else []

    def _from_exchange(self, batch: Batch) -> list[pl.DataFrame]:
        arrived = []
        for record in batch.records:
            marks, ticks = exchange.unpack(record.value)
            self._learn(marks)
            arrived += [] if ticks is None else [ticks]
        return arrived

    def _by_owner(self, routed: pl.DataFrame) -> dict[int, pl.DataFrame]:
        if self._layout.tasks == 1:
            return {0: routed}
        streams = routed["stream"].unique().to_list()
        owners = list(map(partition_of, streams, repeat(self._layout.tasks)))
        if len(set(owners)) <= 1:
            return dict.fromkeys(owners[:1], routed)
        placed = routed.with_columns(owner=pl.col("stream").replace_strict(streams, owners))
        return {
            owner: share for (owner,), share in placed.partition_by("owner", as_dict=True, include_key=False).items()
        }

    def _learn(self, marks: dict[str, Mark]) -> None:
        self.merge.marks |= {name: mark for name, mark in marks.items() if name in self.merge.marks}

    @property
    def own_marks(self) -> dict[str, Mark]:
        return {name: self.merge.marks[name] for name in map(name_of, self.sources)}

    def prime(self, history: Iterable[pl.DataFrame]) -> None:
        """Teaches the streams that we own their past. What the engine says about it is dropped."""
        shares = (self._by_owner(route(ticks, self._config)) for ticks in history)
        self.engine.prime(share[self._number] for share in shares if self._number in share)

    def consult_timer(self) -> Decision | None:
        return self._timer.decide(self.engine.activity(), self._known, self.merge.horizon, self.merge.held)

    def snapshot(self, journal: int) -> list[memoryview]:
        positions = {name_of(partition): position for partition, position in self.positions.items()}
        held = [exchange.to_arrow(ticks) for ticks in self.merge.held]
        silences = exchange.to_arrow(self._timer.silences)
        fields = _Header(self.steps, journal, self._layout.inputs, positions, self.merge.marks, held, silences)
        header = msgspec.msgpack.encode(fields)
        return [memoryview(len(header).to_bytes(8) + header), memoryview(self.engine.snapshot())]

    def restore(self, state: bytearray) -> int:
        """Returns the offset in the journal at which the steps after this snapshot begin."""
        end = 8 + int.from_bytes(state[:8])
        header = msgspec.msgpack.decode(state[8:end], type=_Header)
        require_same_partitions(header.inputs, self._layout.inputs)
        self.engine = Engine.restore(self._config, memoryview(state)[end:], **self._references)
        self.steps = header.steps
        for name, position in header.positions.items():
            topic, _, partition = name.partition("/")
            self.positions[TopicPartition(topic, int(partition))] = position
        self._learn(header.marks)
        self.merge.held = [exchange.from_arrow(ticks) for ticks in header.held]
        self._timer.silences = exchange.from_arrow(header.silences)
        return header.journal
