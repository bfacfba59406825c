import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from detectors.signatures.rolling import RollingSignature, rolling_signature
from detectors.signatures.transforms import sub_paths
from detectors.signatures.truncated import signature
from tests.detectors.signatures.answers import plain_signature, walks


@given(st.integers(2, 30), st.integers(0, 200), st.integers(1, 4), st.integers(1, 4))
def test_equals_each_windows_own_signature(window, more, channels, depth):
    paths = walks(2, window + more, channels)
    expected = signature(sub_paths(paths, window, stride=1), depth)
    assert_allclose(rolling_signature(paths, window, depth), expected, atol=1e-12)


def test_a_window_nearly_as_long_as_the_path():
    path = walks(2005, 4)
    assert_allclose(rolling_signature(path, 2000, 4), signature(sub_paths(path, 2000, stride=1), 4), atol=1e-11)


def test_a_path_shorter_than_the_window_has_none():
    assert rolling_signature(walks(5, 2), 9, 2).shape == (0, 6)


@given(st.integers(2, 12), st.integers(1, 38))
def test_a_stream_gives_the_same_however_it_is_fed(window, cut):
    path, rolling = walks(40, 2) + 3, RollingSignature(2, window)
    got = np.vstack([rolling.update_many(path[:cut]), rolling.update(path[cut]), rolling.update_many(path[cut + 1 :])])
    assert_allclose(got, [signature(path[max(0, end - window) : end]) for end in range(1, 41)], atol=1e-12)


def test_no_drift_after_ten_million_steps():
    path, rolling = np.random.default_rng(0).standard_normal((10_000_000, 2)), RollingSignature(2, 50, 2)
    for part in np.split(path, 100):
        last = rolling.update_many(part)[-1]
    assert_allclose(last, plain_signature(path[-50:], 2), rtol=0, atol=1e-12)


def test_a_huge_move_leaves_no_trace():
    path = walks(400, 2)
    spiked = path.copy()
    spiked[100] = 1e12
    assert_array_equal(rolling_signature(spiked, 20)[101:], rolling_signature(path, 20)[101:])


def test_threads_change_nothing():
    path = walks(20_000, 3)
    assert_array_equal(rolling_signature(path, 30, threads=3), rolling_signature(path, 30, threads=1))


def test_a_bad_point_is_refused_and_changes_nothing():
    rolling = RollingSignature(2, 5, 1)
    rolling.update([1, 1])
    for point, message in ([np.nan, 0], "nan"), ([1, 2, 3], "shape"):
        with pytest.raises(ValueError, match=message):
            rolling.update(point)
    assert_array_equal(rolling.update([3, 2]), [2, 1])


def test_an_empty_batch_gives_no_rows_and_changes_nothing():
    stream = RollingSignature(channels=1, window=3, depth=2)
    stream.update([1])
    assert stream.update_many(np.empty((0, 1))).shape == (0, 2)
    assert stream.update([3]).tolist() == [2, 2]
