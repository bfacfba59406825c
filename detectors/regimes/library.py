"""The bounded library of a stream's past regimes.

A regime's profile is its mean embedding under the word blocks' kernels: one mean and its sampling variance for each
block. Two regimes are the same when no block's studentised MMD stands out, which clusters them online.
"""

import math

from detectors.compiled import Records, hot
from detectors.regimes.gauge import level_variance
from detectors.regimes.layout import Model, State
from detectors.regimes.settings import LAGS
from detectors.signatures.lanes import LANES

_WELL_KNOWN = 500  # bars: a shorter visit does not overwrite what a longer one taught
_TOLERANCE = 0.04**2  # differences this small are the same regime, however sure we are of them


@hot
def identify(stream: State, model: Model, unlike: int) -> int:
    """The id of the known regime, other than `unlike`, that the reference now matches; or -1."""
    _fill_profile(stream, model)
    traits = len(model.profile)
    best, best_distance = -1, math.inf
    for entry in range(len(stream.known)):
        known = stream.known[entry]
        worst = distance = 0.0
        for trait in range(traits):
            now, then = model.profile[trait], stream.profiles[entry, trait]
            gap = (now["mean"] - then["mean"]) ** 2 / (now.variance + then.variance + _TOLERANCE)
            worst, distance = max(worst, gap), distance + gap
        if known.bars > 0 and known.regime != unlike and worst < 2 * math.log(traits) + 6 and distance < best_distance:
            best, best_distance = known.regime, distance
    return best


@hot
def remember(stream: State, model: Model) -> None:
    """File the reference under the current regime's id, in place of the regime seen longest ago if it is new."""
    head, entry = stream.head[0], 0
    for other in range(len(stream.known)):
        if stream.known[other].bars > 0 and stream.known[other].regime == head.regime:
            entry = other
            break
        if stream.known[other].last_seen < stream.known[entry].last_seen:
            entry = other
    known, bars = stream.known[entry], head.bars - head.regime_began
    if known.regime != head.regime or bars >= min(known.bars, _WELL_KNOWN):
        _fill_profile(stream, model)
        for trait in range(len(model.profile)):
            stream.profiles[entry, trait] = model.profile[trait]
        known.regime, known.bars = head.regime, bars
    known.last_seen = head.bars


@hot
def _fill_profile(stream: State, model: Model) -> None:
    profile, trait = model.profile, 0
    for index in range(len(stream.gauges)):
        gauge = stream.gauges[index]
        bars = gauge.count if gauge.level > 0 else 0.0
        trait = _put(profile, trait, math.log(gauge.level), level_variance(gauge), bars)
        trait = _put(profile, trait, 0.25 * math.log(gauge.dispersion + 0.01), 0.5, bars)
    for asset in range(model.assets):
        lattice = stream.filters[asset]
        trait = _put(profile, trait, lattice.drift / stream.gauges[asset].level, 1.6, lattice.count)
        for stage in range(LAGS):
            trait = _put(profile, trait, lattice.product[stage] / (lattice.energy[stage] + 1e-9), 1.0, lattice.count)
    for index in range(len(model.vocabulary.words)):
        block, lane = stream.words[index // LANES], index % LANES
        trait = _put(profile, trait, block["mean"][lane], 0.4, block.count[lane])


@hot
def _put(profile: Records, trait: int, mean: float, variance_of_a_bar: float, bars: float) -> int:
    """A trait that was never measured matches anything."""
    profile[trait]["mean"] = mean if bars > 0 else 0.0
    profile[trait].variance = variance_of_a_bar / bars if bars > 0 else math.inf
    return trait + 1
