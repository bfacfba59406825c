import numpy as np
import pytest
from river import checks, linear_model, neighbors, preprocessing, tree

from detectors.models.lift import Lift


def scaled():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def test_it_follows_the_conventions_of_river():
    checks.check_estimator(Lift(**next(Lift._unit_test_params())))


@pytest.mark.parametrize("make", [scaled, tree.HoeffdingTreeRegressor])
def test_a_patch_is_the_regressor_trained_on_its_own_weighted_rows(make):
    model, alone = Lift(make(), on="tenor", centres=[30, 10, 20], width=5), make()
    for tenor, x, weight in np.random.default_rng(0).uniform([0, -1, 0.1], [40, 1, 1], (400, 3)).tolist():
        model.learn_one({"tenor": tenor, "x": x}, tenor * x, w=weight)
        if abs(tenor - 20) < 5:
            alone.learn_one({"x": x}, tenor * x, w=weight)
    at = {tenor: model.predict_one({"tenor": tenor, "x": 0.5}) for tenor in (20, 22.5, 30, 99)}
    assert at[20] == alone.predict_one({"x": 0.5})
    assert at[22.5] == pytest.approx(0.75 * at[20] + 0.25 * at[30])
    assert at[99] == at[30]


def test_a_weight_is_never_dropped_silently():
    model = Lift(preprocessing.StandardScaler() | neighbors.KNNRegressor(), on="d", centres=[0], width=1)
    model.learn_one({"d": 0, "x": 1}, 1)
    with pytest.raises(ValueError, match="cannot learn with a weight"):
        model.learn_one({"d": 0, "x": 1}, 1, w=0.5)


def test_without_a_patch_to_ask_it_predicts_the_mean():
    model = Lift(scaled(), on="d", centres=[0, 1], width=0.1)
    for y in (1, 2, 3, 6):
        model.learn_one({"d": 0, "x": y}, y)
    assert model.predict_one({"d": 1, "x": 1}) == model.predict_one({"x": 1}) == 3


def test_an_unknown_target_teaches_nothing():
    model = Lift(linear_model.BayesianLinearRegression(), on="delta", centres=[0.25, 0.75], width=0.25)
    for x in range(50):
        model.learn_one({"delta": 0.2, "x": x}, np.nan if x == 20 else 2 * x)
    assert model.predict_one({"delta": 0.25, "x": 10}) == pytest.approx(20, abs=0.01)
    with pytest.raises(ValueError, match="finite"):
        model.learn_one({"delta": 0.2, "x": 1}, np.inf)
