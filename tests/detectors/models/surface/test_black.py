import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.models.surface.black import fill_greeks
from tests.detectors.models.surface.chains import black


def greeks(price, strike, years, is_call, iv=np.nan):
    columns = [np.array([value]) for value in (price, 100.0, strike, years, is_call, iv, np.nan)]
    fill_greeks(*columns)
    return columns[-2][0], columns[-1][0]


@given(st.floats(-2.5, 2.5), st.floats(0.001, 3), st.floats(0.02, 2), st.booleans())
def test_it_inverts_the_price_and_its_delta_is_the_call_s_slope(deviations, years, iv, is_call):
    strike = 100 * np.exp(deviations * iv * years**0.5)
    slope = (black(100.0001, strike, years, iv, True) - black(99.9999, strike, years, iv, True)) / 0.0002
    expected = pytest.approx((iv, slope), abs=1e-6)
    assert greeks(float(black(100, strike, years, iv, is_call)), strike, years, is_call) == expected
    assert greeks(np.nan, strike, years, is_call, iv) == expected


@pytest.mark.parametrize("price", [9.0, 10.0, 101.0, np.nan])
def test_a_price_outside_the_arbitrage_bounds_has_no_volatility(price):
    assert np.isnan(greeks(price, 90.0, 1.0, True)).all()
