import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import i0

from detectors.signatures.kernel import signature_kernel
from detectors.signatures.mmd import scoring_rule, signature_mmd
from detectors.signatures.truncated import signature
from tests.detectors.signatures.answers import REFERENCE, walks

statics = st.sampled_from(["linear", "rbf"])


@pytest.mark.parametrize("case", REFERENCE["kernels"], ids=lambda case: f"{case['static']}-{case['dyadic_order']}")
def test_agrees_with_sigkernel(case):
    x, y, kernel = REFERENCE["x"], REFERENCE["y"], {key: case[key] for key in ("static", "sigma", "dyadic_order")}
    assert_allclose(signature_kernel(x, y, **kernel), case["gram_xy"], rtol=0, atol=1e-10)
    assert_allclose(signature_kernel(y, x, **kernel).T, case["gram_xy"], rtol=0, atol=1e-10)
    assert signature_mmd(x, y, **kernel) == pytest.approx(case["mmd2_unbiased"], abs=1e-10)
    assert scoring_rule(x, y[0], **kernel) == pytest.approx(case["scoring_rule_x_y0"], abs=1e-10)


@pytest.mark.parametrize("length", [0.5, 1, 3])
def test_a_straight_line_gives_the_bessel_function(length):
    line = np.linspace([0, 0], [0.6 * length, 0.8 * length], 9)
    assert signature_kernel(line, line, "linear", dyadic_order=6) == pytest.approx(i0(2 * length), rel=1e-5)


def test_is_the_inner_product_of_signatures():
    x, y = walks(3, 6, 2), walks(4, 9, 2, seed=1)
    assert_allclose(
        signature_kernel(x, y, "linear", dyadic_order=7), 1 + signature(x, 10) @ signature(y, 10).T, atol=1e-5
    )


@given(statics, st.lists(st.integers(1, 3), min_size=6, max_size=6))
def test_ignores_pauses(static, repeats):
    x, y = walks(2, 6, 3), walks(2, 5, 3, seed=1)
    assert_allclose(signature_kernel(x.repeat(repeats, axis=1), y, static), signature_kernel(x, y, static), atol=1e-12)


def test_ignores_speed_as_the_grid_is_refined():
    x, y = walks(5, 2), walks(5, 2, seed=1)
    uneven = np.insert(x, 2, 0.7 * x[1] + 0.3 * x[2], axis=0)
    expected = signature_kernel(x, y, "linear", dyadic_order=7)
    assert signature_kernel(uneven, y, "linear", dyadic_order=7) == pytest.approx(expected, abs=1e-6)


def test_the_linear_kernel_keeps_its_digits_far_from_the_origin():
    x = np.round(walks(3, 8, 2) * 1024) / 1024
    assert_allclose(signature_kernel(x + 2.0**30, x - 2.0**30, "linear"), signature_kernel(x, x, "linear"), atol=1e-12)


@given(statics, st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_a_batch_equals_its_pairs(static, rows, columns, normalise):
    x, y = walks(rows, 5, 2), walks(columns, 7, 2, seed=1)
    gram = signature_kernel(x, y, static, normalise=normalise)
    pair = signature_kernel(x[-1], y[columns // 2], static)
    if normalise:
        pair /= np.sqrt(np.prod([signature_kernel(path, path, static) for path in (x[-1], y[columns // 2])]))
    assert gram.shape == (rows, columns)
    assert gram[-1, columns // 2] == pytest.approx(pair, abs=1e-12)


@pytest.mark.parametrize("normalise", [False, True])
def test_symmetry_and_threads_change_nothing(normalise):
    x = walks(70, 20, 3)
    gram = signature_kernel(x, x, normalise=normalise, threads=3)
    assert_array_equal(gram, gram.T)
    assert_array_equal(gram, signature_kernel(x, x, normalise=normalise, threads=1))
    assert_allclose(gram, signature_kernel(x, x.copy(), normalise=normalise, threads=2), atol=1e-11)


def test_takes_read_only_and_strided_arrays():
    x = walks(3, 9, 2)
    x.flags.writeable = False
    expected = signature_kernel(x.tolist(), x[:, ::2].tolist(), "linear")
    assert_array_equal(signature_kernel(x, x[:, ::2], "linear"), expected)


def test_biased_mmd_is_the_distance_between_mean_signatures():
    x, y = walks(5, 6, 2), walks(4, 6, 2, seed=1)
    gap = signature(x, 10).mean(axis=0) - signature(y, 10).mean(axis=0)
    assert signature_mmd(x, y, biased=True, static="linear", dyadic_order=7) == pytest.approx(gap @ gap, abs=1e-4)


def test_the_scoring_rule_prefers_the_true_law():
    calm, wild, paths = 0.3 * walks(60, 8, 2), walks(60, 8, 2, seed=1), 0.3 * walks(50, 8, 2, seed=2)
    assert np.mean(scoring_rule(calm, paths) < scoring_rule(wild, paths)) > 0.8


@pytest.mark.parametrize("normalise", [False, True])
def test_overflow_is_an_error(normalise):
    line = np.linspace([0], [2000], 500)
    with pytest.raises(OverflowError, match="scale"):
        signature_kernel(line, line[:2] if normalise else line, "linear", normalise=normalise)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": walks(2, 5, 3)}, "2 channels and y has 3"),
        ({"y": [[0, 0], [np.inf, 0]]}, r"y\[1, 0\] is inf"),
        ({"y": [[0, 0]]}, "two points"),
        ({"static": "cubic"}, "static"),
        ({"sigma": 0}, "sigma"),
        ({"dyadic_order": -1}, "dyadic_order"),
        ({"threads": 0}, "threads"),
    ],
)
def test_refuses_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        signature_kernel(**{"x": walks(2, 5, 2), "y": walks(2, 5, 2)} | change)


def test_unbiased_mmd_needs_two_paths():
    with pytest.raises(ValueError, match="2 or more paths"):
        signature_mmd(walks(1, 5, 2), walks(4, 5, 2))
