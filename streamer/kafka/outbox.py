"""What the steps since the last commit have produced."""

from dataclasses import dataclass, field

import polars as pl

from streamer.kafka import exchange
from streamer.kafka.journal import Step
from streamer.kafka.pipeline import Result
from streamer.kafka.settings import KafkaSettings
from streamer.kafka.writer import Mail
from streamer.records import to_json


@dataclass
class Outbox:
    settings: KafkaSettings
    steps: list[Step] = field(default_factory=list)
    mail: list[Mail] = field(default_factory=list)
    addressees: set[int] = field(default_factory=set)  # the tasks that ticks are forwarded to
    results: list[Result] = field(default_factory=list)

    def add(self, step: Step, result: Result) -> None:
        self.steps.append(step)
        self.results.append(result)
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
