"""One bar's way through the word blocks: whiten each return, measure the sizes, then read the signed words."""

import math

import numpy as np

from detectors.arrays import Floats
from detectors.compiled import hot
from detectors.regimes.evidence import forget
from detectors.regimes.gauge import expected_size, loosen, measure, on_a_grid, volatility
from detectors.regimes.layout import Model, State
from detectors.regimes.members import moments
from detectors.regimes.whitening import innovation, news_size
from detectors.regimes.words import read_words
from detectors.signatures.lanes import at_most, load, store

MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal move

_LEVEL_KNOWN = 3  # the count from which an asset's level is fit to weigh it in its basket
_NEW_MEMBERSHIP = 20  # bars before a basket accepts that a member has left or joined
_DISPERSION_FLOOR = 0.01  # of the mean's square, so that identical members are not told apart by rounding
_KEPT_WEIGHT = 4.0  # bars that the old regime's signed means count for in a new one


@hot
def observe(stream: State, model: Model, bar: Floats) -> tuple[float, float]:
    """Test `bar` against the reference and learn from it. Returns the evidence, and a basket's relative dispersion."""
    moves, assets = stream.moves, model.assets
    for lag in range(len(moves) - 1, 0, -1):
        for channel in range(moves.shape[1]):
            moves[lag, channel] = moves[lag - 1, channel]

    evidence, dispersion = 0.0, np.nan
    for index in range(len(stream.gauges)):
        gauge = stream.gauges[index]
        expected = expected_size(gauge)
        if index < assets:
            value = innovation(stream.filters[index], bar[index], expected)
            model.levelled[index] = value / volatility(gauge) if gauge.count >= _LEVEL_KNOWN else np.nan
        elif index >= model.gauge_of.liquidity:
            column = assets + index - model.gauge_of.liquidity
            value = math.sqrt(bar[column])  # volumes vary too much for any of the laws
        elif index == model.gauge_of.mean:
            value, dispersion = _mean_and_dispersion(stream, model)
        else:
            value, dispersion = dispersion, dispersion / expected if expected > 0 else np.nan
        if index < moves.shape[1]:
            moves[0, index] = MEAN_SIZE * value / expected if expected > 0 else np.nan
        size = news_size(stream.filters[index], bar[index], value, on_a_grid(gauge)) if index < assets else abs(value)
        evidence += model.gauge_shares[index] * measure(gauge, model.laws[model.gauge_laws[index]], size)
    return evidence + read_words(stream.words, model.vocabulary, moves), dispersion


@hot
def _mean_and_dispersion(stream: State, model: Model) -> tuple[float, float]:
    """A basket's principal axis and the size of what lies across it; NaN while its membership is in doubt."""
    head = stream.head[0]
    members, mean, variance = moments(model.levelled)
    if members == 0:
        return np.nan, np.nan
    head.bars_outvoted = 0 if members == head.members else head.bars_outvoted + 1
    if head.members == 0 or head.bars_outvoted >= _NEW_MEMBERSHIP:
        head.members, head.bars_outvoted = members, 0
        loosen(stream.gauges[model.gauge_of.mean], False)
        loosen(stream.gauges[model.gauge_of.dispersion], False)
    if head.bars_outvoted:
        return np.nan, np.nan
    if members == 1:
        return mean, np.nan
    return mean, math.sqrt(variance + _DISPERSION_FLOOR * mean * mean)


@hot
def loosen_reference(stream: State, hints_at_tails: bool) -> None:
    """Demote all that the reference knows to a weak prior."""
    for index in range(len(stream.gauges)):
        loosen(stream.gauges[index], hints_at_tails)
    for index in range(len(stream.filters)):
        lattice = stream.filters[index]
        lattice.count = min(lattice.count, 3 * _KEPT_WEIGHT)
        if abs(lattice.drift) < stream.gauges[index].level / 2:  # mere noise, which would swamp a much calmer regime
            lattice.drift = 0.0
    for index in range(len(stream.words)):
        store(stream.words[index].count, 0, at_most(load(stream.words[index].count, 0), _KEPT_WEIGHT))


@hot
def forget_evidence(stream: State) -> None:
    for index in range(len(stream.gauges)):
        forget(stream.gauges[index].tests)
    for index in range(len(stream.words)):
        for side in range(len(stream.words[index].tests)):
            forget(stream.words[index].tests[side])
    forget(stream.witness[0].tests)
    stream.witness[0].evidence = 0.0
