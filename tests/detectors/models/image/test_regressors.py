import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from arch.data import sp500
from polars.testing import assert_frame_equal
from scipy.optimize import approx_fprime
from scipy.signal import correlate2d

from detectors.models.image.convolution import ConvolutionalRegressor
from detectors.models.image.layout import Arranger
from detectors.models.image.regressors import ImageRegressors
from detectors.models.image.volatility import image_forecasts


@pytest.fixture
def network():
    network = ConvolutionalRegressor((3, 4))
    network.parameters[:] = np.random.default_rng(0).normal(0, 0.5, len(network.parameters))
    return network


IMAGE = np.random.default_rng(1).random((3, 4))


def test_the_network_convolves_as_scipy_does(network):
    kernels, offsets, readout, intercept = np.split(network.parameters, [36, 40, 88])
    maps = [correlate2d(2 * IMAGE - 1, kernel, "same") for kernel in kernels.reshape(4, 3, 3)]
    assert network.predict_one(IMAGE) == pytest.approx(
        np.tanh(maps + offsets[:, None, None]).ravel() @ readout + intercept[0]
    )


def test_the_gradient_matches_finite_differences(network):
    def loss(parameters):
        network.parameters[:] = parameters
        return (network.predict_one(IMAGE) - 0.7) ** 2 / 2

    gradient = network.gradient(IMAGE, 0.7)
    assert gradient == pytest.approx(approx_fprime(network.parameters.copy(), loss), abs=1e-5)


def test_every_model_learns_and_a_new_layout_does_not_set_one_back():
    random, models = np.random.default_rng(0), ImageRegressors(Arranger(9))
    errors, layouts = [], []
    for step in range(3000):
        factors = random.normal(size=3)
        groups = [0, 1, 2] * 3 if step < 1000 else [0, 2, 1, 0, 1, 1, 0, 2, 2]  # the target's own features stay
        row = factors[groups] + random.normal(0, 0.1, 9)
        errors.append([(guess - factors[0]) ** 2 for guess in models.predict_one(row).values()])
        models.learn_one(row, factors[0])
        layouts.append(tuple(models.image.layout.order))
    assert layouts[999] != layouts[-1]
    stretches = np.reshape(errors, (-1, 250, 3)).mean(axis=1)
    assert (stretches[0] > 0.8).all(), "an untrained model, or a scrambled one"
    assert (stretches[3:] < 0.3).all()


def test_a_model_keeps_its_layout_until_one_on_the_new_layout_has_beaten_it():
    random, models = np.random.default_rng(0), ImageRegressors(Arranger(9))
    first, served = models.image.layout, []
    for factors in random.normal(size=(900, 3)):
        models.learn_one(factors[[0, 1, 2, 1, 2, 0, 2, 0, 1]] + random.normal(0, 0.1, 9), factors[0])
        served.append((models.image.layout is not first, models.layouts["filter"] is not first))
    assert (served[0], served[300], served[-1]) == ((False, False), (True, False), (True, True))


def test_image_forecasts_do_not_look_ahead():
    closes = sp500.load()["Adj Close"].to_numpy()[:600].copy()
    closes[200] = np.nan
    assert_frame_equal(image_forecasts(closes, 8)[0][:400], image_forecasts(closes[:400], 8)[0], check_exact=True)


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "image.html")])
    runpy.run_path(str(Path(__file__).parents[4] / "examples" / "feature_image.py"))
    assert "network" in capsys.readouterr().out
    assert "2008-10-15" in (tmp_path / "image.html").read_text()
