import pickle
from typing import get_args

import numpy as np
import polars as pl
import pytest
from arch.data import sp500

from detectors.models.similarity.forecaster import SimilarityForecaster
from detectors.models.similarity.metrics import error_metrics
from detectors.models.similarity.settings import Distance, SimilaritySettings
from detectors.models.similarity.validation import search_similarity, validate_similarity

CLOSES = sp500.load()["Adj Close"].to_numpy()
METHODS = ["network", "followers"]


@pytest.mark.parametrize("distance", get_args(Distance))
def test_online_equals_a_fit_that_knew_the_differences(distance):
    online = SimilarityForecaster(SimilaritySettings(length=10, distance=distance))
    orders = set()
    for close in CLOSES[:300]:
        online.learn_one(close)
        orders.add(online.differences)
    assert len(orders) > 1, "the network should have been rebuilt on the way"
    told = SimilaritySettings(length=10, distance=distance, differences=online.differences)
    assert np.array_equal(online.paths(), SimilarityForecaster.fit(CLOSES[:300], told).paths())


def test_a_fit_aligns_its_blocks_to_the_end():
    settings = SimilaritySettings(length=4, differences=0)
    forecast = SimilarityForecaster.fit([9, 9, *[1, 2, 3, 4] * 5], settings).forecast()
    assert forecast["mean"].to_numpy() == pytest.approx([1, 2, 3, 4])


@pytest.mark.parametrize("method", METHODS)
def test_a_forecast_from_within_a_block_keeps_the_phase(method):
    model = SimilarityForecaster(SimilaritySettings(length=4, method=method))
    model.learn_many([1, 2, 3, 4] * 6 + [1])
    assert model.forecast()["mean"].to_numpy() == pytest.approx([2, 3, 4, 1])


@pytest.mark.parametrize("method", METHODS)
def test_a_trend_is_continued(method):
    model = SimilarityForecaster.fit(np.arange(100.0) ** 2, SimilaritySettings(length=5, method=method))
    assert model.forecast()["mean"].to_numpy() == pytest.approx(np.arange(100, 105) ** 2)


def test_a_random_walk_without_a_trend_goes_on_from_where_it_stands():
    half = 100 + np.random.default_rng(0).normal(size=250).cumsum()
    there_and_back = np.append(half, half[::-1])
    assert abs(there_and_back.mean() - half[0]) > 3
    assert SimilarityForecaster.fit(there_and_back).forecast()["mean"][0] == pytest.approx(half[0], abs=1)
    assert SimilarityForecaster.fit(np.diff(there_and_back), band=False).differences == 0


def test_episodes_name_the_planted_pattern_and_what_followed():
    series = np.random.default_rng(0).normal(0, 0.1, 200)
    series[50:60] = series[190:] = 5 * np.sin(np.arange(10))
    series[60:70] = 7
    settings = SimilaritySettings(length=10, method="followers", similarity=0.97, differences=0)
    model = SimilarityForecaster.fit(series, settings, times=[f"day {n}" for n in range(200)])
    assert model.episodes().rows() == [("day 50", "day 59", 0, 7 - series[59])]
    assert model.forecast()["mean"].to_list() == [7] * 10
    model.learn_many(series[50:60])
    assert model.episodes()["end"][0] == "day 59"


@pytest.mark.parametrize("method", METHODS)
def test_the_band_holds_its_share_of_real_prices(method):
    model = SimilarityForecaster(SimilaritySettings(length=20, method=method, memory=50, differences=1))
    model.learn_many(CLOSES[:200])
    inside = []
    for block in CLOSES[200:5020].reshape(-1, 20):
        inside.append(model.forecast().select(pl.lit(block).is_between("low", "high")).to_numpy())
        model.learn_many(block)
    assert 0.75 < np.mean(inside) < 0.85


def test_there_is_no_band_before_there_are_errors():
    assert SimilarityForecaster.fit(CLOSES[:65]).forecast()["low"].null_count() == 20


def test_memory_stops_growing():
    model, sizes = SimilarityForecaster(SimilaritySettings(length=5, memory=8, smoothing=5, differences=1)), []
    for part in CLOSES[:1500].reshape(3, -1):
        model.learn_many(part)
        sizes.append(len(pickle.dumps(model)))
    assert sizes[2] == sizes[1]


@pytest.mark.parametrize("distance", ["euclidean", "signature"])
def test_a_flat_series_with_gaps_stays_flat(distance):
    series = [None, None, *[3.0, 3.0, None] * 40]
    settings = SimilaritySettings(length=5, distance=distance, rescale=True, smoothing=4)
    assert SimilarityForecaster.fit(series, settings).forecast()["mean"].to_numpy() == pytest.approx(3)


def test_validation_sees_only_the_past_of_each_window():
    settings, series = SimilaritySettings(length=10, smoothing=5), CLOSES[:203].copy()
    series[100:103] = np.nan  # a filler that looked ahead would read the first window here
    errors = [
        np.abs(
            series[origin : origin + 10]
            - SimilarityForecaster.fit(series[:origin], settings).forecast()["mean"].to_numpy()
        )
        for origin in (53, 103, 153)
    ]
    row = validate_similarity(series, settings, windows=3, scale="deviation").row(0, named=True)
    assert row["mae"] == pytest.approx(np.mean(errors))
    deviations = [[np.nanstd(series[:origin], ddof=1)] for origin in (53, 103, 153)]
    assert row["mase"] == pytest.approx(np.mean(np.divide(errors, deviations)))


def test_the_search_finds_the_period():
    series = np.resize([0, 5, 1, 9, 2, 2, 7], 280) + np.random.default_rng(0).normal(0, 0.1, 280)
    found = search_similarity(pl.DataFrame({"day": ["x"] * 280, "load": series}), [5, 6, 7], samples=10, windows=3)
    assert found.best.length == found.history["length"][0] == len(found.forecasts["load"]) == 7
    assert found.errors["mae"].item() < 0.15


def test_a_search_given_one_length_keeps_to_it():
    assert search_similarity(CLOSES[:200], lengths=10, samples=3, windows=2).history["length"].to_list() == [10] * 3


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: SimilaritySettings(distance="cosine"), "distance must be one of"),
        (lambda: SimilaritySettings(length=20.0), "length must be"),
        (lambda: error_metrics([1, 2], [[1], [3]], scale=1, benchmark=0), "one for each"),
        (lambda: validate_similarity([], SimilaritySettings()), "0 values cannot fill"),
        (lambda: SimilarityForecaster.fit(CLOSES[:30]).forecast(), "30 values are too few"),
        (lambda: SimilarityForecaster.fit([1, np.inf]), "finite"),
        (lambda: SimilarityForecaster.fit([1, 2], times=[1]), "1 times for 2 values"),
        (lambda: validate_similarity(CLOSES[:100], SimilaritySettings()), "cannot fill 10 windows"),
    ],
)
def test_bad_input_is_refused_by_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_short_memory_still_gives_a_wide_band():
    settings = SimilaritySettings(length=5, memory=5, coverage=0.95)
    forecast = SimilarityForecaster.fit(np.random.default_rng(0).normal(size=300), settings).forecast()
    assert (forecast["low"] < forecast["high"]).all(ignore_nulls=False)


def test_too_short_a_first_segment_is_refused_in_the_caller_s_terms():
    with pytest.raises(ValueError, match=r"400 values.*fewer windows"):
        validate_similarity(np.arange(400.0), SimilaritySettings())
