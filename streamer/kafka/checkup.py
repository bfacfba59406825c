"""What `regimed check` finds out. It changes nothing on the brokers."""

import math
from collections.abc import AsyncIterator
from datetime import timedelta

import polars as pl

from streamer.config import Config
from streamer.engine.routing import route
from streamer.engine.settings import DAY, nanoseconds
from streamer.errors import RefusedError
from streamer.feeds.decoded import join
from streamer.feeds.decoder import Decoder
from streamer.feeds.explain import explain
from streamer.kafka import browsing, clients, topics
from streamer.kafka.placement import explained_by
from streamer.kafka.reader import columns_of

SAMPLE = 100_000  # messages of each topic: enough to meet most symbols of a large feed


async def examine(config: Config) -> AsyncIterator[str]:
    settings, samples, problems = config.kafka, [], []
    async with clients.admin(settings) as admin:
        counts = await topics.partition_counts(admin, settings.input)
    yield f"Kafka answers at {settings.bootstrap_servers}."
    for topic in settings.input:
        if topic not in counts:
            problems.append(f"the input topic {topic} does not exist: check kafka.input, or start the feed")
            continue
        latest = await browsing.latest(settings, {topic: counts[topic]}, SAMPLE)
        values, keys, _, timestamps, _ = columns_of(
            [record for records in latest.values() for record in records], topic
        )
        lines, understood = explain(config.messages, values, keys, topic, timestamps)
        yield f"{topic} has {counts[topic]} partitions. " + (f"Its latest {lines[0]}." if values else "It is empty.")
        for line in lines[1:]:
            yield line
        if values and not understood:
            problems.append(f"no message of {topic} was understood as a tick")
        fits = []
        for (_, partition), records in latest.items():
            samples.append(Decoder(config.messages).decode(*columns_of(records, topic)).ticks)
            symbols = samples[-1]["symbol"].unique().to_list()
            fits.append(explained_by(symbols, {record.key for record in records}, partition, counts[topic]))
        if understood and not any(map(all, zip(*fits, strict=True))):
            yield "It is not keyed by symbol in the usual way. Its ticks will be merged, which delays scores a little."
    yield false_alerts(config, join(samples))
    if problems:
        raise RefusedError("; ".join(problems))


def false_alerts(config: Config, ticks: pl.DataFrame) -> str:
    """The budget is per stream and per bar, so it is multiplied by the streams and the pace that the sample shows."""
    routed, budget = route(ticks, config), config.detector.false_alarm_every
    streams = max(len({*routed["stream"].unique(), *config.baskets}), 1)
    if isinstance(budget, timedelta):
        daily = streams * DAY / nanoseconds(budget)
    elif bars := _bars_a_day(config, routed):
        daily = streams * bars / budget
    else:
        return f"Expect a false alert every {budget:,} bars of each stream. The sample does not show how long that is."
    who = f"the {streams:,} streams in this sample" if streams > 1 else "each stream"
    if daily < 0.1:
        return f"Expect about one false alert in {1 / daily:,.0f} days from {who}, if trading never pauses."
    days = max(streams, math.ceil(10 * streams / daily))  # one a day in all, or a tenth as many if that is fewer
    return (
        f"Expect about {daily:,.{0 if daily >= 10 else 2}f} false alerts a day from {who}, if trading never pauses. "
        f'detector.false_alarm_every = "{days}d" would give {streams / days:.2g}.'
    )


def _bars_a_day(config: Config, routed: pl.DataFrame) -> float | None:
    """For the average stream. A bar needs a tick, so a feed of daily prices has one a day whatever its length."""
    bar, time = config.detector.bar, pl.col("time").to_physical()
    if bar.by == "time":
        gap = (time // int(bar.size)).unique().sort().diff().median() * bar.size  # which a night does not move
    elif bar.by == "ticks" or "size" in routed.columns:
        gap = (time.max() - time.min()) * bar.size / (pl.len() if bar.by == "ticks" else pl.col("size").sum())
    else:
        return None
    gaps = routed.group_by("stream").agg(gap=gap).filter(pl.col("gap") > 0)
    measured: float | None = gaps.select((DAY / pl.col("gap")).mean()).item()
    return measured or (DAY / bar.size if bar.by == "time" else None)
