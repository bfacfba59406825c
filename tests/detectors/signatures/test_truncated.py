import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from detectors.signatures.truncated import signature
from tests.detectors.signatures.answers import REFERENCE, levels, plain_signature, tensor_product, walks

seeds = st.integers(0, 2**32)


def test_agrees_with_pysiglib():
    assert_allclose(signature(REFERENCE["x"], depth=4), REFERENCE["signatures_x"], rtol=0, atol=1e-10)


def test_worked_example():
    expected = [5, 10, 12.5, 30.5, 19.5, 50, 20.8333, 65.6667, 21.1667, 106.5, 38.1667, 92, 51.5, 166.6667]
    assert_allclose(signature([[1, 0], [2, 5], [4, 1], [6, 10]], depth=3), expected, atol=1e-4)


@given(st.integers(1, 70), st.integers(1, 40), st.integers(1, 5), st.integers(1, 5), st.data())
def test_agrees_with_the_definition(count, points, channels, depth, data):
    paths, row = walks(count, points, channels), data.draw(st.integers(0, count - 1))
    assert_allclose(signature(paths, depth)[row], plain_signature(paths[row], depth), atol=1e-12)


@pytest.mark.parametrize(("shape", "depth"), [((3, 777, 2), 3), ((1, 513, 3), 2), ((20, 4, 7), 5), ((2, 3, 70), 2)])
def test_long_paths_and_long_signatures(shape, depth):
    paths = walks(*shape)
    assert_allclose(signature(paths, depth)[-1], plain_signature(paths[-1], depth), atol=1e-12)


@given(seeds, st.integers(0, 1999))
def test_chens_identity(seed, cut):
    path = walks(2000, 3, seed=seed)
    first, second = (levels(signature(part, 4), 3, 4) for part in (path[: cut + 1], path[cut:]))
    assert_allclose(signature(path, 4), np.concatenate(tensor_product(first, second)[1:]), atol=1e-11)


@given(seeds, st.lists(st.floats(0, 9), max_size=30))
def test_ignores_speed_and_position(seed, extra_times):
    path = walks(10, 3, seed=seed)
    times = np.sort([*range(10), *extra_times])
    resampled = np.column_stack([np.interp(times, range(10), channel) for channel in path.T])
    assert_allclose(signature(resampled + 5, 4), signature(path, 4), atol=1e-12)


def test_keeps_leading_axes_and_takes_any_layout():
    paths = walks(2, 3, 9, 4)
    assert_allclose(signature(paths[..., ::2], 2)[1, 2], plain_signature(paths[1, 2, :, ::2], 2), atol=1e-12)
    assert signature(np.zeros((0, 5, 2)), 2).shape == (0, 6)


def test_threads_change_nothing():
    paths = walks(150, 80, 4)
    assert_array_equal(signature(paths, 4, threads=3), signature(paths, 4, threads=1))


@pytest.mark.parametrize(
    ("paths", "depth", "message"),
    [
        ([1.0, 2.0], 2, "shape"),
        (np.zeros((0, 2)), 2, "shape"),
        ([[0, 1], [2, np.nan]], 2, r"paths\[1, 1\] is nan"),
        ([[0], [1]], 0, "depth"),
        ([[0], [1]], 2.5, "depth"),
        (np.zeros((2, 50)), 9, "terms"),
    ],
)
def test_refuses_by_name(paths, depth, message):
    with pytest.raises(ValueError, match=message):
        signature(paths, depth)
