from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.special import ndtr

from streamer.config import load_config
from streamer.engine.decisions import Decision
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.feeds.simulator import Market, simulate
from streamer.records import Output
from streamer.ticks import TIME
from tests.detectors.models.surface.chains import black

CONFIG = load_config(None)
START, BAR = datetime(2024, 1, 1, tzinfo=UTC), timedelta(seconds=10)
CHAIN = "SPX/7-45d"


def listed(bars=12, days=30, step=BAR, underlying="SPX", strikes=41):
    """Calls and puts with prices and greeks, on a forward 1% above the spot of 100. Volatility is 20% at the money."""
    bar, strike, is_call = (
        axis.ravel() for axis in np.meshgrid(range(bars), np.linspace(85, 120, strikes), [True, False], indexing="ij")
    )
    years = (days - bar * (step / timedelta(days=1))) / 365
    iv = 0.2 - 0.3 * np.log(strike / 101) + 0.002 * np.sin(bar)
    price = black(101, strike, years, iv, is_call)
    delta = ndtr(np.log(101 / strike) / (iv * years**0.5) + iv * years**0.5 / 2) - ~is_call
    columns = {"strike": strike, "is_call": is_call, "iv": iv, "delta": delta, "bid": price * 0.99, "ask": price * 1.01}
    return pl.DataFrame(columns).with_columns(
        time=pl.Series([START + step * n for n in range(bars)], dtype=TIME).gather(bar),
        symbol=pl.format(f"{underlying}-{days}-{{}}-{{}}", "strike", "is_call"),
        origin=pl.int_range(pl.len()),
        underlying=pl.lit(underlying),
        underlying_price=100.0,
        expiry=pl.lit(START + timedelta(days=days), TIME),
    )


def merged(*frames):
    return pl.concat(frames).sort("time", maintain_order=True)


def replay(ticks, cuts=(), config=CONFIG, restart=False):
    engine, outputs = Engine(config), []
    for start, stop in zip([0, *cuts], [*cuts, len(ticks)], strict=True):
        outputs.append(engine.process(route(ticks[start:stop], config)))
        engine = Engine.restore(config, engine.snapshot()) if restart else engine
    return Output.concat([*outputs, engine.finish()])


def assert_same(left, right, kinds=("scores", "alerts", "surfaces", "rejects")):
    for kind in kinds:
        assert_frame_equal(getattr(left, kind), getattr(right, kind), check_exact=True)


def spoiled(ticks, row, **values):
    """A copy of one tick with other values, put before it."""
    copy = ticks[row].with_columns(pl.lit(value, ticks[name].dtype).alias(name) for name, value in values.items())
    return pl.concat([ticks[:row], copy, ticks[row:]])


@cache
def untidy():
    ticks = merged(listed(9, strikes=9), listed(9, days=90, strikes=9), listed(9, underlying="NDX", strikes=9))
    random = np.random.default_rng(0)
    ticks = ticks[np.sort(random.integers(0, len(ticks), len(ticks)))]
    jolts = pl.Series(random.choice([-1, 0, 1, 50], len(ticks), p=[0.03, 0.9, 0.04, 0.03])) * 10**10
    ticks = ticks.with_columns(
        time=(pl.col("time").cast(pl.Int64) + jolts).cast(TIME),
        iv=pl.col("iv") * pl.Series(random.choice([1, 1.01, np.nan], len(ticks), p=[0.5, 0.48, 0.02])),
    )
    return ticks, replay(ticks)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 486), max_size=12).map(sorted), st.booleans())
def test_batches_and_restarts_change_nothing(cuts, restart):
    ticks, whole = untidy()
    assert set(whole.rejects["reason"]) == {"late", "clock", "option"}
    assert_same(replay(ticks, cuts, restart=restart), whole)


def test_one_tick_at_a_time_changes_nothing():
    ticks = untidy()[0][:160]
    assert_same(replay(ticks, range(1, 160)), replay(ticks))


def test_the_order_of_contracts_within_a_bar_changes_nothing():
    ticks = merged(listed(), listed(days=20))
    assert_same(replay(merged(ticks.sample(fraction=1, shuffle=True, seed=0))), replay(ticks))


def test_chains_are_by_underlying_and_bucket_and_no_contract_is_a_stream():
    output = replay(merged(listed(), listed(days=3), listed(days=400), listed(underlying="BTC/USD")))
    assert dict(output.scores["stream"].value_counts().rows()) == dict.fromkeys(
        [CHAIN, "SPX/0-7d", "SPX/180d+", "BTC/USD/7-45d"], 12
    )
    assert len(output.surfaces) == 19 * 48
    assert output.scores["time"].min() == START + BAR


def test_an_expiry_rolls_into_the_nearer_chain():
    scores = replay(listed(10, days=12, step=timedelta(days=1))).scores
    assert scores["stream"].to_list() == [CHAIN] * 5 + ["SPX/0-7d"] * 5


@pytest.mark.parametrize(
    ("symbol", "lacking"),
    [(pl.lit("SPXW"), []), (pl.lit("SPX"), ["strike"]), (pl.format("{}{}", "strike", "is_call"), ["strike"])],
)
def test_contracts_that_share_a_symbol_stay_apart(symbol, lacking):
    ticks = merged(listed(), listed(days=20))
    renamed = ticks.with_columns(symbol=symbol).drop(lacking)
    assert_same(replay(renamed, [100, 700], restart=True), replay(ticks.drop(lacking)))


@pytest.mark.parametrize("step", [BAR, timedelta(days=1), timedelta(days=7)])
def test_a_surface_quoted_by_tenor_is_followed_as_its_expiries_roll(step):
    month, fortnight = (listed(days=days).filter("is_call").drop("strike") for days in (30, 15))
    ticks = merged(month, fortnight.with_columns(pl.col("iv") + 0.1))
    time = START + (pl.col("time") - START) * (step // BAR) + pl.duration(microseconds="origin")
    rolling = merged(ticks.with_columns(time=time.cast(TIME), expiry=(time + (pl.col("expiry") - START)).cast(TIME)))
    assert replay(ticks).surfaces["slope"].tail(19).null_count() == 0
    assert_frame_equal(replay(rolling).surfaces.drop("time"), replay(ticks).surfaces.drop("time"))


def test_a_new_listing_does_not_take_the_smile_of_the_expiry_before_it():
    day = timedelta(days=1)
    old, new = listed(step=day), listed(days=31, step=day).filter(pl.col("time") >= START + 11 * day)
    alone, joined = replay(old).surfaces, replay(merged(old, new.with_columns(pl.col("iv") + 0.1))).surfaces
    assert_allclose(joined["residual"].tail(19), alone["residual"].tail(19))


def test_puts_fold_onto_the_delta_of_calls():
    ticks = listed()
    calls, puts = (replay(ticks.filter(is_call=side)).surfaces for side in (True, False))
    assert_frame_equal(puts, calls)
    assert_frame_equal(replay(ticks.filter(is_call=False).with_columns(pl.col("delta").abs())).surfaces, calls)
    assert_frame_equal(replay(ticks.filter(is_call=False).drop("is_call", "strike", "bid", "ask")).surfaces, calls)
    assert calls["level"][0] == pytest.approx(0.2, abs=0.002)
    assert calls["skew"][0] == pytest.approx(-0.3 * 2 * 0.674 * 0.2 * (30 / 365) ** 0.5, rel=0.1)


@pytest.mark.parametrize(
    "lacking", [["iv"], ["delta", "underlying_price"], ["iv", "delta"], ["iv", "delta", "underlying_price"]]
)
def test_missing_greeks_are_derived_on_the_forward_that_parity_implies(lacking):
    assert_frame_equal(replay(listed().drop(lacking)).surfaces, replay(listed()).surfaces, rel_tol=1e-4)


def test_prices_in_coins_do_not_disturb_a_delta_derived_from_iv():
    ticks = listed().drop("delta").with_columns(pl.col("bid", "ask") / 101, underlying_price=101.0)
    assert_frame_equal(replay(ticks).surfaces, replay(listed()).surfaces)


def test_without_pairs_the_underlying_s_price_is_the_forward_and_without_that_ticks_are_rejected():
    calls = listed().filter("is_call").drop("iv", "delta")
    assert_allclose(replay(calls.with_columns(underlying_price=101.0)).surfaces["iv"], replay(listed()).surfaces["iv"])
    assert replay(calls.drop("underlying_price")).rejects["reason"].to_list() == ["option"] * len(calls)


def test_quotes_that_say_nothing_are_left_out_without_a_reject():
    ticks, made_up = listed(), {"iv": pl.lit(0.3)}
    junk = [
        ticks.with_columns(pl.col("symbol") + name, pl.col("strike") + number / 100, **made_up, **values)
        for number, (name, values) in enumerate(
            [
                ("unbid", {"bid": 0.0}),
                ("crossed", {"bid": 99.0}),
                ("wing", {"delta": 0.0}),
                ("expired", {"expiry": "time"}),
            ],
            start=1,
        )
    ]
    in_the_money = pl.when(pl.col("delta").abs() > 0.5).then(0.3).otherwise("iv")
    assert_same(replay(merged(ticks.with_columns(iv=in_the_money), *junk)), replay(ticks))


def test_a_contract_s_last_quote_in_a_bar_counts():
    ticks = listed()
    assert_same(replay(merged(ticks.with_columns(iv=0.9), ticks)), replay(ticks))


@pytest.mark.parametrize(
    ("values", "reason", "detail"),
    [
        ({"iv": 20.0}, "option", "20% is 0.2"),
        ({"iv": np.nan}, "option", "iv"),
        ({"delta": 45.0}, "option", "delta"),
        ({"delta": -0.4, "is_call": True}, "option", "negative delta"),
        ({"expiry": None}, "option", "no expiry"),
        ({"iv": None, "strike": None}, "option", "needs delta and iv"),
        ({"ask": np.inf}, "price", "not finite"),
        ({"underlying": "S\x1fPX"}, "symbol", "underlying"),
        ({"time": START}, "late", "closed"),
        ({"time": START + timedelta(days=7)}, "clock", "followed"),
        ({"time": START + timedelta(days=7000)}, "clock", "after its expiry"),
    ],
)
def test_a_bad_tick_is_rejected_and_touches_nothing(values, reason, detail):
    output = replay(spoiled(listed(4), 200, **values))
    (reject,) = output.rejects.rows(named=True)
    assert (reject["reason"], reject["origin"]) == (reason, 200)
    assert detail in reject["detail"]
    assert_same(output, replay(listed(4)), kinds=("scores", "surfaces"))


def test_a_batch_of_nothing_but_bad_ticks_gives_only_rejects():
    output = replay(listed(2).select("time", "symbol", "origin", "underlying"))
    assert (len(output.rejects), len(output.scores)) == (164, 0)


def test_underlyings_past_the_limit_are_rejected():
    ticks = merged(listed(2), listed(2, underlying="NDX"))
    output = replay(ticks, config=load_config(None, streams={"limit": 1}))
    assert set(output.scores["stream"]) == {CHAIN}
    assert output.rejects["reason"].to_list() == ["too_many_streams"] * (len(ticks) // 2)


def test_a_timer_closes_a_quiet_chain_marks_it_stale_and_evicts_it():
    engine, ticks, blank = Engine(CONFIG), listed(), Engine(CONFIG).snapshot()
    first = engine.process(route(ticks[: 82 * 6], CONFIG))
    assert engine.activity().rows() == [(CHAIN, 82 * 6, 10**10, True, False)]
    closed = engine.apply(Decision(close=(CHAIN,)))
    assert (len(first.scores), len(closed.scores), engine.activity()["open"][0]) == (5, 1, False)
    assert engine.apply(Decision(stale=(CHAIN,))).scores.select("state", "score").rows() == [("stale", None)]
    rest = engine.process(route(ticks[82 * 6 :], CONFIG))
    assert not engine.activity()["stale"][0]
    assert_same(Output.concat([first, closed, rest, engine.apply(Decision(evict=(CHAIN,)))]), replay(ticks))
    assert (engine.streams(), engine.snapshot()) == ([], blank)


def test_late_ticks_are_no_sign_of_life():
    engine = Engine(CONFIG)
    engine.process(route(listed(3), CONFIG))
    before = engine.activity()
    assert len(engine.process(route(listed(2), CONFIG)).rejects) == 164
    assert_frame_equal(engine.activity(), before)


def test_contracts_that_are_no_longer_quoted_are_forgotten():
    engine, sizes = Engine(CONFIG), []
    for ticks in listed(6000, strikes=3).with_columns(pl.format("{}", "origin").alias("symbol")).iter_slices(1200):
        engine.process(route(ticks, CONFIG))
        sizes.append(len(engine._chains.tables["contracts"].slots))
    assert sizes[-1] == sizes[10] > 0


def test_a_budget_given_as_a_duration_follows_the_chain_s_own_pace():
    config = load_config(None, detector={"false_alarm_every": "100d"})
    scores = replay(listed(step=timedelta(hours=1)), config=config).scores
    assert scores["threshold"][-1] == pytest.approx(np.log(2400))


def test_the_simulator_s_moved_bump_is_one_alert_that_survives_a_restart():
    ticks = next(simulate(Market(symbols=0, basket=False), 1100))
    output = replay(ticks)
    (alert,) = output.alerts.filter(pl.col("time") > START + 850 * BAR).rows(named=True)
    assert (alert["cause"], alert["symbols"], alert["stream"]) == ("surface", ["INDEX"], "INDEX/45-180d")
    assert alert["onset"] <= alert["time"] < START + 910 * BAR
    assert "at deltas 0." in alert["message"]
    assert_same(replay(ticks, [33_333, 85_555], restart=True), output)


def test_a_longer_bar_restarts_a_chain_with_none_of_its_ticks_late():
    ticks, hourly = listed(), load_config(None, detector={"bar": "1h"})
    engine = Engine(CONFIG)
    engine.process(route(ticks[: len(ticks) // 2], CONFIG))
    restored = Engine.restore(hourly, engine.snapshot())
    assert restored.restarted == {CHAIN: "detector.bar changed"}
    assert restored.process(route(ticks[len(ticks) // 2 :], hourly)).rejects.is_empty()
