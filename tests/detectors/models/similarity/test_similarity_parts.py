import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from statsmodels.nonparametric.smoothers_lowess import lowess

from detectors.models.similarity.distances import distances_to_last
from detectors.models.similarity.metrics import error_metrics
from detectors.models.similarity.network import Network, alike
from detectors.models.similarity.preparation import GapFiller, Smoother, differences_needed, integrate
from detectors.models.similarity.statistics import describe

seeds = st.integers(0, 10_000)


def network_of(blocks, similarity):
    network = Network()
    for count in range(1, len(blocks) + 1):
        network.add(blocks[:count], alike(distances_to_last(blocks[:count], "euclidean"), similarity))
    return network


def test_known_column_moments():
    means, deviations = network_of(np.array([[0.0, 0], [1, 0], [0, 2], [1, 1]]), 0.5).moments()
    assert means == pytest.approx([1 / 4, 2 / 3, 1 / 2, 1])
    assert deviations == pytest.approx([0.5, 0.57735, 0.70711, 0], abs=1e-5)


@given(seeds, st.floats(0.05, 0.95))
def test_hit_counts_equal_the_whole_matrix(seed, similarity):
    blocks = np.random.default_rng(seed).normal(size=(12, 3))
    distances, matrix = cdist(blocks, blocks), np.eye(12)
    for row in range(1, 12):
        matrix[row, : row + 1] = distances[row, : row + 1] < np.quantile(distances[row, : row + 1], 1 - similarity)
    means, deviations = network_of(blocks, similarity).moments()
    assert means == pytest.approx([matrix[j:, j].mean() for j in range(12)])
    assert deviations[:-1] == pytest.approx([matrix[j:, j].std(ddof=1) for j in range(11)])


@pytest.mark.parametrize("rescale", [False, True])
def test_sampled_weights_are_shares(rescale):
    network = network_of(np.random.default_rng(0).normal(size=(9, 3)), 0.5)
    weights = network.sample_weights(200, rescale, np.random.default_rng(0))
    assert weights.min() == 0
    assert weights.sum(axis=1) == pytest.approx(1)
    assert ((weights == 0).sum(axis=1) == 1).all() == rescale


def test_known_metrics():
    known = {"me": 0, "mae": 1, "mse": 1.16667, "rmsse": 0.76376, "mpe": -0.00707, "mape": 0.09293, "rmae": 0.5}
    known |= {"rrmse": 0.5, "rame": 0, "mase": 0.5, "smse": 0.58333, "sce": 0, "gmrae": 0.5}
    assert error_metrics([11, 12, 10], [10.5, 11, 11.5], 2, 9) == pytest.approx(known, abs=1e-5)


def test_signed_metrics_leave_gaps_out():
    metrics = error_metrics([12, np.nan, 14], [11, 0, 12], 2, 10)
    assert (metrics["me"], metrics["sce"], metrics["rame"]) == (1.5, 1.5, 0.5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("euclidean", {}), ("manhattan", {"p": 1}), ("maximum", {"p": np.inf}), ("minkowski", {"p": 3})],
)
def test_distances_match_scipy(ours, theirs):
    blocks = np.random.default_rng(1).normal(size=(6, 5))
    assert distances_to_last(blocks, ours) == pytest.approx(cdist(blocks[-1:], blocks, "minkowski", **theirs)[0])


def test_signature_distance_forgives_a_shift_in_time_and_ignores_the_unit():
    blocks = np.zeros((3, 10))
    blocks[0, 4] = blocks[2, 5] = 1.0  # the same jump, a step apart; the middle block has none
    assert distances_to_last(blocks, "euclidean")[:2].argmin() == 1
    distances = distances_to_last(blocks, "signature")
    assert 0 == distances[2] < distances[0] < distances[1]
    assert distances_to_last(blocks * 1e6, "signature") == pytest.approx(distances)


@given(seeds, st.integers(0, 3))
def test_differences_follow_scipys_trend_test(seed, order):
    series = np.random.default_rng(seed).normal(0.2, 1, 80)
    for _ in range(order):
        series = series.cumsum()
    trends = [stats.linregress(np.arange(80 - k), np.diff(series, k)).pvalue < 0.001 for k in range(4)]
    assert differences_needed(series) == sum(trends) or (not any(trends) and differences_needed(series) == order == 1)


def test_rounding_errors_are_no_trend():
    assert differences_needed(np.full(50, 0.1)) == 0
    assert differences_needed(np.arange(500) * 0.1 + 1e4) == 1


@given(seeds, st.integers(0, 4))
def test_integration_undoes_differences(seed, order):
    series = np.random.default_rng(seed).normal(size=20)
    assert integrate(np.diff(series, order)[-8:], series[:-8], order) == pytest.approx(series[-8:])


def test_the_smoother_is_the_end_of_a_lowess_curve():
    series, smoother = np.random.default_rng(2).normal(size=30).cumsum(), Smoother(10)
    smoothed = [smoother.smooth(value) for value in series]
    # Lowess counts the point at which the weight reaches zero.
    assert smoothed[-1] == pytest.approx(lowess(series[-11:], np.arange(11), frac=1, it=0)[-1, 1])


def test_gaps_are_filled_nearly_as_well_as_by_the_ideal_filter():
    random, filler = np.random.default_rng(3), GapFiller()
    level = random.normal(0, 0.5, 6000).cumsum()
    series = level + random.normal(0, 1, 6000)
    series[9::10] = np.nan
    filled = np.array([filler.fill(value) for value in series])
    assert np.array_equal(filled[~np.isnan(series)], series[~np.isnan(series)])
    ideal = (0.25 + np.sqrt(0.25**2 + 4 * 0.25)) / 2  # the Riccati equation's root; the last value would give 1.25
    assert np.mean((filled - level)[9::10] ** 2) < 1.2 * ideal


def test_statistics_match_scipy():
    paths = np.random.default_rng(4).gamma(3, size=(20_000, 2)).cumsum(axis=1) - [0, 3]
    row, first, second = describe(paths, 2.0, 0.8).row(1, named=True), *paths.T
    least, median, most = np.quantile(second, [0, 0.5, 1])
    assert row.pop("mode") == pytest.approx(2, abs=0.3)
    assert row == pytest.approx(
        {
            "step": 2,
            "mean": second.mean(),
            **dict(zip(["min", "path_low", "q25", "median"], np.quantile(second, [0, 0.1, 0.25, 0.5]), strict=True)),
            **dict(zip(["q75", "path_high", "max"], np.quantile(second, [0.75, 0.9, 1]), strict=True)),
            "sd": second.std(ddof=1),
            "skewness": stats.skew(second),
            "kurtosis": stats.kurtosis(second, fisher=False),
            "iqr_to_range": stats.iqr(second) / (most - least),
            "median_range_ratio": (most - median) / (median - least),
            "upside_probability": (second > first).mean(),
            "divergence": stats.ks_2samp(first, second).statistic,
        }
    )
