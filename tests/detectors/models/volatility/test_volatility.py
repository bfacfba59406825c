import numpy as np
import polars as pl
import pytest
from arch.data import nasdaq, sp500
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from detectors.models.volatility.forecaster import Forecaster
from detectors.models.volatility.series import VolatilityForecaster, score_forecasts, stream_features
from detectors.signatures.truncated import signature

CLOSES = sp500.load()["Adj Close"].to_numpy()
RETURNS = np.diff(np.log(CLOSES), prepend=np.nan)


def prices_of(returns):
    return 100 * np.exp(np.cumsum(returns))


def forecast(prices, **settings):
    return VolatilityForecaster(**settings).update_many(prices)


def test_the_baseline_and_the_outcome_match_polars():
    table, squares = forecast(CLOSES), pl.Series(RETURNS**2, nan_to_null=True)
    assert table["volatility"].is_null().arg_true().to_list() == list(range(40))
    assert table["ewma_volatility"][40:].to_numpy() == pytest.approx(
        (20 * squares.ewm_mean(alpha=0.06)[40:]).sqrt().to_numpy()
    )
    assert table["realised"][60:].to_numpy() == pytest.approx(squares.rolling_sum(20)[60:].sqrt().to_numpy())


def test_the_features_are_the_signature_of_the_recent_path():
    row = stream_features(CLOSES[:300]).row(-1)
    scaled = RETURNS[260:300] / np.sqrt(row[0])
    steps = np.column_stack([np.full(40, 1 / 40), scaled / (2 * np.sqrt(40)), np.abs(scaled) / 40])
    assert row[9:] == pytest.approx(signature(np.vstack([np.zeros(3), steps.cumsum(axis=0)[4::5]]), depth=3))


@pytest.mark.parametrize("index", [sp500, nasdaq])
@pytest.mark.parametrize(("horizon", "coverage"), [(20, 0.8), (5, 0.95), (60, 0.5)])
def test_real_prices_are_covered_and_forecast_better_than_by_the_ewma(index, horizon, coverage):
    table = forecast(index.load()["Adj Close"], horizon=horizon, coverage=coverage)
    combined = score_forecasts(table, horizon).row(-1, named=True)
    assert combined["against_ewma"] < 1
    assert combined["coverage"] == pytest.approx(coverage, abs=0.03)


def test_the_published_skill_is_the_decayed_record_of_the_published_forecasts():
    table = forecast(CLOSES[:1500])[40:]
    counts = np.minimum(np.arange(1, len(table)), 20)  # of labels on each bar
    weights = (
        np.convolve(1 / counts, np.ones(20) / 20, "valid") * (1 - np.log(2) / 2000) ** np.arange(len(table) - 20)[::-1]
    )
    outcomes, made, last = table["realised"][20:].to_numpy(), table[:-20], table.row(-1, named=True)

    def loss(column):
        ratio = (outcomes / made[column].to_numpy()) ** 2
        return weights @ (ratio - np.log(ratio) - 1)

    for prefix in ("", "similarity_", "signature_", "ewma_"):
        assert last[f"{prefix}skill"] == pytest.approx(1 - loss(f"{prefix}volatility") / loss("ewma_volatility"))
    inside = (made["low"].to_numpy() <= outcomes) & (outcomes <= made["high"].to_numpy())
    assert last["coverage"] == pytest.approx(np.average(inside, weights=weights))
    assert table["skill"][:60].null_count() == 60


def test_weight_goes_to_the_models_that_earn_it():
    last = forecast(
        prices_of(np.random.default_rng(0).normal(size=8000) * np.resize([0.01] * 20 + [0.001] * 20, 8000))
    )[-1]
    assert last["ewma_weight"].item() == pytest.approx(0.15, abs=0.01)
    assert last["skill"].item() > 0.3
    parts = sum(
        pl.col(f"{model}_weight") * pl.col(f"{model}_volatility") ** 2 for model in ("ewma", "similarity", "signature")
    )
    assert last.select(parts.sqrt()).item() == pytest.approx(last["volatility"].item())


def test_the_most_similar_episode_is_the_earlier_crash():
    returns = np.random.default_rng(0).normal(0, 0.01, 2001)
    returns[991:1001] = returns[1991:] = -0.05
    assert forecast(prices_of(returns))["similar_times"][-1][0] == 1000


@given(st.integers(0, 999), st.lists(st.integers(0, 900), max_size=4))
def test_batches_and_other_streams_change_nothing(seed, cuts):
    random, forecaster = np.random.default_rng(seed), Forecaster(horizon=7)
    bars = random.integers(0, 3, 900), RETURNS[:900].copy(), np.arange(900), random.random(900) < 0.01
    state, own = forecaster.blank(3), bars[0] == 1
    batches = zip(*(np.split(column, sorted(cuts)) for column in bars), strict=True)
    mixed = pl.concat(forecaster.advance(state, *batch) for batch in batches)
    alone = forecaster.advance(forecaster.blank(2), *(column[own] for column in bars))
    assert_frame_equal(mixed.filter(own), alone, check_exact=True)


def test_a_shorter_series_gives_a_prefix():
    model = VolatilityForecaster()
    parts = [model.update_many(part) for part in (CLOSES[:333], [], CLOSES[333:334], CLOSES[334:700])]
    assert_frame_equal(pl.concat(parts), forecast(CLOSES)[:700], check_exact=True)


def test_an_alert_speeds_up_forgetting():
    prices = prices_of(np.random.default_rng(0).normal(size=3400) * np.repeat([0.01, 0.002], [3000, 400]))
    untold, told = (VolatilityForecaster().update_many(prices, flags) for flags in (None, np.arange(3400) == 3030))
    assert_frame_equal(untold[:3030], told[:3030])
    assert told["ewma_volatility"].equals(untold["ewma_volatility"]), "the baseline is a fixed yardstick"
    assert score_forecasts(told[3030:], 20)["qlike"][-1] < 0.95 * score_forecasts(untold[3030:], 20)["qlike"][-1]


def test_an_alert_ages_the_record_and_the_regression():
    forecaster, slots = Forecaster(), np.tile([0, 1], 1000)
    state = forecaster.blank(2)
    forecaster.advance(state, slots, RETURNS[:1000].repeat(2), slots, np.arange(2000) == 1701)
    assert state.record["outcomes"][1] < 0.85 * state.record["outcomes"][0]
    assert np.trace(state.regression["settled"][1]) < np.trace(state.regression["settled"][0])


def test_gaps_teach_nothing():
    forecaster, returns = Forecaster(), RETURNS[1:500]
    holed = np.insert(returns, [10, 200, 200, 300], [np.nan, np.nan, np.inf, np.nan])
    whole, gapped = (
        forecaster.advance(forecaster.blank(1), np.zeros(len(r), int), r, np.zeros(len(r), int), np.zeros(len(r), bool))
        for r in (returns, holed)
    )
    assert_frame_equal(gapped.filter(np.isfinite(holed)), whole)
    assert gapped.filter(~np.isfinite(holed))["volatility"].null_count() == 4


def test_a_halt_gives_no_forecast_and_leaves_no_mark():
    noise = np.random.default_rng(0).normal(0, 0.01, 3000)
    table = forecast(prices_of(np.concatenate([np.zeros(500), noise[:1000], np.zeros(50_000), noise[1000:]])))
    assert table["volatility"][:500].null_count() + table["volatility"][1600:51_500].null_count() == 500 + 49_900
    after = table[51_700:]
    assert after["volatility"].median() == pytest.approx(0.01 * np.sqrt(20), rel=0.15)
    assert score_forecasts(after, 20)["coverage"][-1] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("moving", [0.5, 0.1, 0.02])
def test_a_price_that_seldom_moves_is_still_covered(moving):
    random = np.random.default_rng(0)
    table = forecast(prices_of(random.choice([-1e-4, 1e-4], 20_000) * (random.random(20_000) < moving)))
    combined = score_forecasts(table, 20).row(-1, named=True)
    assert combined["against_ewma"] < 1
    assert 0.75 < combined["coverage"] < 0.91  # an edge cannot cut into outcomes that are exactly 0


@given(
    st.lists(st.tuples(st.sampled_from([0, 1e-15, 1e-4, 0.02, 5]), st.integers(1, 150)), min_size=1, max_size=8),
    st.booleans(),
)
def test_wild_prices_give_a_finite_forecast_inside_its_band(stretches, alerts):
    sizes = np.repeat(*zip(*stretches, strict=True))
    prices = prices_of(sizes * np.resize([1, -1], len(sizes)))
    table = VolatilityForecaster().update_many(prices, np.full(len(prices), alerts))
    made = table.filter(stream_features(prices)["anchor"].is_not_null())
    assert made.select(
        (pl.col("high").is_finite() & pl.col("volatility").is_between("low", "high")).sum()
    ).item() == len(made)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: VolatilityForecaster(horizon=2.5), "horizon"),
        (lambda: VolatilityForecaster(coverage=80), "coverage"),
        (lambda: forecast([1, -2]), "not -2"),
        (lambda: forecast(np.ones((5, 2))), "one column"),
        (lambda: VolatilityForecaster().update_many([1, 2], [True]), "1 alert flags for 2 prices"),
    ],
)
def test_bad_input_is_refused_by_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
