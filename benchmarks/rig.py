"""What the daemon's benchmarks share: a real broker, topics filled with ticks, and real processes."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deploy.broker import Broker, free_port
from streamer.kafka import clients, topics
from streamer.kafka.publisher import as_mail
from streamer.kafka.settings import KafkaSettings
from streamer.kafka.writer import deliver, pack

PARTITIONS = 3
REGIMED = sys.executable, "-m", "streamer"


@contextlib.contextmanager
def broker():
    """Gives a function from a name to the settings of a deployment of that name."""
    with tempfile.TemporaryDirectory() as folder:
        kafka = Broker(Path(folder), {"PLAINTEXT": free_port()})
        try:
            kafka.start()
            yield lambda name: KafkaSettings(
                bootstrap_servers=kafka.address, group=name, input=(f"{name}.ticks",), output_prefix=name
            )
        finally:
            kafka.stop(signal.SIGKILL)


async def fill(settings, batches, keyed=True):
    """Unkeyed ticks are dealt out to the partitions, batch by batch."""
    async with clients.admin(settings) as admin, clients.producer(settings) as producer:
        await topics.create_missing(admin, {settings.input[0]: {}, settings.output("scores"): {}}, PARTITIONS)
        for number, ticks in enumerate(batches):
            mail = as_mail(settings.input[0], ticks)._replace(partition=None if keyed else number % PARTITIONS)
            await deliver(producer, await pack(producer, [mail]))


async def committed(settings, ticks):
    """When the group's offsets were first seen to cover so many ticks, and how many they covered."""
    async with clients.admin(settings) as admin:
        while True:
            with contextlib.suppress(clients.BROKER_ERRORS):
                offsets = await admin.list_consumer_group_offsets(settings.group)
                if (done := sum(at.offset for (topic, _), at in offsets.items() if topic in settings.input)) >= ticks:
                    return time.perf_counter(), done
            await asyncio.sleep(0.05)


def seconds_a_million(settings, first, last):
    """Of a running daemon, between these counts of ticks in its backlog."""
    (began, before), (ended, after) = (asyncio.run(committed(settings, ticks)) for ticks in (first, last))
    return 1e6 * (ended - began) / (after - before)


@contextlib.contextmanager
def running(*command, stop=signal.SIGTERM, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


def daemon(settings, environment=(), **options):
    environment = dict(environment) | {
        "REGIMED_HTTP__LISTEN": "127.0.0.1:0",
        "REGIMED_KAFKA__BOOTSTRAP_SERVERS": settings.bootstrap_servers,
        "REGIMED_KAFKA__GROUP": settings.group,
        "REGIMED_KAFKA__INPUT": json.dumps(settings.input),
        "REGIMED_KAFKA__OUTPUT_PREFIX": settings.output_prefix,
        "REGIMED_KAFKA__SNAPSHOT_EVERY": "10s",
    }
    return running(*REGIMED, "run", env=os.environ | environment, **{"stderr": subprocess.DEVNULL} | options)
