"""A real single-node Apache Kafka on loopback, run from its official jars, for trying the daemon and for its tests."""

import hashlib
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
HOME = Path(__file__).parents[2] / ".broker"
CLUSTER_ID = "cmVnaW1lZC1sb2NhbC0wMQ"

# A small heap, and a compiler and a collector that start quickly.
_JAVA = (
    "java",
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
)
_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "num.partitions": 3,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    # A restarted node is let back in only once its former self has timed out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
}


class BrokerError(Exception):
    """The broker could not be fetched or started."""


def missing_programs() -> str | None:
    """What to tell someone who lacks Java or Maven."""
    missing = [name for program, name in (("java", "Java 17+"), ("mvn", "Maven")) if not shutil.which(program)]
    return f"The local Kafka broker needs {' and '.join(missing)}, not found on the PATH." if missing else None


def fetch_jars() -> Path:
    """The folder of jars that pom.xml names, downloaded on first use."""
    jars = HOME / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if not jars.exists():
        HOME.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME) as scratch:
            _run("mvn", "-B", "-q", "-f", str(POM), "dependency:copy-dependencies", f"-DoutputDirectory={scratch}/jars")
            if not jars.exists():
                Path(scratch, "jars").rename(jars)
    return jars


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class Broker:
    """
    Keeps its data and its log in `folder`, so that it can be killed and started again.

    `listeners` maps security protocols to ports, and must hold PLAINTEXT. `settings` are Kafka's own.
    """

    def __init__(self, folder: Path, listeners: Mapping[str, int], settings: Mapping[str, object] = {}) -> None:
        self.folder, self.listeners = folder, listeners
        self.address = f"127.0.0.1:{listeners['PLAINTEXT']}"
        self.log = folder / "broker.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._properties = folder / "server.properties"
        controller = f"127.0.0.1:{free_port()}"
        served = ",".join(f"{protocol}://127.0.0.1:{port}" for protocol, port in listeners.items())
        place = {
            "listeners": f"{served},CONTROLLER://{controller}",
            "advertised.listeners": served,
            "listener.security.protocol.map": ",".join(["CONTROLLER:PLAINTEXT", *(f"{p}:{p}" for p in listeners)]),
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": folder / "data",
        }
        folder.mkdir(parents=True, exist_ok=True)
        self._properties.write_text(
            "".join(f"{key}={value}\n" for key, value in {**_ONE_NODE, **place, **settings}.items())
        )

    def start(self, *format_options: str) -> subprocess.Popen[bytes]:
        """Returns once the broker takes requests. `format_options` go to Kafka's storage tool, on the first start."""
        if _is_open(self.listeners["PLAINTEXT"]):
            raise BrokerError(f"Something already listens on {self.address}.")
        java = (*_JAVA, "-cp", f"{fetch_jars()}/*")
        if not (self.folder / "data" / "meta.properties").exists():
            _run(
                *java,
                "kafka.tools.StorageTool",
                "format",
                "-t",
                CLUSTER_ID,
                "-c",
                str(self._properties),
                *format_options,
            )
        with self.log.open("a") as log:
            self.process = subprocess.Popen([*java, "kafka.Kafka", self._properties], stdout=log, stderr=log)
        while not all(map(_is_open, self.listeners.values())):
            if self.process.poll() is not None:
                raise BrokerError(f"Kafka stopped as it started:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.05)
        return self.process

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise BrokerError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
