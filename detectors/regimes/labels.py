"""A regime in a few words, from what its reference has measured."""

import math
from itertools import product

from detectors.compiled import hot
from detectors.regimes.gauge import volatility
from detectors.regimes.layout import Model, State
from detectors.regimes.size_laws import TAILS
from detectors.regimes.whitening import reflection

_PHRASES = (
    ("low volatility", "normal volatility", "high volatility"),
    ("falling", "", "rising"),
    ("mean-reverting", "", "trending"),
    ("weakly correlated", "", "highly correlated"),
    ("", "", "fat tails"),
)
LABELS = [", ".join(filter(None, phrases)) for phrases in product(*_PHRASES)] + ["no movement"]
_HALTED = len(LABELS) - 1


@hot
def is_halted(stream: State, assets: int) -> bool:
    halted = True
    for asset in range(assets):
        halted &= stream.gauges[asset].level == 0 or stream.gauges[asset].stillness.still_share > 0.98
    return halted


@hot
def mean_log_level(stream: State, assets: int) -> float:
    summed, moving = 0.0, 0
    for asset in range(assets):
        if stream.gauges[asset].level > 0:
            summed, moving = summed + math.log(volatility(stream.gauges[asset])), moving + 1
    return summed / max(moving, 1)


@hot
def label(stream: State, model: Model) -> int:
    """The index in `LABELS` of the current regime."""
    head, assets = stream.head[0], model.assets
    if is_halted(stream, assets):
        return _HALTED
    drift = momentum = tails = 0.0
    for asset in range(assets):
        lattice, gauge = stream.filters[asset], stream.gauges[asset]
        drift += lattice.drift / gauge.level / assets if gauge.level > 0 else 0.0
        momentum += reflection(lattice, 0) / assets
        tails += TAILS[gauge.tails.choice] / assets
    bars = head.bars - head.regime_began
    noise = 2.5 / math.sqrt(bars)
    code = _grade(mean_log_level(stream, assets) - head.usual_log_level, math.log(1.45)) if head.reviews else 1
    code = 3 * code + _grade(drift, 1.25 * max(noise, 0.15))
    code = 3 * code + _grade(momentum, max(noise, 0.15))
    code = 3 * code + (_grade(_correlation(stream, model) - 0.4, 0.2) if head.members > 1 else 1)
    return 3 * code + 1 + (tails < 4.5 and bars > 200)


@hot
def _correlation(stream: State, model: Model) -> float:
    """The members' average correlation. Their mean, in mean sizes, has the variance (1 + (n - 1) ρ) / n."""
    members = stream.head[0].members
    return float((members * stream.gauges[model.gauge_of.mean].level ** 2 - 1) / (members - 1))


@hot
def _grade(value: float, notable: float) -> int:
    return 1 + (value > notable) - (value < -notable)
