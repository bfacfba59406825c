"""Silence counts only while the input is known to have been read to its end."""

import polars as pl

from streamer.config import load_config
from streamer.engine.decisions import ACTIVITY, Decision
from streamer.kafka import health
from streamer.kafka.health import Health
from streamer.kafka.timer import Timer
from streamer.watch.vitals import Vitals


def activity(streams=("A",), ticks=1, pace=10**10, is_open=True, stale=False):
    return pl.DataFrame([(stream, ticks, pace, is_open, stale) for stream in streams], ACTIVITY, orient="row")


def first_decision(state, horizons, held=(), known=0, **sections):
    """Asks once for each horizon, in seconds. Gives the first decision, and the horizon that brought it."""
    timer = Timer(load_config(**sections))
    for n, seconds in enumerate(horizons):
        now = state(n) if callable(state) else state
        if decision := timer.decide(now, 10**12 + 1000 * known, 10**12 + 1000 * seconds, list(held)):
            return seconds, decision
    return None


def test_a_quiet_stream_is_closed_then_stale_then_evicted():
    assert first_decision(activity(), range(99)) == (13, Decision(close=("A",)))
    assert first_decision(activity(is_open=False), range(99)) == (63, Decision(stale=("A",)))
    gone = activity(is_open=False, stale=True)
    assert first_decision(gone, range(199), kafka={"evict_after": "1m"}) == (123, Decision(evict=("A",)))


def test_a_slow_stream_is_judged_at_its_own_pace_and_a_bar_of_ticks_is_not_closed_by_time():
    slow = activity(pace=30 * 10**9)
    assert first_decision(slow, range(199), detector={"bar": "100 ticks"}) == (183, Decision(stale=("A",)))


def test_a_slow_market_that_came_as_a_fast_recording_goes_stale_soon_after_its_end():
    def arriving_every(seconds):
        return lambda n: activity(ticks=min(n // seconds, 5), pace=100 * 10**9, is_open=False)

    assert first_decision(arriving_every(1), range(999))[0] == 5 + 63
    assert first_decision(arriving_every(50), range(999))[0] == 250 + 303


def test_ticks_lag_an_outage_or_held_ticks_are_not_silence():
    assert first_decision(lambda n: activity(ticks=n // 5), range(99)) is None
    assert first_decision(activity(), [0] * 99) is None
    assert first_decision(activity(), [0, 1, 3_600, 3_601, 3_602]) is None
    assert first_decision(activity(), range(99), held=[pl.DataFrame({"stream": ["A"]})]) is None


def test_catching_up_to_a_tick_from_a_partition_that_is_ahead_is_not_silence():
    assert first_decision(activity(), range(0, 999, 2), known=300) == (314, Decision(close=("A",)))
    assert first_decision(activity(), [0, *range(400, 999)], known=300) == (411, Decision(close=("A",)))


def test_a_decision_about_many_long_names_still_fits_in_a_record():
    _, decision = first_decision(activity([f"{n:200}" for n in range(10_000)]), range(99))
    assert 0 < sum(map(len, decision.close)) <= 50_000


def test_lag_without_progress_fails_the_probes_and_lag_with_progress_does_not(monkeypatch):
    probes, now = Health(Vitals(), joined=True), [0.0]
    monkeypatch.setattr(health.time, "monotonic", lambda: now[0])
    for now[0], position in (0, 1), (50, 2), (100, 2):
        probes.note_position(("ticks", 4), position, lag=9)
        assert probes.why_unready() is None
    now[0] = 111
    assert probes.why_unhealthy() == probes.why_unready() == "lag without progress on ticks, partition 4"
    probes.note_position(("ticks", 4), 2, lag=0)
    assert probes.why_unhealthy() is None
