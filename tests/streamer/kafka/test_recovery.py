"""What a restart keeps, and what it refuses."""

import signal
from dataclasses import replace

import polars as pl
import pytest
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import NewPartitions

from tests.desk import until
from tests.streamer.kafka.rig import MARKET, assert_published, first_bars, replayed, watch_market

PLAIN = replace(MARKET, chain=False, basket=False)
TICKS = first_bars(480, PLAIN)
EARLY, LATE = TICKS.slice(0, 420 * 18), TICKS.slice(420 * 18)


@pytest.fixture
def stopped(desk):
    """A deployment that has scored the early ticks and was then stopped."""
    watch_market(desk, PLAIN, snapshot_every="1m")
    desk.create(partitions=1)
    desk.send(EARLY)
    assert_published(desk, replayed(desk.config, EARLY), desk.start())
    return desk


def test_a_corrupt_snapshot_is_refused_and_reset_asks_before_it_starts_afresh(stopped):
    stopped.send_messages([b"junk", b"junk"], ["0.1", "1.1"], f"{stopped.name}.state")
    cause = stopped.start().refusal()
    assert "checksum" in cause
    assert "regimed reset" in cause

    until(lambda: not stopped.members())
    assert stopped.command("reset", answer="n\n").returncode == 1
    assert "--yes" in stopped.command("reset").stderr
    assert stopped.partition_count(f"{stopped.name}.state")
    assert stopped.command("reset", answer="y\n").returncode == 0
    published = len(stopped.messages("scores"))
    stopped.start()
    until(lambda: len(stopped.messages("scores")) == 2 * published)
    assert "is running" in stopped.command("reset", "--yes").stderr


def test_expired_input_more_partitions_and_a_deleted_state_are_refused(stopped):
    stopped.send(LATE)
    for deleted in stopped.admin.delete_records([TopicPartition(stopped.topic, 0, OFFSET_END)]).values():
        deleted.result()
    assert "retention" in stopped.start().refusal()

    stopped.admin.create_partitions([NewPartitions(stopped.topic, 2)])[stopped.topic].result()
    until(lambda: stopped.partition_count(stopped.topic) == 2)
    assert "changed from 1 to 2" in stopped.start().refusal()

    stopped.admin.delete_topics([state := f"{stopped.name}.state"])[state].result()
    until(lambda: not stopped.partition_count(state))
    assert "regimed reset" in stopped.start().refusal()


def test_nothing_is_committed_behind_a_transaction_that_fencing_left_open(stopped):
    hanging = stopped.producer(**{"transactional.id": f"{stopped.name}.hanging"})
    hanging.init_transactions()
    hanging.begin_transaction()
    stopped.send_messages([b"[]"], topic=f"{stopped.name}.journal", producer=hanging)
    stopped.send(LATE)
    daemon = stopped.start()
    assert "find-hanging" in daemon.wait_for("interrupted")[0]["cause"]
    assert not daemon.logged("running")
    hanging.abort_transaction()
    assert_published(stopped, replayed(stopped.config, TICKS), daemon)


def test_a_new_basket_keeps_every_other_streams_state_and_a_new_bar_restarts_them(stopped):
    stopped.configure(baskets={"pair": ["ECHO", "FOXTROT"]})
    stopped.send(LATE)
    daemon = stopped.start()
    until(lambda: sum(score["stream"] == "ALPHA" for score in stopped.read("scores")) == 479)
    assert daemon.stop() == 0
    assert [line["steps"] for line in daemon.logged("replaying")] == [0]
    assert not daemon.logged("streams restarted")
    assert any(score["stream"] == "pair" for score in stopped.read("scores"))
    expected = replayed(stopped.config, TICKS).scores.filter(stream="ALPHA")["score"].to_list()
    assert [score["score"] for score in stopped.read("scores") if score["stream"] == "ALPHA"] == expected

    stopped.configure(detector={"bar": "2h"})
    assert "ALPHA" in stopped.start().wait_for("streams restarted")[0]["streams"]


def test_a_primed_deployment_scores_its_first_bar_and_repeats_no_alert_of_the_past(desk):
    watch_market(desk, PLAIN)
    EARLY.drop("origin").write_parquet(history := desk.folder / "history.parquet")
    primed = desk.start("--prime", history).ready()
    assert primed.stop(signal.SIGKILL) == -signal.SIGKILL
    desk.send(LATE)
    history.unlink()  # only a group without state reads it

    expected = replayed(desk.config, LATE, history=EARLY)
    assert_published(desk, expected, desk.start("--prime", history))
    assert len(replayed(desk.config, EARLY).alerts)
    assert expected.scores.filter(pl.col("stream") == "ECHO")["score"].null_count() == 0


def test_sigterm_with_the_broker_down_exits_cleanly(desk):
    running = desk.start().ready()
    desk.broker.process.send_signal(signal.SIGSTOP)
    try:
        starting = desk.start()
        starting.wait_for("started")
        assert starting.get("/readyz")[0] == 503
        for daemon in running, starting:
            daemon.process.terminate()
        assert [daemon.process.wait(30) for daemon in (running, starting)] == [0, 0]  # what Kubernetes allows
    finally:
        desk.broker.process.send_signal(signal.SIGCONT)
