"""The detector's contract: shapes, determinism, fixed memory and clear refusals."""

import dataclasses
import math
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.markets import history, moved, normal
from detectors import RegimeDetector, SelfComparison
from detectors.regimes.scorer import Scorer
from detectors.regimes.self_comparison import SelfComparer
from detectors.regimes.settings import WARM_UP, DetectorSettings

STORM = history(0, (normal(3, 0.3), 500), (moved(normal(3, 0.3), 3), 200), (normal(3, 0.3), 200))
NUMBERS = ["score", "score_ema", "mmd", "mmd_ema"]


def scores(prices, **settings):
    return RegimeDetector(prices.shape[1], **settings).update_many(prices)


def test_scores_are_null_while_warming_and_finite_after():
    table = scores(STORM)
    warming, rest = table[:WARM_UP], table[WARM_UP:]
    assert warming["state"].unique().to_list() == ["warming"]
    assert warming.select(*NUMBERS, "regime", "regime_label").null_count().row(0) == (WARM_UP,) * 6
    assert np.isfinite(rest.select(NUMBERS).to_numpy()).all()
    assert table["time"].to_list() == list(range(len(STORM)))


def test_an_alert_is_the_score_passing_the_threshold():
    table = scores(STORM, false_alarm_every=2000)[WARM_UP:]
    assert table["threshold"].unique().to_list() == [math.log(2000)]
    assert table["alert"].any()
    assert table["alert"].equals(table["score"] > table["threshold"])
    assert table["alert"].equals(table["cause"].is_not_null())


@pytest.mark.parametrize("name", ["score", "mmd"])
def test_the_emas_are_those_of_polars(name):
    table = scores(STORM, ema_span=20)[WARM_UP:]
    np.testing.assert_allclose(table[f"{name}_ema"], table[name].ewm_mean(span=20, adjust=False), atol=1e-12)


def test_the_mmd_rises_after_a_change():
    mmd = scores(STORM)["mmd_ema"]
    assert mmd[550:600].mean() > 2 * mmd[250:500].abs().max()


@given(st.lists(st.integers(0, len(STORM)), max_size=5).map(sorted))
def test_output_does_not_depend_on_batches(cuts):
    detector = RegimeDetector(3)
    assert pl.concat(detector.update_many(piece) for piece in np.split(STORM, cuts)).equals(scores(STORM))


@given(st.integers(1, len(STORM)))
def test_no_output_looks_ahead(bars):
    assert scores(STORM[:bars]).equals(scores(STORM)[:bars])


def test_one_bar_at_a_time_gives_the_same_frozen_rows():
    settings = {"beliefs": {"calm": STORM[:400], "storm": STORM[500:700]}}
    detector = RegimeDetector(3, **settings)
    results = [detector.update(bar) for bar in STORM.tolist()]
    assert [dataclasses.asdict(result) for result in results] == scores(STORM, **settings).to_dicts()
    with pytest.raises(dataclasses.FrozenInstanceError):
        results[-1].score = 0


@pytest.mark.parametrize("scale", [1e-8, 100, 1e12])
@pytest.mark.parametrize("returns", ["log", "arithmetic"])
def test_the_price_scale_does_not_matter(scale, returns):
    plain, scaled = (scores(prices, returns=returns) for prices in (STORM, STORM * scale))
    assert plain.select("alert", "cause", "onset", "regime").equals(scaled.select("alert", "cause", "onset", "regime"))
    np.testing.assert_allclose(plain["score"], scaled["score"], atol=1e-5)  # filed regimes are float32


def test_a_series_below_zero_works_with_arithmetic_returns():
    spread = STORM[:, :1] - STORM[:, :1].mean()
    with pytest.raises(ValueError, match='returns="arithmetic"'):
        scores(spread)
    first = scores(spread, returns="arithmetic").filter(pl.col("alert") & (pl.col("time") >= 500)).row(0, named=True)
    assert first["time"] < 540
    assert first["cause"] == "volatility"
    assert "%" not in first["message"]


def test_memory_is_fixed():
    detector = RegimeDetector(3)
    detector.update_many(STORM)
    size = len(pickle.dumps(detector))
    detector.update_many(np.tile(STORM, (10, 1)))
    assert len(pickle.dumps(detector)) == size


def test_missing_prices_repeat_the_reading_then_read_stale_and_end_without_a_shock():
    holed = history(2, (normal(), 600))
    holed[300:500] = np.nan
    table = scores(holed)
    assert table["score"][300] == table["score"][299]
    assert table[310:500].select("state", "score").unique().rows() == [("stale", None)]
    assert table[500:].select("state", "alert").unique().rows() == [("watching", False)]


def test_a_pair_with_one_dead_member_keeps_its_mmd():
    prices = history(1, (normal(2), 900))
    prices[500:, 1] = np.nan
    assert scores(prices)["mmd"][600:].n_unique() > 30


@pytest.mark.parametrize(
    ("bar", "complaint"), [([1, 2], "assets=3"), ([1, 0, 1], "asset 1 has the price 0"), ([1, 1, np.inf], "finite")]
)
def test_a_bad_bar_is_refused_and_changes_nothing(bar, complaint):
    detector = RegimeDetector(3)
    first = detector.update_many(STORM[:300])
    with pytest.raises(ValueError, match=complaint):
        detector.update(bar)
    assert pl.concat([first, detector.update_many(STORM[300:])]).equals(scores(STORM))


@pytest.mark.parametrize(
    "settings",
    [{"assets": 0}, {"assets": 101}, {"false_alarm_every": 0}, {"ema_span": 0}, {"returns": "%"}, {"names": "AB"}],
)
def test_a_bad_setting_is_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        RegimeDetector(**settings)


@given(
    arrays(np.float64, (40, 3), elements=st.floats(1e-300, 1e300) | st.just(np.nan)),
    st.sampled_from(["log", "arithmetic"]),
    st.sampled_from([0, 200]),
    st.sampled_from([1, 3]),
)
def test_wild_prices_give_finite_output(wild, returns, start, assets):
    prices = np.vstack([STORM[:start], wild, STORM[:300]])[:, :assets]
    table = scores(prices, returns=returns).filter(~pl.col("state").is_in(["warming", "stale"]))
    assert np.isfinite(table.select("score", "score_ema").to_numpy()).all()
    assert np.isfinite(table["mmd"].drop_nulls().to_numpy()).all()
    assert np.isfinite(table.filter("alert").select("before", "after").to_numpy()).all()


def test_streams_in_one_call_do_not_affect_each_other():
    returns = np.diff(np.log(STORM), axis=0)
    scorer, stamps = Scorer(1, DetectorSettings()), np.arange(returns.size)
    together = scorer.read(scorer.blank(3), stamps % 3, returns.reshape(-1, 1), stamps, 5000)
    for asset in range(3):
        alone = scorer.read(scorer.blank(1), 0 * stamps[::3], returns[:, [asset]], stamps[asset::3], 5000)
        np.testing.assert_array_equal(alone.rows["score"], together.rows["score"][asset::3])
        assert [change.onset for change in alone.changes] == [
            change.onset for change in together.changes if change.row % 3 == asset
        ]


def test_every_stream_alerts_in_a_shock_to_them_all():
    streams, bars = 50, 301
    returns = np.random.default_rng(0).normal(size=(bars, streams))
    returns[-1] = 200
    scorer, stamps = Scorer(1, DetectorSettings()), np.arange(returns.size)
    readings = scorer.read(scorer.blank(streams), stamps % streams, returns.reshape(-1, 1), stamps, 5000)
    assert [change.row for change in readings.changes[-streams:]] == stamps[-streams:].tolist()


def test_the_self_comparison_replaces_the_mmd_and_nothing_else():
    paper = SelfComparison(h=(6, 5), lags=(2, 4))
    table, comparer = scores(STORM, self_comparison=paper), SelfComparer(3, paper)
    returns = np.diff(np.log(STORM), axis=0, prepend=np.nan)
    mmd, ema = comparer.advance(comparer.blank(1), np.zeros(len(STORM), np.int64), returns)
    np.testing.assert_allclose(table.select("mmd", "mmd_ema"), np.column_stack([mmd, ema]), atol=1e-10)
    assert table.drop("mmd", "mmd_ema").equals(scores(STORM).drop("mmd", "mmd_ema"))


def test_the_self_comparison_is_null_while_stale_and_refused_for_signed_prices():
    paper = SelfComparison(h=(4, 3), lags=(1,))
    prices = np.append(100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 200).cumsum()), np.full(60, np.nan))
    table = RegimeDetector(self_comparison=paper).update_many(prices)
    assert table["mmd"][199] is not None
    assert table.select("state", "mmd", "mmd_ema").row(-1) == ("stale", None, None)
    with pytest.raises(ValueError, match="self_comparison"):
        RegimeDetector(returns="arithmetic", self_comparison=paper)
