"""
A deployment for tests: its own topics and group on the real broker, and real `regimed` processes.

It talks to Kafka through librdkafka, which shares no code with the daemon's client.
"""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

import polars as pl
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from streamer.config import load_config
from streamer.feeds.encoding import encode

ROOT = Path(__file__).parents[1]
REGIMED = (sys.executable, "-m", "streamer")
PATIENCE = 180  # seconds: generous, for a busy machine that may have to compile the kernels


def until(condition, seconds=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition.__code__}"
        time.sleep(0.05)
    return value


def _ends(reader):
    with contextlib.suppress(KafkaException):  # a partition has no leader just after it or the broker has started
        return {each.partition: reader.get_watermark_offsets(each, PATIENCE)[1] for each in reader.assignment()}


class Daemon:
    def __init__(self, command, log, environment):
        self.log = log
        with log.open("w") as stream:
            self.process = subprocess.Popen(command, stderr=stream, cwd=ROOT, env=os.environ | environment)

    def logged(self, event):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if f'"event": "{event}"' in line]

    def wait_for(self, event, times=1):
        def happened():
            alive = self.process.poll() is None
            found = self.logged(event)
            assert alive or len(found) >= times, f"it ended before {event!r}:\n{self.log.read_text()}"
            return found if len(found) >= times else None

        return until(happened)

    @property
    def url(self):
        return self.wait_for("started")[0]["url"].rstrip("/")

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    @property
    def partitions(self):
        return assigned[-1]["partitions"] if (assigned := self.logged("assigned")) else []

    @property
    def has_crashed(self):
        return self.process.poll() == 1 and not self.logged("refused")

    def get(self, path):
        """The status and the text."""
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def ready(self):
        until(lambda: self.get("/readyz")[0] == 200)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def refusal(self):
        assert self.process.wait(PATIENCE) == 1, self.log.read_text()
        return self.logged("refused")[0]["cause"]


class Desk:
    def __init__(self, broker, folder):
        self.broker, self.folder = broker, folder
        self.name = f"desk-{uuid.uuid4().hex[:8]}"
        self.topic = f"{self.name}.ticks"
        self.file = folder / "config.toml"
        self.daemons, self._started = [], itertools.count()
        self._client = {"bootstrap.servers": broker.address, "log_level": 0, "reconnect.backoff.max.ms": 200}
        self.admin = AdminClient(self._client)
        self._producer = self.producer()
        self._readers, self._read, self._topics = {}, {}, {}
        self._sections = {}
        self.configure(
            kafka={
                "bootstrap_servers": broker.address,
                "group": self.name,
                "input": [self.topic],
                "output_prefix": self.name,
                "session_timeout": "3s",
            },
            http={"listen": "127.0.0.1:0"},
        )

    def configure(self, **sections):
        """Adds to the settings, which `self.file` and `self.config` then hold. None takes a key out."""
        for name, keys in sections.items():
            merged = self._sections.get(name, {}) | keys
            self._sections[name] = {key: value for key, value in merged.items() if value is not None}
        self.file.write_text(
            "".join(
                f"[{name}]\n" + "".join(f"{json.dumps(key)} = {json.dumps(value)}\n" for key, value in keys.items())
                for name, keys in self._sections.items()
            )
        )
        self.config = load_config(self.file)

    def create(self, topic=None, partitions=3, **settings):
        """Makes a topic, by default the input. Sending or starting makes that too, with three partitions."""
        topic = topic or self.topic
        if topic not in self._topics:
            if not self.partition_count(topic):
                self.admin.create_topics([NewTopic(topic, partitions, config=settings)])[topic].result()
            # Asked once: a broker that is being killed would fail the question, and with it the feed.
            self._topics[topic] = until(lambda: self.partition_count(topic))

    def partition_count(self, topic):
        found = self.admin.list_topics(timeout=PATIENCE).topics.get(topic)
        return len(found.partitions) if found else 0

    def set_topic(self, kind, **settings):
        put = AlterConfigOpType.SET
        entries = [ConfigEntry(key, str(value), incremental_operation=put) for key, value in settings.items()]
        topic = ConfigResource("topic", f"{self.name}.{kind}", incremental_configs=entries)
        self.admin.incremental_alter_configs([topic])[topic].result()

    def members(self):
        return self.admin.describe_consumer_groups([self.name])[self.name].result().members

    def producer(self, **settings):
        java = {"enable.idempotence": True, "partitioner": "murmur2_random", "queue.buffering.max.messages": 0}
        return Producer(self._client | java | settings)

    def send(self, ticks, topic=None, keyed=True, producer=None):
        """Keyed by symbol, or else dealt out to the partitions in turn."""
        keys = ticks["symbol"].to_list() if keyed else None
        self.send_messages(encode(ticks), keys, topic, producer)

    def send_messages(self, values, keys=None, topic=None, producer=None, partitions=None):
        topic, producer = topic or self.topic, self._producer if producer is None else producer
        self.create(topic)
        partitions = partitions or (None if keys else range(self._topics[topic]))
        failures = []
        for n, value in enumerate(values):
            place = {"key": keys[n]} if keys else {"partition": partitions[n % len(partitions)]}
            producer.produce(topic, value, on_delivery=lambda error, _: error and failures.append(error), **place)
        assert producer.flush(PATIENCE) == 0
        assert not failures

    def start(self, *arguments, launcher=REGIMED, **environment):
        """`regimed run`, with its log in a file."""
        for topic in self.config.kafka.input:
            self.create(topic)
        log = self.folder / f"daemon-{next(self._started)}.log"
        self.daemons.append(daemon := Daemon([*launcher, "run", "--config", self.file, *arguments], log, environment))
        return daemon

    def command(self, *arguments, answer=None, **environment):
        command = [*REGIMED, *arguments, "--config", self.file]
        return subprocess.run(
            command, input=answer or "", capture_output=True, text=True, cwd=ROOT, env=os.environ | environment
        )

    def messages(self, kind, isolation="read_committed"):
        """Every message of the topic `<name>.<kind>` so far."""
        assert not any(daemon.has_crashed for daemon in self.daemons)
        topic, key = f"{self.name}.{kind}", (kind, isolation)
        if key not in self._readers:
            if not (count := self.partition_count(topic)):
                return []
            options = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
            reader = Consumer(self._client | options | {"isolation.level": isolation, "fetch.wait.max.ms": 50})
            reader.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(count)])
            self._readers[key], self._read[key] = reader, []
        reader, read = self._readers[key], self._read[key]
        # To the end as it is now, which the reader reports when it gets there.
        ends = until(lambda: _ends(reader))
        reached = self._read.setdefault((*key, "reached"), dict.fromkeys(ends, 0))

        def at_the_end():
            while batch := reader.consume(10_000, 0.01):
                for message in batch:
                    if not message.error():
                        read.append(message)
                        reached[message.partition()] = message.offset() + 1
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        reached[message.partition()] = message.offset()
                if all(reached[n] >= end for n, end in ends.items()):
                    break
            return all(reached[n] >= end for n, end in ends.items())

        until(at_the_end)
        return read

    def first_offset(self, kind, partition):
        """Of the first record that is left, which compaction moves while the start of the log stays."""
        reader = Consumer(self._client | {"group.id": "reader", "enable.auto.commit": False})
        with contextlib.closing(reader):
            reader.assign([TopicPartition(f"{self.name}.{kind}", partition, OFFSET_BEGINNING)])
            return reader.poll(PATIENCE).offset()

    def read(self, kind):
        """The committed records of an output topic so far, as dictionaries."""
        return [json.loads(message.value()) for message in self.messages(kind)]

    def table(self, kind, schema):
        """The same as a frame, each stream's records in the order of their publication."""
        lines = b"\n".join(message.value() for message in self.messages(kind))
        return pl.read_ndjson(lines, schema=schema) if lines else pl.DataFrame(schema=schema)

    def close(self):
        for daemon in self.daemons:
            daemon.stop(signal.SIGKILL)
        for reader in self._readers.values():
            reader.close()
