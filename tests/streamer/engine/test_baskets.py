import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.config import load_config
from streamer.engine.decisions import Decision, member_key
from streamer.engine.prices import Prices
from streamer.engine.routing import route
from streamer.engine.sampling import joins
from streamer.errors import RefusedError
from streamer.records import Output
from tests.streamer.engine.markets import Desk, assert_same, merged, replay, seconds, steady, ticks

PAIR = {"baskets": {"pair": ["A", "B"]}, "streams": {"each_symbol": False}}
THREE = PAIR | {"baskets": {"three": ["A", "B", "C"]}}


def correlated(count, correlation, seed=0):
    first, noise = np.random.default_rng(seed).normal(size=(2, count)) * 1e-4
    return 100 * np.exp(np.cumsum([first, correlation * first + np.sqrt(1 - correlation**2) * noise], axis=1))


def joint_returns(market, **tables):
    config = load_config(**tables)
    return np.vstack([step.bars.returns for step in Prices(config, {}).process(route(market, config)) if step.bars])


def test_a_bar_closes_once_every_member_has_a_fresh_price():
    market = merged(ticks(np.arange(0, 100, 2), [100] * 50), ticks([3, 35, 41, 88], [50] * 4, "B"))
    assert seconds(replay(market, **PAIR).scores["time"]) == [10, 40, 50, 90]


def test_a_basket_s_bar_of_ticks_counts_all_members():
    market = merged(ticks(np.arange(0, 12), [100] * 12), ticks(np.arange(0, 12, 2), [50] * 6, "B"))
    assert seconds(replay(market, detector={"bar": "6 ticks"}, **PAIR).scores["time"]) == [4, 8, 12]


@pytest.mark.parametrize("wait", [8, 60])
def test_a_member_that_trades_rarely_invents_no_lead_and_loses_no_correlation(wait):
    count = 150_000
    fast, slow = correlated(count, 0.8)
    trades = np.random.default_rng(1).random(count) < 1 / wait
    returns = joint_returns(merged(ticks(range(count), fast), ticks(range(count), slow, "B").filter(trades)), **PAIR)
    fast, slow = returns[~np.isnan(returns).any(axis=1)].T
    assert len(fast) > 0.4 * count / wait
    assert np.corrcoef(fast, slow)[0, 1] == pytest.approx(0.8, abs=0.03)
    assert abs(np.corrcoef(fast[:-1], slow[1:])[0, 1]) < 0.06


def test_a_fall_in_correlation_names_the_members():
    a, b = correlated(900, np.where(np.arange(900) < 600, 0.9, 0.0))
    times = np.arange(900) * 10
    alert = replay(merged(ticks(times, a), ticks(times, b, "B")), **PAIR).alerts.row(0, named=True)
    assert (alert["stream"], alert["cause"], alert["symbols"]) == ("pair", "correlation", ["A", "B"])
    assert alert["message"].startswith("correlation of A and B fell from 0.")


MEMBERS = [steady(150), steady(150, 1, "B")[::7], pl.concat([steady(150, 2, "C")[:60], steady(150, 2, "C")[200:]])]


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.lists(st.floats(0.01, 1), min_size=3, max_size=3))
def test_output_does_not_depend_on_how_members_interleave(seed, speeds):
    waits = np.random.default_rng(seed).exponential
    arrivals = [
        member.with_columns(arrival=waits(speed, len(member)).cumsum())
        for member, speed in zip(MEMBERS, speeds, strict=True)
    ]
    assert_same(replay(pl.concat(arrivals).sort("arrival"), **THREE), replay(merged(*MEMBERS), **THREE))


def test_a_member_may_lag_by_thousands_of_bars_and_across_a_restart():
    first, second = steady(9000), steady(9000, 1, "B")
    desk = Desk(**PAIR)
    assert desk.send(first).scores.is_empty()
    assert_same(Desk(desk.engine.snapshot(), **PAIR).replay(second), replay(merged(first, second), **PAIR))


def test_the_wait_for_a_member_is_bounded(monkeypatch):
    monkeypatch.setattr(joins, "MOST_WAITING", 100)
    desk = Desk(**PAIR)
    assert desk.send(steady(1000)).scores.height > 900
    size = len(desk.engine.snapshot())
    desk.send(steady(5000)[2000:])
    assert len(desk.engine.snapshot()) < 1.2 * size


def test_a_basket_goes_on_without_a_silent_member_and_takes_it_back():
    away = pl.col("origin").is_between(400, 799)
    returning = steady(600, 2, "C").filter(~away).with_columns(pl.col("price") * (1 + (pl.col("origin") > 400)))
    market = merged(steady(600), steady(600, 1, "B"), returning)
    returns = joint_returns(market, **THREE)
    assert len(returns) >= 585
    assert np.isnan(returns[210:380]).mean(axis=0).tolist() == [0, 0, 1]
    assert np.abs(returns[-190:]).max() < 1e-3
    assert np.nanmax(np.abs(returns)) < 1e-3


def test_a_night_makes_no_member_stale():
    times = np.r_[0:1000:10, 60_000:61_000:10]
    market = merged(ticks(times, correlated(200, 0)[0]), ticks(times + 30, correlated(200, 0)[1], "B"))
    missing = np.isnan(joint_returns(market, **PAIR))
    assert (missing[:, 0] == missing[:, 1]).all()
    assert missing[:, 0].sum() == 2


def test_the_timer_releases_a_basket_from_a_dead_member_with_the_output_of_a_replay():
    market = merged(steady(300), steady(300, 1, "B"), steady(100, 2, "C"))
    desk, dead = Desk(**THREE), member_key("three", "C")
    blocked = desk.send(market[:1000])
    assert blocked.scores.height < 100
    assert dead in desk.engine.activity()["stream"]

    outputs = [blocked, desk.engine.apply(Decision(stale=(dead,))), desk.send(market[1000:])]
    assert Output.concat(outputs).scores.height > 280
    assert dead not in desk.engine.activity()["stream"]
    assert_same(Output.concat([*outputs, desk.engine.finish()]), replay(market, **THREE))


def test_all_symbols_join_in_one_stream():
    symbols = [f"S{number}" for number in range(50)]
    desk = Desk(**load_config().as_one_basket(symbols).model_dump(include={"baskets", "streams"}))
    scores = desk.replay(merged(*(steady(120, seed, symbol) for seed, symbol in enumerate(symbols)))).scores
    assert (set(scores["stream"]), len(scores), scores["state"][-1]) == ({"basket"}, 120, "watching")
    with pytest.raises(RefusedError, match="2 to 50 symbols"):
        load_config().as_one_basket([*symbols, "one more"])


def test_the_self_comparison_is_null_for_signed_prices_and_their_baskets():
    market = merged(steady(60), steady(60, 1, "B"))
    paper = {"self_comparison": {"h": [4, 3], "lags": [1]}}
    scores = replay(market, detector=paper, market={"arithmetic": ["B"]}, baskets=PAIR["baskets"]).scores
    assert set(scores.drop_nulls("mmd")["stream"]) == {"A"}
