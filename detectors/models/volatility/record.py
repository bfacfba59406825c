"""The out-of-sample record of the models, and the weights that it earns them."""

import math

import numpy as np

from detectors.arrays import Floats, Record
from detectors.compiled import hot
from detectors.models.volatility.settings import MODELS

COMBINED = len(MODELS)  # where the published forecast stands, after the models' own
_FORGETTING = math.log(2) / 2000  # a bar
_EAGERNESS = 0.15
_WORST_REGRET = 30.0  # so that one shock cannot settle the weights for good
_LEAST_WEIGHT = 0.15
_MEASURED = 5.0  # independent outcomes, before which a skill is noise
LEAST_OUTCOME = 1e-3  # of the baseline's forecast: QLIKE is infinite where the price did not move

RECORD = np.dtype([("outcomes", "f8"), ("covered", "f8"), ("losses", "f8", COMBINED + 1), ("regrets", "f8", COMBINED)])


@hot
def qlike(outcome: float, forecast: float) -> float:
    """The loss of a variance forecast: 0 if it is exact, and least on average for the true mean."""
    return outcome / forecast - math.log(outcome / forecast) - 1


@hot
def enter(record: Record, forecasts: Floats, outcome: float, covered: bool, weight: float, haste: float) -> None:
    """Score the forecasts that were made before `outcome` began."""
    outcome, kept, best = max(outcome, LEAST_OUTCOME * forecasts[0]), 1 - haste * _FORGETTING, np.inf
    record.outcomes = record.outcomes * kept + weight
    record.covered = record.covered * kept + weight * covered
    for model in range(COMBINED + 1):
        loss = qlike(outcome, forecasts[model])
        record.losses[model] = record.losses[model] * kept + weight * loss
        best = min(best, loss)
    for model in range(COMBINED):
        regret = min(qlike(outcome, forecasts[model]) - best, _WORST_REGRET)
        record.regrets[model] = record.regrets[model] * kept + weight * regret


@hot
def combine(record: Record, forecasts: Floats, weights: Floats) -> None:
    """Fill in `weights` and the combined forecast. Every model keeps some weight, as its luck may turn."""
    best, total = np.inf, 0.0
    for model in range(COMBINED):
        best = min(best, record.regrets[model])
    for model in range(COMBINED):
        weights[model] = math.exp(_EAGERNESS * (best - record.regrets[model]))
        total += weights[model]
    forecasts[COMBINED] = 0.0
    for model in range(COMBINED):
        weights[model] = _LEAST_WEIGHT + (1 - COMBINED * _LEAST_WEIGHT) * weights[model] / total
        forecasts[COMBINED] += weights[model] * forecasts[model]


@hot
def report(record: Record, skills: Floats) -> float:
    """Fill in each forecast's skill against the baseline, and return the band's coverage. NaN until measured."""
    measured = record.outcomes >= _MEASURED
    for model in range(COMBINED + 1):
        # Returns of one constant size leave every loss at a rounding error, whose ratios mean nothing.
        skills[model] = 1 - record.losses[model] / record.losses[0] if measured and record.losses[0] > 1e-9 else np.nan
    return float(record.covered / record.outcomes) if measured else np.nan
