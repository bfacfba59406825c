import numpy as np
import polars as pl
import pytest
from arch.data import nasdaq, sp500
from polars.testing import assert_frame_equal

from detectors.models.volatility.series import VolatilityForecaster
from streamer.config import load_config
from streamer.engine.decisions import Decision
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.records import FORECASTS, Output
from streamer.ticks import TIME

BARS, SECOND = 3000, 10**9
CLOSES = {"SPX": sp500.load()["Adj Close"].to_numpy()[:BARS], "NDQ": nasdaq.load()["Adj Close"].to_numpy()[:BARS]}
TIMES = pl.Series("time", (1_700_000_000 + np.arange(BARS)) * SECOND).cast(TIME)
TICKS = pl.concat(pl.DataFrame({"time": TIMES, "symbol": symbol, "price": closes}) for symbol, closes in CLOSES.items())
TICKS = TICKS.sort("time", maintain_order=True).with_columns(origin=pl.int_range(pl.len()))


def configured(*streams, bar="1s", baskets=None, **forecasts):
    return load_config(None, detector={"bar": bar}, baskets=baskets or {}, forecasts={"streams": streams, **forecasts})


def run(config, ticks=TICKS, engine=None):
    engine = engine or Engine(config)
    return Output.concat([engine.process(route(ticks, config)), engine.finish()])


def started(config):
    engine = Engine(config)
    return engine, engine.process(route(TICKS[:2001], config))


def test_a_stream_gets_the_librarys_forecast_with_its_own_alerts():
    output = run(configured("SP*", horizon=10))
    scores = output.scores.filter(stream="SPX")
    assert scores["alert"].any()
    expected = VolatilityForecaster(10).update_many(CLOSES["SPX"], scores["alert"])[40:]
    assert output.forecasts.schema == FORECASTS
    assert output.forecasts["time"].equals(scores["time"][40:])
    assert_frame_equal(output.forecasts[expected.columns[:-1]], expected[:, :-1])
    assert output.forecasts["similar_times"][-1].to_list() == scores["time"][expected["similar_times"][-1]].to_list()


def test_a_basket_is_forecast_as_an_equally_weighted_holding():
    forecasts = run(configured("both", baskets={"both": ["SPX", "NDQ"]})).forecasts
    returns = np.diff(np.log(list(CLOSES.values()))).mean(axis=0)
    assert forecasts["stream"].unique().to_list() == ["both"]
    assert forecasts["realised"][-1] == pytest.approx(np.linalg.norm(returns[-20:]))


def test_a_restart_changes_no_bit():
    config = configured("*", baskets={"both": ["SPX", "NDQ"]})
    engine, before = started(config)
    after = run(config, TICKS[2001:], Engine.restore(config, engine.snapshot()))
    assert_frame_equal(pl.concat([before.forecasts, after.forecasts]), run(config).forecasts, check_exact=True)


def test_streams_without_forecasts_keep_no_state_for_them():
    off, unmatched, on = (started(configured(*streams))[0].snapshot() for streams in ((), ("other",), ("SPX",)))
    assert off == unmatched
    assert len(on) > len(off)
    assert_frame_equal(run(configured("*")).scores, run(configured()).scores)


@pytest.mark.parametrize("change", [{"horizon": 5}, {"coverage": 0.9}, {"bar": "2s"}])
def test_a_changed_setting_starts_the_forecast_afresh(change):
    config = configured("SPX", **change)
    engine = Engine.restore(config, started(configured("SPX"))[0].snapshot())
    assert next(iter(change)) in engine.restarted["SPX"]
    assert run(config, TICKS[2001:2041], engine).forecasts.is_empty()


def test_a_stream_that_was_switched_off_or_evicted_gives_its_state_up():
    config = configured("NDQ")
    engine = Engine.restore(config, started(configured("*"))[0].snapshot())
    assert engine.restarted == {"SPX": "forecasts.streams changed"}
    engine.apply(Decision(evict=("NDQ",)))
    assert run(config, TICKS[2001:2041], engine).forecasts.is_empty()


def test_the_jump_over_a_closed_market_is_no_volatility():
    late = pl.col("origin") >= 1000
    ticks = TICKS.with_columns(
        time=pl.col("time") + pl.duration(hours=12, time_unit="ns") * late.cast(int),
        price=pl.col("price") * (1 + 0.5 * late),
    )
    assert run(configured("SPX"), ticks[:1200]).forecasts["volatility"].max() < 0.12
