"""Real processes and the real broker. Whatever is done to them, they publish exactly what an offline replay gives."""

import random
import signal

import pytest

from tests.desk import until
from tests.streamer.kafka.rig import Load, aborted, assert_published, progress, replayed, start_faulty, watch_market


@pytest.fixture
def load(desk):
    watch_market(desk)
    load = Load(desk)
    yield load
    load.stop()


def assert_exactly_once(desk, load, *daemons):
    expected = replayed(desk.config, load.finish())
    assert len(expected.alerts)
    assert len(expected.surfaces)
    assert_published(desk, expected, *daemons)


def test_kill_9_around_a_commit_in_a_snapshot_in_recovery_and_at_random(desk, load):
    dice = random.Random(4)
    for moment, nth in ("mid-snapshot", 4), ("after-commit", 5), ("mid-replay", 2), ("before-commit", 7):
        daemon = start_faulty(desk, moment, nth)
        assert daemon.wait_for("fault fired")
        assert daemon.process.wait() == -signal.SIGKILL
    daemon = desk.start().ready()
    progress(desk, dice.randrange(50, 300))
    assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL

    assert_exactly_once(desk, load, desk.start())
    assert aborted(desk)
    assert any(line["steps"] for line in desk.daemons[-1].logged("replaying"))


@pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "unkeyed"])
def test_scaling_1_3_1_under_load(desk, keyed):
    watch_market(desk)
    load = Load(desk, keyed=keyed)
    first = desk.start().ready()
    progress(desk)
    everyone = [first, desk.start(), desk.start()]
    until(lambda: sorted(daemon.partitions for daemon in everyone) == [[0], [1], [2]])

    def owners_of(stream):
        return [daemon for daemon in everyone if f'stream="{stream}"' in daemon.get("/metrics")[1]]

    until(lambda: all(len(owners_of(stream)) == 1 for stream in ("ALPHA", "BRAVO", "ECHO", "metals")))
    assert len({owners_of(stream)[0] for stream in ("ALPHA", "BRAVO", "CHARLIE", "DELTA", "ECHO")}) > 1
    assert [first.stop(), everyone[1].stop()] == [0, 0]
    until(lambda: everyone[2].partitions == [0, 1, 2])
    assert_exactly_once(desk, load, everyone[2])


def test_an_owner_paused_in_a_transaction_until_it_is_replaced(desk, load):
    paused = start_faulty(desk, "before-commit", 10, "SIGSTOP")
    paused.wait_for("fault fired")
    heir = desk.start()
    # A snapshot shows that the heir has committed work of its own, which the paused transaction would repeat.
    until(lambda: {line["partition"] for line in heir.logged("snapshot saved")} == {0, 1, 2})
    paused.process.send_signal(signal.SIGCONT)
    until(lambda: len(paused.logged("assigned")) > 1)
    progress(desk)
    assert_exactly_once(desk, load, paused, heir)
    assert aborted(desk)


def test_a_broker_killed_and_restarted_shows_in_the_probes_and_loses_nothing(desk, load):
    daemon = desk.start().ready()
    progress(desk)
    desk.broker.stop(signal.SIGKILL)
    until(lambda: daemon.get("/healthz")[0] == daemon.get("/readyz")[0] == 503)
    desk.broker.start()
    daemon.ready()
    assert_exactly_once(desk, load, daemon)


def test_a_send_that_the_broker_refuses(desk, load):
    daemon = desk.start().ready()
    progress(desk)
    desk.set_topic("scores", **{"max.message.bytes": 100})
    until(lambda: daemon.logged("interrupted") or len(daemon.logged("snapshot saved")) > 60)
    desk.set_topic("scores", **{"max.message.bytes": 1 << 20})
    assert_exactly_once(desk, load, daemon)
    assert daemon.logged("interrupted")[0]["error"] == "MessageSizeTooLargeError"


def test_a_restore_after_forced_compaction(desk, load):
    daemon = desk.start().ready()
    desk.set_topic("state", **{"segment.ms": 300, "min.cleanable.dirty.ratio": 0})
    daemon.wait_for("snapshot saved", 12)
    until(lambda: all(desk.first_offset("state", partition) > 0 for partition in range(3)))
    daemon.stop(signal.SIGKILL)
    until(lambda: not desk.members())
    # Without the offsets, which say where the last snapshot starts, all of the compacted part must be read.
    desk.admin.delete_consumer_groups([desk.name])[desk.name].result()
    assert_exactly_once(desk, load, desk.start())
