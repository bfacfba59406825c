import numpy as np
import polars as pl
import pytest
from arch.data import sp500
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from detectors.regimes.self_comparison import SelfComparer
from detectors.regimes.self_comparison_settings import SelfComparison
from detectors.signatures import transforms
from detectors.signatures.mmd import signature_mmd

RETURNS = np.random.default_rng(0).normal(0, 0.03, (300, 2))
SMALL = SelfComparison(h=(4, 3), lags=(1, 5))


def run(returns, settings=SMALL):
    comparer = SelfComparer(returns.shape[1], settings)
    return np.array(comparer.advance(comparer.blank(1), np.zeros(len(returns), np.int64), returns))


@pytest.mark.parametrize(
    "settings",
    [
        SelfComparison(),
        SelfComparison(h=(2, 2), lags=[30], biased=True, shared_ends=True, transforms=[], scale=5, dyadic_order=0),
        SelfComparison(h=(5, 6), lags=(1, 6, 9), transforms=("cumulative_sum", "add_base_point", "lead_lag"), sigma=3),
    ],
)
def test_equals_the_mmd_of_whole_ensembles(settings):
    (points, size), stride = settings.h, settings.h[0] - settings.shared_ends
    prices = np.exp(np.vstack([[0, 0], RETURNS.cumsum(axis=0)]))
    paths = settings.scale * transforms.divide_by_start(transforms.sub_paths(prices, points, stride))
    for name in settings.transforms:
        paths = getattr(transforms, name)(paths)
    kernel = {"biased": settings.biased, "sigma": settings.sigma, "dyadic_order": settings.dyadic_order}
    expected = [
        np.mean([signature_mmd(paths[:end][-size:], paths[: end - lag][-size:], **kernel) for lag in settings.lags])
        for end in range(size + max(settings.lags), len(paths) + 1)
    ]
    first = (size + max(settings.lags) - 1) * stride + points - 2
    mmd, ema = run(RETURNS, settings)
    assert np.isnan([mmd[:first], ema[:first]]).all()
    assert_allclose(mmd[first:], np.repeat(expected, stride)[: len(mmd) - first], atol=1e-10)
    assert_allclose(ema[first::stride], pl.Series(expected).ewm_mean(span=8, adjust=False), atol=1e-10)


@given(st.integers(0, 2**32), st.integers(0, 300))
def test_streams_and_batches_do_not_mix(seed, cut):
    slots, comparer = np.random.default_rng(seed).integers(0, 3, 300), SelfComparer(2, SMALL)
    state = comparer.blank(3)
    got = np.hstack([comparer.advance(state, slots[part], RETURNS[part]) for part in (slice(cut), slice(cut, None))])
    for slot in range(3):
        assert_array_equal(got[:, slots == slot], run(RETURNS[slots == slot]))


def test_a_missing_member_stands_still_and_an_empty_row_is_no_bar():
    holed = np.where(RETURNS * [0, 1] > 0.02, np.nan, RETURNS)
    got = run(np.insert(holed, 100, np.nan, axis=0))
    assert_array_equal(np.delete(got, 100, axis=1), run(np.nan_to_num(holed)))
    assert_array_equal(got[:, 100], got[:, 99])


def test_an_absurd_return_passes_without_a_trace():
    wild = RETURNS.copy()
    wild[100] = 1e6
    mmd, _ = run(wild)
    assert np.isfinite(mmd[100:]).all()
    assert_allclose(mmd[150:], run(RETURNS)[0, 150:], atol=1e-12)


def test_the_highest_reading_of_the_sp500_is_in_late_2008():
    closes = sp500.load()["Close"]
    _, ema = run(np.diff(np.log(closes.to_numpy()))[:, None], SelfComparison())
    assert "2008-10" <= str(closes.index[1 + np.nanargmax(ema)]) < "2009-02"


@pytest.mark.parametrize(
    "change",
    [
        {"h": (1, 8)},
        {"h": (8,)},
        {"lags": ()},
        {"lags": (0.5,)},
        {"transforms": ("spin",)},
        {"sigma": 0},
        {"scale": -1},
    ],
    ids=str,
)
def test_bad_settings_are_refused_by_name(change):
    with pytest.raises(ValueError, match=f"^{next(iter(change))} must"):
        SelfComparison(**change)
