import numpy as np
import pytest

from streamer.engine.decisions import ACTIVITY, Decision
from streamer.engine.routing import route
from streamer.records import Output
from tests.streamer.engine.markets import DAY, Desk, assert_same, merged, replay, seconds, steady, stormy, ticks, walk

PAIR = {"baskets": {"pair": ["A", "B"]}}
MARKET = merged(stormy(300), stormy(300, 1, "B"))


def everything(desk):
    return tuple(desk.engine.activity()["stream"])


def test_closing_publishes_the_open_bar_once_and_makes_its_later_ticks_late():
    desk = Desk()
    desk.send(steady(3))
    assert desk.engine.activity().schema == ACTIVITY
    assert desk.engine.activity().rows() == [("A", 6, 10**10, True, False)]
    assert seconds(desk.engine.apply(Decision(close=("A", "unknown"))).scores["time"]) == [30]
    assert desk.engine.apply(Decision(close=("A",))).scores.is_empty()
    assert not desk.engine.activity()["open"][0]
    assert desk.send(ticks([29], [100])).rejects["reason"].to_list() == ["late"]
    assert desk.engine.activity()["ticks"][0] == 6


@pytest.mark.parametrize("action", ["close", "stale"])
@pytest.mark.parametrize("bar", ["10s", "3 ticks"])
def test_a_timer_changes_no_score_when_no_tick_comes_late(action, bar):
    desk, outputs = Desk(detector={"bar": bar}, **PAIR), []
    for batch in MARKET.iter_slices(200):
        outputs += [desk.send(batch), desk.engine.apply(Decision(**{action: everything(desk)}))]
    live, expected = Output.concat(outputs), replay(MARKET, detector={"bar": bar}, **PAIR)
    scores = live.scores.remove(state="stale").sort("stream", maintain_order=True)
    assert scores.equals(expected.scores.sort("stream", maintain_order=True))


def test_a_stale_stream_says_so_once_and_wakes_with_its_reference():
    desk = Desk(**PAIR)
    desk.send(MARKET[:600])
    scores = desk.engine.apply(Decision(stale=("A", "pair"))).scores
    assert scores.select("stream", "state").rows() == [
        ("A", "watching"),
        ("A", "stale"),
        ("pair", "watching"),
        ("pair", "stale"),
    ]
    assert scores["score"].is_null().to_list() == [False, True, False, True]
    assert desk.engine.activity().select("stream", "stale").rows() == [("A", True), ("B", False), ("pair", True)]
    assert desk.engine.apply(Decision(stale=("A", "pair"))).scores.is_empty()
    assert set(desk.send(MARKET[600:620]).scores["state"]) == {"watching"}
    assert not desk.engine.activity()["stale"].any()


def test_a_doubted_jump_outlasts_a_close_and_is_believed_when_the_stream_is_stale():
    desk = Desk()
    desk.send(ticks(range(5), [100, 100.01, 100, 100.01, 104.8]))
    assert desk.engine.apply(Decision(close=("A",))).scores.is_empty()
    assert desk.engine.apply(Decision(stale=("A",))).scores["price"].to_list() == [104.8, None]


@pytest.mark.parametrize("before", [0, 10])
def test_silence_does_not_confirm_a_tick_from_2099(before):
    desk = Desk()
    desk.send(steady(20)[:before], ticks([75 * 365 * DAY], [100]))
    desk.engine.apply(Decision(stale=("A",)))
    output = desk.replay(steady(20)[before:])
    assert output.rejects["reason"].to_list() == ["clock"]
    assert seconds(output.scores["time"])[-1] == 200


def test_symbols_past_the_limit_are_rejected_until_one_is_evicted():
    desk = Desk(streams={"limit": 2})
    refused = desk.send(ticks([0], [np.nan], "bad"), steady(150, 1, "B"), steady(150, 2, "C"), steady(5)).rejects
    assert refused["reason"].to_list() == ["price"] + ["too_many_streams"] * 10
    desk.engine.apply(Decision(evict=("B",)))
    assert desk.engine.streams() == ["C"]
    assert_same(desk.send(stormy(300)), Desk().send(stormy(300)))


def test_an_evicted_basket_starts_afresh():
    desk = Desk(**PAIR)
    desk.send(steady(50), steady(20, 1, "B"))
    desk.engine.apply(Decision(evict=("A", "B", "pair")))
    assert_same(desk.replay(MARKET), replay(MARKET, **PAIR))


def test_a_primed_engine_scores_its_first_live_bar_and_repeats_nothing_of_history():
    desk = Desk(**PAIR)
    desk.engine.prime([route(MARKET, desk.config)])
    live = desk.replay(merged(*(ticks(DAY + np.arange(4), walk(4), symbol) for symbol in "AB")))
    assert seconds(live.scores["time"]) == [DAY + 10] * 3
    assert live.scores["score"].is_not_null().all()
    assert live.alerts.is_empty()
