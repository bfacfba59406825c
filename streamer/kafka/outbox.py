"""What the steps since the last commit have produced."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from streamer import logs
from streamer.kafka import exchange
from streamer.kafka.journal import Step
from streamer.kafka.pipeline import Result
from streamer.kafka.settings import KafkaSettings
from streamer.kafka.shared import Shared
from streamer.kafka.writer import Mail
from streamer.records import to_json


@dataclass
class Outbox:
    settings: KafkaSettings
    steps: list[Step] = field(default_factory=list)
    mail: list[Mail] = field(default_factory=list)
    addressees: set[int] = field(default_factory=set)  # the tasks that ticks are forwarded to
    _results: list[Result] = field(default_factory=list)

    def add(self, step: Step, result: Result) -> None:
        self.steps.append(step)
        self._results.append(result)
        for output in result.outputs:
            for kind, records in output.frames().items():
                if len(records):
                    keys = records["symbol" if kind == "rejects" else "stream"].to_list()
                    self.mail.append(Mail(self.settings.output(kind), keys, to_json(records)))
        for owner, shares in result.forwards.items():
            self.addressees.add(owner)
            self.send_to(owner, *exchange.pack_ticks(pl.concat(shares, how="diagonal")))

    def send_to(self, task: int, *parcels: bytes) -> None:
        self.mail.append(Mail(self.settings.exchange_topic, [None] * len(parcels), parcels, task))

    def committed(self, shared: Shared, shown: set[str], at: float) -> None:
        """Only now does any of it count, so a recovery counts nothing twice. `shown` names our streams on the board."""
        vitals = shared.health.vitals
        vitals.last_commit = at
        for step, result in zip(self.steps, self._results, strict=True):
            shared.health.note_decoded(result.ticks, result.unreadable, result.skipped, result.fruitless)
            for output in result.outputs:
                shared.board.take(output)
                shown.update(output.scores["stream"].to_list(), output.surfaces["stream"].to_list())
                if result.known and len(output.scores):
                    vitals.latency.observe(np.full(len(output.scores), at - result.known / 1000))
            if step.decision and (evicted := step.decision.evict):
                logs.info("streams evicted", count=len(evicted), streams=evicted[:20])
                vitals.evictions += len(evicted)
                shared.board.forget(evicted)
                shown.difference_update(evicted)
