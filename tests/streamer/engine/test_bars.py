import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors import RegimeDetector
from streamer.errors import RefusedError
from streamer.records import SCHEMAS
from tests.streamer.engine.markets import merged, replay, seconds, steady, stormy, ticks, walk


@given(st.lists(st.integers(0, 40_000), min_size=2, max_size=200), st.sampled_from(["1s", "10s", "1m"]))
def test_time_bars_are_those_of_polars(waits, bar):
    trades = ticks(np.cumsum(waits) / 1000, 100 + 0.01 * (np.arange(len(waits)) % 3))
    expected = trades.group_by_dynamic("time", every=bar, label="right").agg(pl.col("price").last())
    assert replay(trades, detector={"bar": bar}).scores.select("time", "price").equals(expected)


def test_no_bar_is_invented_where_nothing_traded():
    scores = replay(ticks([0, 9.999, 10, 65], [100, 100.01, 100.02, 100.03])).scores
    assert seconds(scores["time"]) == [10, 20, 70]
    assert scores["price"].to_list() == [100.01, 100.02, 100.03]


def test_a_bar_of_ticks_ends_with_its_last():
    prices = walk(11)
    scores = replay(ticks(range(11), prices), detector={"bar": "3 ticks"}).scores
    assert seconds(scores["time"]) == [2, 5, 8]
    assert scores["price"].to_list() == prices[[2, 5, 8]].tolist()


def test_a_bar_of_volume_ends_with_the_trade_that_fills_it():
    trades = ticks(range(6), walk(6), size=[40, 50, 10, 500, 99, 1])
    assert seconds(replay(trades, detector={"bar": "100 volume"}).scores["time"]) == [2, 3, 5]


def test_bars_of_volume_say_so_when_ticks_have_no_size():
    output = replay(ticks(range(6), walk(6)), detector={"bar": "100 volume"})
    assert output.rejects["reason"].to_list() == ["size"] * 6
    assert "detector.bar" in output.rejects["detail"][0]


def test_identical_trades_all_count():
    output = replay(ticks([1] * 6, [100] * 6, size=[50] * 6), detector={"bar": "100 volume"})
    assert (output.scores.height, output.rejects.height) == (3, 0)


def test_symbols_are_discovered_and_do_not_affect_one_another():
    alone = replay(stormy(300)).scores
    together = replay(
        merged(stormy(300), *(steady(300, seed, f"S{seed}")[100 * seed :] for seed in range(1, 5)))
    ).scores
    assert together["stream"].n_unique() == 5
    assert together.filter(stream="A").equals(alone)


def test_scores_are_the_library_s():
    scores = replay(stormy(450)).scores
    expected = RegimeDetector().update_many(scores["price"].to_numpy()[:, None])
    assert scores["alert"].any()
    assert scores["alert"].equals(expected["alert"])
    np.testing.assert_allclose(scores["score"].to_numpy(), expected["score"].to_numpy(), atol=1e-6)


def test_records_have_their_schemas_and_an_alert_reads_as_a_sentence():
    output = replay(stormy(450), ticks([0], [-1]))
    assert {kind: frame.schema for kind, frame in output.frames().items()} == SCHEMAS
    assert (output.scores["state"][0], output.scores["score"][0]) == ("warming", None)
    alert = output.alerts.row(0, named=True)
    assert (alert["cause"], alert["symbols"]) == ("volatility", ["A"])
    assert alert["message"].startswith("volatility of A rose from")
    assert alert["message"].endswith(f"since {alert['onset']:%H:%M} UTC")
    assert seconds(output.alerts["onset"])[0] == pytest.approx(3010, abs=100)
    assert alert["id"] == replay(stormy(450)).alerts["id"][0] != replay(stormy(450, symbol="B")).alerts["id"][0]


@pytest.mark.parametrize(("every", "spacing", "bars"), [(300, 10, 300), ("1d", 10, 8640), ("500d", 86_400, 500)])
def test_the_budget_is_bars_or_a_duration_at_the_stream_s_pace(every, spacing, bars):
    scores = replay(ticks(np.arange(150) * spacing, walk(150)), detector={"false_alarm_every": every}).scores
    assert scores["threshold"][-1] == pytest.approx(np.log(bars))


def test_a_wider_spread_alerts_only_when_liquidity_is_watched():
    middle, noise = walk(600), np.random.default_rng(1).uniform(0.5, 1.5, 600)
    half = np.where(np.arange(600) < 400, 0.01, 0.05) * noise
    quotes = ticks(np.arange(600) * 10, bid=middle - half, ask=middle + half)
    assert replay(quotes).alerts.is_empty()
    alert = replay(quotes, detector={"liquidity": True}).alerts.row(0, named=True)
    assert alert["cause"] == "liquidity"
    assert alert["before"] == pytest.approx(0.02, rel=0.2)


def test_scores_name_the_belief_that_they_resemble(tmp_path):
    for name, volatility in ("calm", 1e-4), ("wild", 4e-4):
        period = merged(steady(400, 1, "A", volatility), steady(400, 2, "B", volatility))
        period.drop("origin").write_parquet(tmp_path / f"{name}.parquet")
    beliefs = {name: tmp_path / f"{name}.parquet" for name in ("calm", "wild")}
    market = merged(stormy(600, 3), stormy(600, 4, "B"), stormy(600, 5, "C"))
    scores = replay(market, beliefs=beliefs, baskets={"known": ["A", "B"], "other": ["A", "C"]}).scores
    for stream in "A", "C", "known":
        assert scores.filter(stream=stream)["resembles"].gather([390, 590]).to_list() == ["calm", "wild"]
    assert scores.filter(stream="other")["resembles"].is_null().all()


def test_a_belief_of_longer_bars_is_refused_with_the_bar_that_fits(tmp_path):
    ticks(np.arange(100) * 86_400, walk(100)).drop("origin").write_parquet(tmp_path / "daily.parquet")
    beliefs = {"calm": tmp_path / "daily.parquet"}
    with pytest.raises(RefusedError, match=r'beliefs\.calm.*detector\.bar = "1d"'):
        replay(steady(5), beliefs=beliefs)
    assert replay(steady(5), beliefs=beliefs, detector={"bar": "1d"}).scores.height == 1
