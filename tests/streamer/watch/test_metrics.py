import shutil
import subprocess
import time

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streamer.watch.board import Board
from streamer.watch.metrics import service_metrics, stream_metrics
from streamer.watch.vitals import Vitals
from tests.streamer.watch.outputs import alert, at, output, samples, score


def scrape(board, vitals=None, limit=100):
    standing = board.standing()
    return (service_metrics(standing, vitals or Vitals(), limit) + stream_metrics(standing, limit)).decode()


def board_of(*streams):
    board = Board()
    board.take(
        output(
            scores=[score(stream) for stream in streams],
            alerts=[alert(stream) for stream in streams],
            surfaces=[{"stream": each, "time": at(1), "delta": 0.1 + 0.05, "slope": 0.4} for each in streams],
            forecasts=[{"stream": each, "time": at(1), "skill": 0.1, "signature_skill": -0.2} for each in streams],
        )
    )
    return board


def test_gauges_are_the_last_record_and_a_missing_score_is_not_zero():
    board = Board()
    board.take(output(scores=[score("A", 1, 1.0), score("B", 1, 3.0), score("A", 2, 2.5)]))
    board.take(output(scores=[score("B", 2, None, state="stale")]))
    text = scrape(board)
    assert samples(text, "regimed_score", "stream") == {"A": 2.5}
    assert samples(text, "regimed_state", "stream", "state") == {"A/watching": 1, "B/stale": 1}
    assert samples(text, "regimed_streams", "state") == {"warming": 0, "watching": 1, "relearning": 0, "stale": 1}
    assert samples(text, "regimed_scores_total") == {"": 4}
    assert samples(text, "regimed_last_commit_timestamp_seconds") == {}


def test_surfaces_and_forecasts():
    text = scrape(board_of("A"))
    assert samples(text, "regimed_surface_slope", "stream", "delta") == {"A/0.15": 0.4}
    assert samples(text, "regimed_forecast_skill", "model") == {"combined": 0.1, "signature": -0.2}


def test_counters_add_up_and_scraping_changes_nothing():
    board, before = Board(), time.time()
    for _ in range(3):
        board.take(output(alerts=[alert("A"), alert("A", cause="shape")], rejects=[{"reason": "late"}] * 2))
        text = scrape(board)
    assert samples(text, "regimed_alerts_total", "cause") == {"drift": 3, "shape": 3}
    assert samples(text, "regimed_rejects_total", "reason")["late"] == 6
    assert before <= samples(text, "regimed_last_alert_timestamp_seconds", "cause")["drift"] <= time.time()


def test_a_forgotten_stream_leaves_no_series():
    board = board_of("GONE", "KEPT")
    lines = scrape(board).count("KEPT")
    board.forget({"GONE"})
    assert "GONE" not in scrape(board)
    assert scrape(board).count("KEPT") == lines


def test_the_cap_is_visible_and_hides_no_alert():
    text = scrape(board_of("C", "A", "B"), limit=2)
    for name in ("regimed_score", "regimed_surface_slope", "regimed_forecast_skill"):
        assert set(samples(text, name, "stream")) == {"A", "B"}
    assert set(samples(text, "regimed_alerts_total", "stream")) == {"A", "B", "C"}
    assert samples(text, "regimed_metric_streams_omitted") == {"": 1}


def test_latency_buckets_are_cumulative_and_closed_above():
    vitals = Vitals()
    for seconds in -1, 0.1, 0.11, 1e6:
        vitals.latency.observe(seconds, 2)
    buckets = samples(scrape(Board(), vitals), "regimed_tick_to_score_seconds_bucket", "le")
    assert [buckets[bound] for bound in ("0.01", "0.1", "0.15", "300.0", "+Inf")] == [2, 4, 6, 6, 8]


@given(st.text(min_size=1))
@example('a"} 1\nregimed_healthy{x="\\n\\')
def test_any_symbol_stays_a_label(name):
    assert samples(scrape(board_of(name)), "regimed_score", "stream") == {name: 1.0}


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_finds_nothing_against_the_conventions():
    text = scrape(board_of("<script>", 'é"\\\n'), Vitals(lag={("ticks", 0): 5}, last_commit=1.0))
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr
