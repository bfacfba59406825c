import numpy as np
import pytest
from arch.data import sp500
from numpy.testing import assert_allclose, assert_array_equal

from detectors.regimes.hindsight.clustering import cluster_regimes


def prices(returns):
    return 100 * np.exp(0.01 * np.cumsum(returns, axis=0))


def noise(bars, assets=1, seed=0):
    return np.random.default_rng(seed).standard_normal((bars, assets))


@pytest.mark.parametrize("bars", [600, 30_000])
def test_finds_how_many_regimes_and_where(bars):
    truth = np.repeat([0, 1, 2, 0, 1], bars)
    found = cluster_regimes(prices(noise(len(truth)) * np.array([1, 4, 2])[truth, None]))
    assert np.mean(found.regimes == truth) > 0.95
    assert_allclose(found.summary["volatility"], [0.01, 0.04, 0.02], rtol=0.1)
    assert found.summary["returns"].sum() == len(truth) - 1


def test_finds_a_change_of_correlation_alone():
    truth, shocks = np.repeat([0, 1, 0], 600), noise(1800, 4)
    found = cluster_regimes(prices(np.where(truth[:, None], 0.6 * shocks[:, 1:] + 0.8 * shocks[:, :1], shocks[:, 1:])))
    assert np.mean(found.regimes == truth) > 0.95
    assert_allclose(found.summary["correlation"], [0, 0.64], atol=0.08)


def test_a_steady_market_is_one_regime_unless_told_otherwise():
    markets = [prices(np.random.default_rng(seed).standard_t(3, 1500)) for seed in range(20)]
    assert sum(len(cluster_regimes(market).summary) == 1 for market in markets) >= 18
    assert_array_equal(np.unique(cluster_regimes(markets[0], regimes=4).regimes), range(4))
    assert not cluster_regimes(np.ones(500)).regimes.any()


def test_constant_late_and_patchy_members_make_no_regime():
    basket = prices(noise(2000, 3) * [1, 1, 0])
    basket[:1000, 1] = np.nan
    basket[1200::10, 0] = np.nan
    assert_array_equal(cluster_regimes(basket).regimes, np.where(np.isnan(basket).any(axis=1), -1, 0))


def test_a_long_hole_in_one_member_is_no_calm_regime():
    basket = prices(noise(2000, 2))
    basket[800:1200, 1] = np.nan
    assert_array_equal(cluster_regimes(basket).regimes, np.repeat([0, -1, 0], [800, 400, 800]))


def test_the_sp500s_crises_share_a_regime_that_its_calm_years_do_not():
    closes = sp500.load()["Close"]
    regimes = dict(zip(closes.index.strftime("%Y-%m"), cluster_regimes(closes).regimes, strict=True))
    assert regimes["2002-08"] == regimes["2008-10"] != regimes["2005-06"]
    assert regimes["2017-06"] != regimes["2008-10"]


@pytest.mark.parametrize(
    ("arguments", "message"), [({"window": 400}, "two windows"), ({"regimes": 0}, "regimes"), ({"window": 3}, "window")]
)
def test_refuses_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        cluster_regimes(prices(noise(500)), **arguments)
