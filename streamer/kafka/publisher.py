"""Ticks to the input topic, for `regimed feed`."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from datetime import datetime

import polars as pl

from streamer.feeds.encoding import encode
from streamer.kafka import clients, topics
from streamer.kafka.settings import KafkaSettings
from streamer.kafka.writer import Mail, deliver, pack

# So many go out at a time, which keeps the partitions level with one another.
_TICKS_AT_ONCE = 20_000


def paced(batches: Iterable[pl.DataFrame], speed: float | None, now: datetime | None = None) -> Iterator[pl.DataFrame]:
    """The ticks that are due, perhaps none, each time it is asked. The clock starts at `now`, or the first tick."""
    began, origin = time.monotonic(), None if now is None else 1e9 * now.timestamp()
    for ticks in batches:
        while len(ticks):
            due = _TICKS_AT_ONCE
            if speed:
                times = ticks["time"].to_physical()
                origin = times[0] if origin is None else origin
                due = min(due, int((times.head(due) <= origin + 1e9 * speed * (time.monotonic() - began)).sum()))
            yield ticks[:due]
            ticks = ticks[due:]


def as_mail(topic: str, ticks: pl.DataFrame) -> Mail:
    return Mail(topic, ticks["symbol"].to_list(), encode(ticks))


async def publish(settings: KafkaSettings, batches: Iterable[pl.DataFrame], seconds: float | None) -> int:
    """Creates the topic if it is missing. Returns how many ticks the brokers have acknowledged."""
    topic, count = settings.input[0], 0
    async with clients.admin(settings) as admin, clients.producer(settings) as producer:
        await topics.create_missing(admin, {topic: {}})
        began = time.monotonic()
        for ticks in batches:
            if len(ticks):
                async with asyncio.timeout(3 * clients.DEADLINE):  # long enough for a broker to restart
                    await deliver(producer, await pack(producer, [as_mail(topic, ticks)]))
                count += len(ticks)
            else:
                await asyncio.sleep(0.01)
            if seconds is not None and time.monotonic() - began > seconds:
                break
    return count
