"""A regime's profile: its mean embedding under the word blocks' kernels, as a mean and a variance for each trait."""

import math

from detectors.arrays import Record, Records
from detectors.compiled import hot
from detectors.regimes.gauge import level_variance
from detectors.regimes.layout import GAUGE_TRAITS, Model, State
from detectors.regimes.settings import LAGS
from detectors.regimes.whitening import reflection
from detectors.signatures.lanes import LANES

_TOLERANCE = 0.025**2  # traits this close are the same, however sure we are of them
_AGREES = 5.0  # a studentised gap
_WELL_KNOWN = 1000  # bars: the most that a past visit counts for


@hot
def studentised_gap(now: Record, then: Record) -> float:
    """The squared MMD under one trait's kernel, over its variance. A trait never measured matches anything."""
    if now.bars == 0 or then.bars == 0:
        return 0.0
    return float((now.value - then.value) ** 2 / (then.variance * (1 / now.bars + 1 / then.bars) + _TOLERANCE))


@hot
def fill_profile(stream: State, model: Model) -> None:
    """Put the current reference's traits in `model.profile`."""
    profile, trait = model.profile, 0
    for index in range(len(stream.gauges)):
        gauge = stream.gauges[index]
        moves = gauge.count if gauge.level > 0 else 0.0
        trait = _put(profile, trait, math.log(gauge.level), level_variance(gauge), moves)
        trait = _put(profile, trait, gauge.log_level, 0.7 + level_variance(gauge), moves)
        trait = _put(profile, trait, gauge.stillness.still_share, 0.6, gauge.stillness.bars)
    for asset in range(model.assets):
        lattice = stream.filters[asset]
        trait = _put(profile, trait, lattice.drift / stream.gauges[asset].level, 1.6, lattice.count)
        for stage in range(LAGS):
            trait = _put(profile, trait, reflection(lattice, stage), 1.0, lattice.count)
    for index in range(len(model.vocabulary.words)):
        block, lane = stream.words[index // LANES], index % LANES
        variance = 0.5 if model.vocabulary.words[index].lag == 0 else 0.25
        trait = _put(profile, trait, block.centre[lane], variance, block.count[lane])


@hot
def _put(profile: Records, trait: int, value: float, variance: float, bars: float) -> int:
    profile[trait].value, profile[trait].variance, profile[trait].bars = value if bars > 0 else 0.0, variance, bars
    return trait + 1


@hot
def level_gap(model: Model, filed: Records) -> float:
    """The mean log ratio of the assets' levels in `model.profile` to those filed."""
    gap = 0.0
    for asset in range(model.assets):
        gap += model.profile[GAUGE_TRAITS * asset].value - filed[GAUGE_TRAITS * asset].value
    return gap / model.assets


@hot
def recall(stream: State, model: Model, filed: Records) -> None:
    """Pool into the reference each filed trait that it agrees with, so that what did not change is sharp again."""
    fill_profile(stream, model)
    now, trait = model.profile, 0
    for index in range(len(stream.gauges)):
        gauge = stream.gauges[index]
        bars = min(_agreed(now, filed, trait), _agreed(now, filed, trait + 1)) * (gauge.level > 0)
        gauge.count += bars
        weight = bars / max(gauge.count, 1.0)
        gauge.level += weight * (math.exp(filed[trait].value) - gauge.level)
        gauge.log_level += weight * (filed[trait + 1].value - gauge.log_level)
        gauge.ceiling, gauge.ratio_count = max(gauge.ceiling, gauge.level), gauge.ratio_count + bars
        trait += GAUGE_TRAITS
    for asset in range(model.assets):
        lattice, bars = stream.filters[asset], _agreed(now, filed, trait)
        for stage in range(LAGS):
            bars = min(bars, _agreed(now, filed, trait + 1 + stage))
        lattice.count += bars
        weight = bars / max(lattice.count, 1.0)
        lattice.drift += weight * (filed[trait].value * stream.gauges[asset].level - lattice.drift)
        for stage in range(LAGS):
            product = filed[trait + 1 + stage].value * lattice.energy[stage]
            lattice.product[stage] += weight * (product - lattice.product[stage])
        trait += 1 + LAGS
    for index in range(len(model.vocabulary.words)):
        block, lane, bars = stream.words[index // LANES], index % LANES, _agreed(now, filed, trait + index)
        block.count[lane] += bars
        block.centre[lane] += bars / max(block.count[lane], 1.0) * (filed[trait + index].value - block.centre[lane])


@hot
def _agreed(now: Records, filed: Records, trait: int) -> float:
    """For how many bars a filed trait may count."""
    return min(filed[trait].bars, _WELL_KNOWN) if studentised_gap(now[trait], filed[trait]) < _AGREES else 0.0
