from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from arch.data import sp500

from streamer.errors import RefusedError
from tests.streamer.engine.markets import DAY, Desk, replay, ticks, walk

NEW_YORK = ZoneInfo("America/New_York")
SPRING, AUTUMN = date(2024, 2, 26), date(2024, 10, 21)  # the clocks change after the tenth trading day
RARELY = {"false_alarm_every": 1_000_000}  # so that an alert in these tests is no chance


def trading_days(first, seed=0, shock_on=None, opens=time(9, 30), minutes=390, step=30, rush=2.5):
    """Twenty days whose half hour from 09:30 in New York is `rush` times as volatile."""
    days = [day for day in (first + timedelta(n) for n in range(28)) if day.weekday() < 5]
    times, sizes = [], []
    for number, day in enumerate(days):
        start, bell = (datetime.combine(day, moment, NEW_YORK).timestamp() for moment in (opens, time(9, 30)))
        times.append(start + np.arange(0, minutes * 60, step))
        at_open = (bell <= times[-1]) & (times[-1] < bell + 1800)
        sizes.append(np.where(at_open, rush * (3 if number == shock_on else 1), 1) * 1e-4)
    return ticks(np.concatenate(times), walk(sum(map(len, times)), seed, np.concatenate(sizes)), start=0), days


def alert_days(output, days):
    return sorted({days.index(day) for day in output.alerts["time"].dt.convert_time_zone("America/New_York").dt.date()})


@pytest.mark.parametrize("first", [SPRING, AUTUMN])
@pytest.mark.parametrize("hours", [{}, {"opens": time(4), "minutes": 960}, {"opens": time(0), "minutes": 1440}])
def test_a_busy_open_stops_alerting_after_the_first_days_even_when_the_clocks_change(first, hours):
    market, days = trading_days(first, **hours)
    assert max(alert_days(replay(market, detector=RARELY), days), default=0) < 4
    assert len(alert_days(replay(market, detector=RARELY, market={"time_of_day": False}), days)) > 5


@pytest.mark.parametrize("first", [SPRING, AUTUMN])
@pytest.mark.parametrize("shock_on", [10, 16])
def test_a_real_shock_at_the_open_still_alerts(first, shock_on):
    market, days = trading_days(first, shock_on=shock_on)
    output = replay(market, detector=RARELY)
    assert [day for day in alert_days(output, days) if day >= 4] == [shock_on]
    alert = output.alerts.filter(pl.col("time").dt.date() == days[shock_on]).row(0, named=True)
    assert alert["time"].astimezone(NEW_YORK).time() < time(9, 45)
    assert alert["before"] == pytest.approx(2.5e-4, rel=0.3)


def test_a_market_without_a_pattern_is_not_given_one():
    market, _ = trading_days(SPRING, rush=1)
    plain = replay(market, market={"time_of_day": False}).scores["score"]
    assert (replay(market).scores["score"] - plain).abs().mean() < 0.05


@pytest.mark.parametrize("pause", [300, 17 * 3600, 65 * 3600])
@pytest.mark.parametrize("bar", ["10s", "1 tick"])
def test_the_move_over_a_gap_is_no_return_and_the_reference_survives(pause, bar):
    after = np.arange(600) >= 300
    market = ticks(np.arange(600) * 10 + after * pause, walk(600) * np.where(after, 1.05, 1))
    output = replay(market, detector={"bar": bar})
    assert (output.alerts.height, output.rejects.height, output.scores.height) == (0, 0, 600)
    assert set(output.scores["state"][299:]) == {"watching"}


def test_a_symbol_that_begins_to_trade_less_often_is_no_more_volatile():
    rare = np.random.default_rng(0).random(6000) < np.where(np.arange(6000) < 2000, 1, 0.3)
    assert replay(ticks(np.arange(6000) * 10, walk(6000)).filter(rare), detector=RARELY).alerts.is_empty()


def test_daily_data_works_with_defaults_and_a_monday_counts():
    closes = sp500.load()["Close"]
    market = ticks(closes.index.to_numpy("datetime64[s]").astype(int), closes.to_numpy(), start=0)
    output = replay(market)
    assert (output.scores.height, output.rejects.height) == (len(closes), 0)
    rises = output.alerts.filter(pl.col("after") > pl.col("before"), cause="volatility")
    assert rises["time"].dt.date().is_between(date(2008, 9, 15), date(2008, 10, 31)).any()
    assert rises["message"][0].endswith(f"since {rises['onset'][0]:%Y-%m-%d}")

    weekdays = np.flatnonzero(np.arange(420) % 7 < 5)
    crash = ticks(weekdays * DAY, walk(300, volatility=0.01) * np.where(weekdays < 350, 1, 0.8))
    assert replay(crash).alerts["time"][0].date() == crash["time"][250].date()


def test_a_calendar_keeps_only_the_exchange_s_hours():
    market, _ = trading_days(date(2024, 11, 18), opens=time(4), minutes=960, step=600)
    desk = Desk(market={"calendar": "XNYS"})
    local = desk.replay(market[:3], market[3:]).scores["time"].dt.convert_time_zone("America/New_York")
    bars = dict(local.dt.date().value_counts().rows())
    assert (local.dt.time().min(), local.dt.time().max()) == (time(9, 30, 10), time(15, 50, 10))
    assert (bars[date(2024, 11, 27)], bars.get(date(2024, 11, 28)), bars[date(2024, 11, 29)]) == (39, None, 21)
    assert desk.engine.outside_hours == len(market) - len(local)


@pytest.mark.parametrize(
    ("calendar", "zone", "hour"),
    [("XNYS", "UTC", 0), ("XNYS", "America/New_York", 0), ("XNYS", "America/New_York", 16), ("XASX", "UTC", 0)],
)
def test_a_calendar_keeps_daily_data_of_trading_days(calendar, zone, hour):
    stamps = [datetime(2024, 3, day, hour, tzinfo=ZoneInfo(zone)).timestamp() for day in range(26, 31)]  # to Easter
    scores = replay(ticks(stamps, walk(5), start=0), market={"calendar": calendar}, detector={"bar": "1d"}).scores
    assert scores["time"].dt.day().to_list() == [27, 28, 29]  # the bars' ends


def test_an_unknown_calendar_is_refused():
    with pytest.raises(RefusedError, match=r"market\.calendar.*XNYS"):
        Desk(market={"calendar": "Wall Street"})
