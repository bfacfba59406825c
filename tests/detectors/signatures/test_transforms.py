import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from detectors.signatures import transforms
from detectors.signatures.truncated import signature
from tests.detectors.signatures.answers import walks

PATH = [[2, 1], [5, 0], [1, 4]]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("add_time", (), [[2, 1, 0], [5, 0, 0.5], [1, 4, 1]]),
        ("add_base_point", (), [[0, 0], *PATH]),
        ("scale", ([2, -1],), [[4, -1], [10, 0], [2, -4]]),
        ("divide_by_start", (), [[1, 1], [2.5, 0], [0.5, 4]]),
        ("cumulative_sum", (), [[2, 1], [7, 1], [8, 5]]),
        ("absolute_increments", (), [[2, 1], [5, 2], [9, 6]]),
        ("lead_lag", ([1],), [[2, 1, 1], [5, 0, 1], [5, 0, 0], [1, 4, 0], [1, 4, 4]]),
        ("sub_paths", (2,), [PATH[:2], PATH[1:]]),
        ("sub_paths", (2, 2), [PATH[:2]]),
    ],
)
def test_on_one_path_and_on_a_batch(name, arguments, expected):
    transform = getattr(transforms, name)
    assert_array_equal(transform(PATH, *arguments), expected)
    assert_array_equal(transform([PATH] * 4, *arguments), [expected] * 4)


def test_the_lead_lag_area_is_the_realised_covariance():
    path = walks(30, 2)
    level_two, moves = signature(transforms.lead_lag(path), 2)[4:].reshape(4, 4), np.diff(path, axis=0)
    assert_allclose(level_two[:2, 2:] - level_two[:2, :2], moves.T @ moves / 2, atol=1e-12)


def test_a_zero_start_is_refused():
    with pytest.raises(ValueError, match="starts at 0"):
        transforms.divide_by_start(PATH[1:])
