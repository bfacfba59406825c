"""
The journal: everything about a task's work that timing decided.

Which partition was read how far and when, and what the timer did, cannot be worked out again from the input. So each
step is logged in the transaction that publishes its results, and recovery takes the same steps.
"""

import msgspec
from aiokafka import TopicPartition

from streamer.engine.decisions import Decision


class Read(msgspec.Struct, frozen=True):
    """One partition's records, from where the last step stopped up to `end`."""

    topic: str
    partition: int
    end: int
    known: int  # a Unix time, in ms, at which they were all in Kafka
    through: int  # all that the partition had at this time has now been read

    @property
    def source(self) -> TopicPartition:
        return TopicPartition(self.topic, self.partition)


class Step(msgspec.Struct, frozen=True, omit_defaults=True):
    number: int
    patience: int  # in ms; logged, because a replay must release the same ticks even if the setting has changed
    reads: list[Read] = []
    decision: Decision | None = None


class Bookmark(msgspec.Struct, frozen=True):
    """Kept as the metadata of the group's offsets."""

    steps: int  # so that a journal with steps missing is noticed
    snapshot: int  # an offset in the state topic, at or before the latest snapshot: older ones need not be read
