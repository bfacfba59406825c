import numpy as np
import polars as pl
import pytest

from tests.streamer.engine.markets import (
    DAY,
    START,
    assert_same,
    inserted,
    merged,
    replay,
    seconds,
    steady,
    stormy,
    ticks,
    walk,
)

MARKET = merged(stormy(240), steady(240, 1, "B"))
BASKET = {"pair": ["A", "B"]}
YEAR_2099 = 75 * 365 * DAY
WRONG_UNIT = START / 1000 - START  # seconds, read as milliseconds


def with_bad_tick(row, time, price, **columns):
    now = seconds(MARKET["time"])[row]
    bad = ticks([now + time], [price or MARKET["price"][row] * (price is None)], **columns)
    return inserted(MARKET, row, bad.with_columns(origin=pl.lit(9999, pl.Int64)))


@pytest.mark.parametrize(
    ("row", "time", "price", "reason"),
    [
        *((row, 0, price, "price") for row in (0, 600) for price in (np.nan, np.inf, -np.inf, 0, -5)),
        (602, 0, 104.8, "bad_print"),
        (602, 0, 0.01, "bad_print"),
        (600, -30, None, "late"),
        (600, WRONG_UNIT, None, "late"),
        *((row, time, None, "clock") for row in (0, 2, 4, 600) for time in (YEAR_2099, 3600)),
        (0, WRONG_UNIT, None, "clock"),
        (2, WRONG_UNIT, None, "late"),
        (600, 200 * 365 * DAY, None, "clock"),
        (len(MARKET) - 1, YEAR_2099, None, "clock"),
    ],
)
def test_a_bad_tick_is_rejected_once_and_changes_no_score(row, time, price, reason):
    output = replay(with_bad_tick(row, time, price), baskets=BASKET)
    assert output.rejects.select("reason", "symbol", "origin").rows() == [(reason, "A", 9999)]
    expected = replay(MARKET, baskets=BASKET)
    for stream in "A", "B", "pair":
        assert output.scores.filter(stream=stream).equals(expected.scores.filter(stream=stream))


def with_wrong_clocks(market, symbols, first, count, leaps):
    """`count` ticks of each of `symbols`, from its `first`, are `leaps` seconds ahead, and more for each leap."""
    place = pl.int_range(pl.len()).over("symbol") - first
    ahead = (place * len(leaps) // count).replace_strict(dict(enumerate(leaps)), default=0)
    return market.with_columns(
        pl.col("time") + pl.duration(seconds=ahead * pl.col("symbol").is_in(symbols), time_unit="ns")
    )


@pytest.mark.parametrize("bar", ["10s", "2 ticks"])
@pytest.mark.parametrize("symbols", [["A"], ["A", "B"]])
@pytest.mark.parametrize(
    ("first", "count", "leaps"),
    [
        (300, 2, [YEAR_2099]),
        (300, 40, [YEAR_2099]),
        (300, 5, [5 * 3600]),
        (300, 4, [400 * DAY, 4000 * DAY, 9000 * DAY, YEAR_2099]),
        (0, 6, [YEAR_2099]),
    ],
)
def test_a_stream_recovers_from_a_run_of_wrong_clocks(bar, symbols, first, count, leaps):
    market = with_wrong_clocks(merged(stormy(450), stormy(450, 1, "B")), symbols, first, count, leaps)
    split = {"symbol": "A", "date": "2030-01-01", "ratio": 2}
    tables = {"baskets": BASKET, "detector": {"bar": bar, "false_alarm_every": "100d"}, "market": {"splits": [split]}}
    output = replay(market, **tables)
    assert len(output.rejects.filter(symbol="A")) <= count + 10
    for stream in "A", "B", "pair":
        scores = output.scores.filter(stream=stream)
        assert set(np.diff(seconds(scores["time"].tail(200)))) <= {5, 10}
        assert scores["price"][-1] == pytest.approx(100, rel=0.05)
        assert 3000 < seconds(output.alerts.filter(stream=stream)["time"])[-1] < 3300
    assert_same(replay(*market.iter_slices(97), **tables), output)


def test_ticks_that_are_sent_again_do_not_turn_the_clock_back():
    days = pl.concat([steady(100), ticks(DAY + np.arange(200) * 5, walk(200))], how="diagonal")
    output = replay(days, *[days[:-2]] * 3)
    assert output.rejects["reason"].to_list() == ["late"] * 3 * (len(days) - 2)
    assert output.scores.equals(replay(days).scores)


def test_a_basket_reports_bad_ticks_when_symbols_have_no_stream():
    baskets = {"one": ["A", "B"], "two": ["B", "A"]}
    output = replay(with_bad_tick(602, 0, 104.8), baskets=baskets, streams={"each_symbol": False})
    assert output.rejects["reason"].to_list() == ["bad_print"]
    assert set(output.scores["stream"]) == {"one", "two"}


def test_a_lone_print_needs_no_history():
    output = replay(ticks([0, 10, 20, 30], [100.00, 100.01, 104.80, 100.01]))
    assert output.rejects.select("reason", "origin").rows() == [("bad_print", 2)]
    assert output.scores["price"].to_list() == [100.00, 100.01, 100.01]


def test_a_jump_that_lasts_is_accepted_and_alerts():
    prices = walk(400) * np.where(np.arange(400) < 300, 1, 1.048)
    output = replay(ticks(np.arange(400) * 10, prices))
    assert output.rejects.is_empty()
    assert output.scores["price"].to_list() == prices.tolist()
    assert seconds(output.alerts["time"])[0] == 3010


def test_a_daily_crash_is_real_even_if_the_next_day_undoes_it():
    prices = walk(400, volatility=0.01)
    prices[300] *= 0.87
    output = replay(ticks(np.arange(400) * DAY, prices))
    assert output.rejects.is_empty()
    assert output.alerts.height

    prices[300] *= 10
    assert replay(ticks(np.arange(400) * DAY, prices)).rejects["reason"].to_list() == ["bad_print"]


def test_a_tick_is_late_only_if_its_bar_is_over():
    output = replay(ticks([0, 1, 8, 5, 11, 9, 12], [100, 100.01, 100.02, 100.03, 100.04, 100.05, 100.06]))
    assert output.rejects.select("reason", "origin").rows() == [("late", 5)]
    assert output.scores["price"].to_list() == [100.02, 100.06]


def test_lateness_is_judged_for_each_symbol():
    assert replay(steady(50), steady(50, 1, "B")).rejects.is_empty()


def test_crossed_and_one_sided_quotes_give_a_price():
    bids, asks = [99.9, 100.02, 99.8, 99.9, None, 0, None], [100.1, 100.0, 100.0, None, 100.2, 100.2, None]
    output = replay(ticks(np.arange(7) * 10, bid=bids, ask=asks))
    assert output.scores["price"].to_list() == pytest.approx([100, 100.01, 99.9, 100, 100.1, 100.1])
    assert output.rejects.select("reason", "origin").rows() == [("price", 6)]


def test_a_flat_price_gives_no_nan_and_no_alert():
    flat = ticks(np.arange(3000) * 100, [100] * 3000)
    output = replay(merged(flat, flat.with_columns(symbol=pl.lit("B"))), baskets=BASKET)
    assert not any(column.is_nan().any() for column in output.scores.select(pl.col(pl.Float64)))
    assert output.alerts.is_empty()


def test_a_series_that_goes_negative_is_told_about_arithmetic_returns():
    spread = stormy(450).with_columns(pl.col("price") - 100.1)
    assert "market.arithmetic" in replay(spread).rejects["detail"][0]

    output = replay(spread, market={"arithmetic": ["A*"]})
    assert output.rejects.is_empty()
    assert output.scores["price"].min() < 0 < output.scores["price"].max()
    assert output.alerts["cause"][0] == "volatility"
    assert "%" not in output.alerts["message"][0]


def test_a_declared_split_changes_nothing_and_an_undeclared_one_alerts():
    prices, days = walk(400, volatility=0.01), np.arange(400) * DAY
    halved = ticks(days, prices / np.where(np.arange(400) < 300, 1, 2))
    split = {"symbol": "A", "date": halved["time"][300].date(), "ratio": 2}
    other = split | {"symbol": "0", "ratio": 3}
    assert_same(replay(halved, market={"splits": [split, other]}), replay(ticks(days, prices)))
    assert split["date"] in replay(halved, market={"splits": [other]}).alerts["time"].dt.date()


@pytest.mark.parametrize("symbol", ["", pytest.param("x" * 5000, id="long"), "pair", "pair\x1fA"])
def test_an_unusable_symbol_is_rejected(symbol):
    output = replay(steady(2, symbol=symbol), baskets=BASKET)
    assert output.scores.is_empty()
    assert set(output.rejects["reason"]) == {"symbol"}
    assert output.rejects["symbol"].str.len_chars().max() <= 200
