"""
`regimed` with a fault planted from outside: `FAULT="moment:n:signal"` sends the process a signal, the nth time
that the moment comes. The product itself has no such hooks.
"""

import os
import signal

from aiokafka import AIOKafkaProducer

from streamer import logs
from streamer.cli import main
from streamer.kafka import recovery, snapshots
from streamer.kafka.writer import Writer

MOMENTS = ("before-commit", "after-commit", "mid-snapshot", "mid-replay")


def plant(planted, countdown, how):
    def reach(moment):
        nonlocal countdown
        countdown -= moment == planted
        if moment == planted and countdown == 0:
            logs.info("fault fired", moment=moment)
            os.kill(os.getpid(), how)

    commit, end_transaction, batch = Writer.commit, AIOKafkaProducer.commit_transaction, recovery.Batch
    scoring = set()

    async def commit_with_faults(writer, mail, offsets):
        if any(each.topic.endswith(".scores") for each in mail):
            scoring.add(writer._producer)
        landed = await commit(writer, mail, offsets)
        if offsets and any(each.topic.endswith(".state") and snapshots.MANIFEST not in each.keys for each in mail):
            reach("mid-snapshot")
        return landed

    async def end_transaction_with_faults(producer):
        if has_scores := producer in scoring:
            scoring.discard(producer)
            reach("before-commit")
        await end_transaction(producer)
        if has_scores:
            reach("after-commit")

    def replayed_batch(*fields):
        reach("mid-replay")
        return batch(*fields)

    Writer.commit, AIOKafkaProducer.commit_transaction = commit_with_faults, end_transaction_with_faults
    recovery.Batch = replayed_batch


if __name__ == "__main__":
    moment, nth, name = os.environ["FAULT"].split(":")
    plant(moment, int(nth), signal.Signals[name])
    main()
