import struct
import zlib
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from streamer.config import load_config
from streamer.engine.decisions import Decision
from streamer.engine.engine import Engine
from streamer.engine.sampling import returns
from streamer.errors import RefusedError
from tests.streamer.engine import format_sample
from tests.streamer.engine.markets import Desk, assert_same, merged, steady

BASKETS = {"pair": ["A", "B"], "other": ["B", "C"]}
MARKET = merged(steady(160), steady(160, 1, "B"), steady(160, 2, "C"))
ALL = ["A", "B", "C", "other", "pair"]


@cache
def saved():
    desk = Desk(baskets=BASKETS)
    desk.send(MARKET[:800])
    return desk.engine.snapshot()


def restore(snapshot):
    return Engine.restore(load_config(baskets=BASKETS), snapshot)


def test_the_saved_sample_of_format_1_opens_and_goes_on():
    before, after = format_sample.MARKET[: format_sample.SAVED_AFTER], format_sample.MARKET[format_sample.SAVED_AFTER :]
    unbroken, restored = Desk(**format_sample.TABLES), Desk(format_sample.path(1).read_bytes(), **format_sample.TABLES)
    unbroken.send(before)
    assert restored.engine.restarted == {}
    resumed, expected = restored.replay(after), unbroken.replay(after)
    # Not the scores themselves, which a later detector may better. The storm comes before a new stream would be warm.
    assert resumed.scores["score"].is_finite().fill_null(False).all()
    assert_frame_equal(*(each.scores.select("stream", "time", "price") for each in (resumed, expected)))
    found, due = (set(each.alerts.select("stream", "cause").rows()) for each in (resumed, expected))
    assert found == due == {("A", "volatility"), ("B", "volatility"), ("pair", "volatility")}


@pytest.mark.parametrize(
    ("change", "restarted", "why"),
    [
        ({"kafka": {"output_prefix": "x"}, "detector": {"false_alarm_every": "7d", "ema_span": 3}}, [], ""),
        ({"baskets": {"new": ["A", "C"], "wide": ["A", "B", "C"], **BASKETS}}, [], ""),
        ({"market": {"splits": [{"symbol": "A", "date": "2030-01-01", "ratio": 2}]}}, [], ""),
        ({"baskets": BASKETS | {"pair": ["A", "C"]}}, ["pair"], "baskets"),
        ({"baskets": BASKETS | {"pair": ["A", "B", "C"]}}, ["pair"], "baskets"),
        ({"market": {"arithmetic": ["A"]}}, ["A", "pair"], "market.arithmetic"),
        ({"detector": {"bar": "5s"}}, ALL, "detector.bar"),
        ({"detector": {"liquidity": True}}, ALL, "detector.liquidity"),
    ],
)
def test_a_changed_setting_restarts_only_the_streams_that_it_affects(change, restarted, why):
    desk = Desk(saved(), **{"baskets": BASKETS} | change)
    assert desk.engine.restarted == dict.fromkeys(restarted, f"{why} changed")
    scores, unchanged = desk.replay(MARKET[800:]).scores, Desk(saved(), baskets=BASKETS).replay(MARKET[800:]).scores
    for stream in ALL:
        own = scores.filter(stream=stream)["score"]
        assert own.is_null().all() if stream in restarted else own.equals(unchanged.filter(stream=stream)["score"])


def test_a_removed_basket_is_dropped():
    desk = Desk(saved())
    assert (sorted(desk.engine.restarted), desk.engine.streams()) == (["other", "pair"], ["A", "B", "C"])


def test_evicted_streams_leave_the_snapshot():
    desk = Desk(saved(), baskets=BASKETS)
    desk.engine.apply(Decision(evict=("A", "pair")))
    restored = Desk(desk.engine.snapshot(), baskets=BASKETS)
    assert restored.engine.streams() == ["B", "C", "other"]
    assert_same(restored.replay(MARKET[800:]), desk.replay(MARKET[800:]))


@given(st.data())
def test_any_damage_is_refused(data):
    start = data.draw(st.integers(0, 40) | st.integers(0, len(saved())))
    end = data.draw(st.integers(start, start + 9) | st.just(len(saved())))
    damaged = saved()[:start] + data.draw(st.binary(max_size=9)) + saved()[end:]
    if damaged != saved():
        with pytest.raises(RefusedError, match="regimed reset"):
            restore(damaged)


@given(st.binary(max_size=200), st.integers(0, 400))
def test_junk_under_a_right_checksum_is_refused(junk, kept):
    body = saved()[16 : 16 + kept] + junk
    with pytest.raises(RefusedError, match="corrupt"):
        restore(saved()[:12] + struct.pack("<I", zlib.crc32(body)) + body)


def test_a_later_format_is_refused_by_number():
    with pytest.raises(RefusedError, match="format 2 and this release reads format 1"):
        restore(saved()[:8] + struct.pack("<I", 2) + saved()[12:])


def test_state_of_another_layout_is_refused(monkeypatch):
    snapshot = saved()
    monkeypatch.setattr(returns, "PACE", returns.PACE.descr[::-1])
    with pytest.raises(RefusedError, match="release with other state"):
        restore(snapshot)
