"""`feed`, `tail`, `check` and `run --workers`, as a user would call them."""

import json
import os
import signal
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from deploy.broker import free_port
from streamer.config import load_config
from streamer.errors import RefusedError
from streamer.kafka import clients, publisher
from streamer.kafka.checkup import false_alerts
from streamer.kafka.settings import KafkaSettings
from tests.desk import until
from tests.streamer.kafka.rig import MARKET, first_bars

FIFTY = replace(MARKET, symbols=50, basket=False, chain=False, bar=timedelta(seconds=10))


def test_a_simulated_feed_two_workers_tail_and_check(desk):
    assert "does not exist" in desk.command("check").stderr
    assert "Published" in desk.command("feed", "--simulate", "--speed", "200", "--seconds", "4").stdout
    supervisor = desk.start("--workers", "2")
    until(lambda: len({line["pid"] for line in supervisor.logged("running")}) == 2)

    until(lambda: any(alert["stream"] == "ALPHA" for alert in desk.read("alerts")))
    lines = desk.command("tail", "scores", "--from-start", "--stream", "ECHO", "--count", "5").stdout.splitlines()
    assert list(map(json.loads, lines)) == [score for score in desk.read("scores") if score["stream"] == "ECHO"][:5]
    checked = desk.command("check")
    assert checked.returncode == 0
    assert "tick: time" in checked.stdout
    assert "false alerts a day from the 10 streams" in checked.stdout

    assert supervisor.stop() == 0
    assert len(supervisor.logged("stopped")) == 2
    assert all(json.loads(line)["level"] == "info" for line in supervisor.log.read_text().splitlines())


@pytest.mark.parametrize("victim", ["supervisor", "worker"])
def test_no_worker_is_left_behind(desk, victim):
    supervisor = desk.start("--workers", "2")
    worker = supervisor.wait_for("started", 2)[0]["pid"]
    os.kill(worker if victim == "worker" else supervisor.process.pid, signal.SIGKILL)
    assert supervisor.process.wait() != 0
    until(lambda: len(supervisor.logged("stopped")) == 1 + (victim == "supervisor"))


@pytest.mark.parametrize(
    ("detector", "said"),
    [
        ({}, 'about 86 false alerts a day from the 50 streams.*"50d" would give 1'),  # 50 × 8,640 / 5,000
        ({"bar": "1s"}, "about 2\\d\\d "),  # a tick about every 3 s fills only every third bar
        ({"bar": "3 ticks"}, "about (8|9|10)\\d "),
        ({"false_alarm_every": "1000d"}, "one false alert in 20 days"),
        ({"false_alarm_every": "100d"}, 'about 0.50 .*"1000d" would give 0.05'),
    ],
)
def test_false_alerts_follow_from_the_streams_and_their_pace(detector, said):
    assert pl.Series([false_alerts(load_config(detector=detector), first_bars(30, FIFTY))]).str.contains(said).item()


def test_speed_paces_ticks_by_their_times(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(publisher.time, "monotonic", lambda: now[0])
    ticks = first_bars(30, FIFTY)
    due = publisher.paced([ticks], speed=10)
    sent = [next(due)]
    now[0] = 5.0
    sent += [next(due), next(due)]
    assert pl.concat(sent).equals(ticks.filter(pl.col("time") <= pl.col("time").first() + timedelta(seconds=50)))


def test_no_broker_is_one_line():
    async def connect():
        async with clients.admin(KafkaSettings(bootstrap_servers=f"127.0.0.1:{free_port()}")):
            pass

    with pytest.raises(RefusedError, match="no Kafka broker answers"):
        clients.run_command(connect())


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"sasl": "PLAIN", "username": "desk"}, "password"),
        ({"password": "hunter2"}, "needs sasl"),
        ({"ca_file": "ca.pem"}, "tls = true"),
        ({"bootstrap_servers": "kafka://desk:hunter2@broker"}, "host:9092"),
        ({"input": ["ticks", "regime.scores"]}, "our own"),
        ({"group": "a b"}, "kafka.group"),
    ],
)
def test_settings_that_cannot_work_are_refused_without_showing_a_secret(keys, said):
    with pytest.raises(RefusedError, match=said) as refusal:
        load_config(kafka=keys)
    assert "hunter2" not in str(refusal.value)
