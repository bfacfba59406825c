from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from detectors.models.image.drawing import draw_image
from detectors.models.image.layout import Arranger, Layout, to_unit_range
from detectors.models.image.online import FeatureImage

KNOWN = np.array(
    [
        (1, 2, 3, 4, 5, 6),
        (6, 4, 5, 2, 3, 1),
        (1, 3, 2, 5, 4, 6),
        (2, 1, 4, 3, 6, 5),
        (5, 6, 3, 4, 1, 2),
        (3, 1, 6, 2, 5, 4),
    ]
).T


@pytest.mark.parametrize(("error", "identity", "optimum"), [("absolute", 88, 37), ("squared", 778, 145.5)])
def test_known_errors(error, identity, optimum):
    arranger = Arranger(6, (2, 3), error=error)
    ranks = arranger.rank_table(KNOWN)
    assert arranger.measure(ranks, np.arange(6)).error == identity
    assert min(arranger.measure(ranks, np.array(order)).error for order in permutations(range(6))) == optimum
    assert arranger.fit(KNOWN).error == optimum


@given(
    st.integers(0, 999),
    st.integers(2, 11),
    st.sampled_from(["squared", "absolute"]),
    st.sampled_from(["euclidean", "manhattan"]),
)
def test_a_descent_ends_where_no_swap_helps(seed, count, error, pixel_distance):
    arranger = Arranger(count, pixel_distance=pixel_distance, error=error)
    ranks = arranger.rank_table(np.random.default_rng(seed).normal(size=(20, count)))
    found = arranger.improve(ranks, np.arange(count))
    assert sorted(found.order) == list(range(count))
    for first, second in combinations(range(count), 2):
        order = found.order.copy()
        order[[first, second]] = order[[second, first]]
        assert arranger.measure(ranks, order).error >= found.error


def test_feature_distances_match_scipy():
    table = np.random.default_rng(0).lognormal(size=(40, 7))
    expected = {
        "pearson": pdist(table.T, "correlation"),
        "spearman": squareform(1 - stats.spearmanr(table).statistic, checks=False).round(12),
        "euclidean": pdist(((table - table.min(0)) / np.ptp(table, 0)).T),
    }
    for distance, pairs in expected.items():
        assert np.array_equal(squareform(Arranger(7, distance=distance).rank_table(table)), stats.rankdata(pairs))


def test_constant_and_missing_features_are_mid_grey():
    table = np.array([[0, 7, np.nan, np.nan], [4, 7, np.nan, 1], [1, 7, np.nan, 3]])
    assert to_unit_range(table, table)[0].tolist() == [0, 0.5, 0.5, 0.5]
    assert np.isfinite(Arranger(4).fit(table).error)


@pytest.mark.parametrize("distance", ["pearson", "spearman", "euclidean"])
def test_the_online_layout_follows_a_change(distance):
    random, image = np.random.default_rng(0), FeatureImage(Arranger(6, (1, 6), distance))

    def feed(groups, rows):
        for row in random.normal(size=(rows, 2))[:, groups] + random.normal(0, 0.2, (rows, 6)):
            image.learn_one(row)
        return np.count_nonzero(np.diff(np.array(groups)[image.layout.order]))

    assert feed([0, 1, 0, 1, 0, 1], 500) == 1
    assert feed([0, 0, 1, 1, 1, 0], 2000) == 1


def test_the_drawing_puts_each_name_on_its_pixel_as_text():
    layout = Layout(np.array([2, 0, 1]), (2, 2), 0.0)
    heatmap = draw_image(layout, np.array([0.1, 0.2, 0.3]), ["a", "<b>", "c"]).data[0]
    assert heatmap.z.tolist() == [[0.3, 0.1], [0.2, 0.5]]
    assert [list(row) for row in heatmap.text] == [["c", "a"], ["&lt;b&gt;", ""]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Arranger(7, (2, 3)), "do not fit"),
        (lambda: Arranger(4, error="cubed"), "cubed"),
        (lambda: Arranger(10**6), "2 to 2500"),
        (lambda: Arranger(4).fit(KNOWN), "4 features"),
    ],
)
def test_bad_input_is_refused_by_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
