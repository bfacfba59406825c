import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.stats import linregress

from detectors.models.lifted_regression import LiftedRegression
from detectors.models.weights import uniqueness
from tests.detectors.models.surface.chains import alpha, beta, bump_chain

CENTRES = np.arange(1, 20) / 20


def rows(seed, count=400):
    random = np.random.default_rng(seed)
    delta, x = random.uniform(size=count), random.normal(size=count)
    return delta, x, delta * x + 1 + random.normal(size=count)


def fitted(*columns, centres=(0.25, 0.5, 0.75), width=0.2, **settings):
    model = LiftedRegression(centres, width, **settings)
    model.learn_many(*columns)
    return model


@given(st.integers(0, 1000), st.sampled_from([0.0, 1e4]))
def test_it_equals_a_batch_fit_of_each_patch(seed, offset):
    delta, x, y = rows(seed)
    for patch in fitted(delta, x + offset, y).coefficients().iter_rows(named=True):
        inside = np.abs(delta - patch["centre"]) < 0.2
        fit = linregress(x[inside] + offset, y[inside])
        ours = [patch[name] for name in ("slope", "intercept", "slope_error", "intercept_error", "effective_size")]
        assert_allclose(ours, [fit.slope, fit.intercept, fit.stderr, fit.intercept_stderr, inside.sum()], 1e-10, 1e-10)


@given(st.integers(0, 400))
def test_forgetting_is_an_exponential_weight_however_rows_are_cut(cut):
    columns = np.array([*rows(0), np.random.default_rng(1).uniform(0, 2, 400)])
    model = fitted(*columns[:, :cut], centres=[0.5], width=1, half_life=50)
    model.learn_many(*columns[:, cut:])
    _, x, y, weight = columns
    decayed = weight * 0.5 ** ((weight.sum() - weight.cumsum()) / 50)
    assert_allclose(model.coefficients().select("slope", "intercept").row(0), np.polyfit(x, y, 1, w=decayed**0.5))


def test_a_weight_counts_as_that_many_rows():
    columns, weight = np.array(rows(0)), np.arange(400) % 3
    assert_frame_equal(fitted(*columns, weight).coefficients(), fitted(*columns.repeat(weight, axis=1)).coefficients())


def test_uniqueness_makes_the_errors_of_overlapping_labels_honest():
    random, scores = np.random.default_rng(0), {"plain": [], "weighted": []}
    weight = uniqueness(np.arange(991), np.arange(991) + 9)
    for _ in range(300):
        x, y = (np.convolve(random.normal(size=1000), np.ones(10), "valid") for _ in range(2))
        for name, weights in (("plain", None), ("weighted", weight)):
            patch = fitted(0.5, x, y, weights, centres=[0.5]).coefficients().row(0, named=True)
            scores[name].append(patch["slope"] / patch["slope_error"])
    assert np.std(scores["plain"]) > 2
    assert 0.7 < np.std(scores["weighted"]) < 1.1


@pytest.mark.parametrize("seed", range(20))
def test_it_recovers_a_bump_in_persistence(seed):
    delta, z, y = (column.ravel() for column in bump_chain(seed, 1000))
    found = fitted(delta, z, y, centres=CENTRES, width=0.05).coefficients()
    assert np.sqrt(np.mean((found["slope"].to_numpy() - beta(CENTRES)) ** 2)) < 0.09
    assert np.sqrt(np.mean((found["intercept"].to_numpy() - alpha(CENTRES)) ** 2)) < 0.01


def test_predictions_blend_neighbours_and_skip_thin_patches():
    model = fitted([0.25] * 3 + [0.5] * 3 + [0.75], [1, 2, 3] * 2 + [1], [1, 2, 3, 3, 6, 9, 100], width=0.05)
    assert model.coefficients()["slope"].to_list() == [pytest.approx(1), pytest.approx(3), None]
    assert_allclose(model.predict_many([0, 0.25, 0.3125, 0.5, 0.7, 0.75, np.nan], 1), [1, 1, 1.5, 3, 3, np.nan, np.nan])


def test_a_constant_regressor_gives_no_estimate():
    assert fitted([0.5] * 9, [0.1] * 9, range(9)).coefficients()["slope"].null_count() == 3


def test_forget_lets_a_new_regime_take_over():
    delta, x, _ = rows(0)
    model = fitted(delta, x, x)
    model.forget(keep=0.01)
    model.learn_many(delta, x, -x)
    assert_allclose(model.coefficients()["slope"], -0.99 / 1.01)


@pytest.mark.parametrize(
    "columns", [([0.5, 0.5], [1, np.inf], [1, 2]), ([0.5], [1], [1], [-1]), ([0.5, 0.5], [1, 2, 3], [1, 2])]
)
def test_bad_rows_are_refused_and_teach_nothing(columns):
    model = fitted(*rows(0))
    with pytest.raises(ValueError, match=r"row \d|equally long"):
        model.learn_many(*columns)
    assert_frame_equal(model.coefficients(), fitted(*rows(0)).coefficients())
