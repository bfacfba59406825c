"""
`make soak`: random faults, several at a time, under a steady feed. Nothing may be lost or repeated, and the memory of
a process that lives through all of them must stay flat.

    python -m tests.soak [FAULTS] [SEED]
"""

import contextlib
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from deploy.broker import Broker, free_port, missing_programs
from tests.broker_fixtures import SETTINGS
from tests.desk import Desk, until
from tests.streamer.kafka.faulty import MOMENTS
from tests.streamer.kafka.rig import KINDS, Load, aborted, assert_published, replayed, start_faulty, watch_market

GROWTH_ALLOWED = 1.1  # from the second quarter of the run to the last


class Soak:
    """Each fault returns only once it is known to have fired."""

    def __init__(self, desk, faults):
        self.desk, self.faults = desk, faults
        self.fired, self.memory = Counter(), []
        self._left, self._counting = faults, threading.Lock()
        self.load = Load(desk, bars_per_second=10)
        self.witness = desk.start().ready()
        desk.set_topic("state", **{"segment.ms": 5_000, "min.cleanable.dirty.ratio": 0})

    def lane(self, choose, dice):
        try:
            while self._claim():
                name = choose(dice)
                with self._counting:
                    self.fired[name] += 1
                    self.memory.append(self._witness_megabytes())
                    self.load.keyed = self.fired.total() < self.faults / 2
                    print(f"{self.fired.total():4} {name:28} {self.memory[-1]:5.0f} MB", flush=True)
        finally:
            self._left = 0

    def _claim(self):
        with self._counting:
            self._left -= 1
            return self._left >= 0

    def _witness_megabytes(self):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.witness.process.pid)])) / 1024

    def process_fault(self, dice):
        """A new process joins the group, and comes to some end."""
        fault = dice.choice([*MOMENTS, "zombie", "SIGKILL", "SIGKILL", "SIGTERM"])
        if fault in MOMENTS:
            daemon = start_faulty(self.desk, fault, dice.randint(1, 3))
            daemon.wait_for("fault fired")
            assert daemon.process.wait() == -signal.SIGKILL
            return f"kill -9 {fault}"
        if fault == "zombie":
            daemon = start_faulty(self.desk, "before-commit", dice.randint(1, 3), "SIGSTOP")
            daemon.wait_for("fault fired")
            self._resume_once_replaced(daemon)
            assert daemon.stop() == 0
            return "paused in a transaction"
        daemon = self.desk.start()
        daemon.wait_for("recovering")
        time.sleep(dice.uniform(0, 1.5))
        assert daemon.stop(signal.Signals[fault]) == (0 if fault == "SIGTERM" else -signal.SIGKILL)
        return "kill -9 at a random moment" if fault == "SIGKILL" else "scaled out and in"

    def _resume_once_replaced(self, daemon):
        born = max(0, self.desk.daemons.index(daemon) - 5)
        owned, since = set(daemon.partitions), daemon.logged("fault fired")[0]["time"]

        def has_an_heir():
            starts = [line for other in (self.witness, *self.desk.daemons[born:]) for line in other.logged("replaying")]
            return owned <= {line["partition"] for line in starts if line["time"] > since}

        until(has_an_heir)
        joins = len(daemon.logged("assigned"))
        daemon.process.send_signal(signal.SIGCONT)
        daemon.wait_for("assigned", joins + 1)

    def pause_fault(self, dice):
        time.sleep(dice.uniform(6, 14))
        joins = len(self.witness.logged("assigned"))
        self.witness.process.send_signal(signal.SIGSTOP)
        time.sleep(self.desk.config.kafka.session_timeout.total_seconds() + dice.uniform(0.5, 2))
        self.witness.process.send_signal(signal.SIGCONT)
        self.witness.wait_for("assigned", joins + 1)
        return "paused past its session"

    def cluster_fault(self, dice):
        time.sleep(dice.uniform(10, 30))
        if dice.random() < 0.4:
            self.desk.broker.stop(signal.SIGKILL)
            self.desk.broker.start()
            return "broker killed"
        refusals = self._refusals()
        self.desk.set_topic("scores", **{"max.message.bytes": 100})
        until(lambda: self._refusals() > refusals)
        self.desk.set_topic("scores", **{"max.message.bytes": 1 << 20})
        return "send refused"

    def _refusals(self):
        interruptions = [line for daemon in self.desk.daemons for line in daemon.logged("interrupted")]
        return sum(line["error"] == "MessageSizeTooLargeError" for line in interruptions)


def soak(desk, faults, seed):
    watch_market(desk, session_timeout="2s")
    began, run = time.monotonic(), Soak(desk, faults)
    lanes = (run.process_fault, run.process_fault, run.pause_fault, run.cluster_fault)
    with ThreadPoolExecutor() as pool:
        list(pool.map(run.lane, lanes, (random.Random(f"{seed}/{n}") for n in range(len(lanes)))))
    expected = replayed(desk.config, ticks := run.load.finish())
    assert_published(desk, expected, run.witness)

    print(
        f"\n{faults} faults in {(time.monotonic() - began) / 60:.1f} minutes, seed {seed}:",
        dict(run.fired.most_common()),
    )
    print(
        f"{len(ticks):,} ticks gave", ", ".join(f"{len(getattr(expected, kind)):,} {kind}" for kind in KINDS), end=", "
    )
    print(f"each once and equal to an offline replay. {aborted(desk):,} more scores were sent and aborted.")
    early, late = (
        statistics.median(run.memory[faults // 4 : faults // 2]),
        statistics.median(run.memory[-(faults // 4) :]),
    )
    print(f"One process lived through it all, with {len(run.witness.logged('running'))} recoveries:", end=" ")
    print(f"{early:.0f} MB in the second quarter, {late:.0f} MB in the last.")
    assert late <= GROWTH_ALLOWED * early


def main(faults=200, seed=0):
    if complaint := missing_programs():
        sys.exit(complaint)
    folder = Path(tempfile.mkdtemp(prefix="regimed-soak-"))
    print(f"The logs are in {folder}")
    broker = Broker(folder / "broker", {"PLAINTEXT": free_port()}, SETTINGS)
    try:
        broker.start()
        with contextlib.closing(Desk(broker, folder)) as desk:
            soak(desk, faults, seed)
    finally:
        broker.stop(signal.SIGKILL)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
