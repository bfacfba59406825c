"""Which regime this is: a first guess at the alert, and the last word once it has been relearned. No id is reused."""

import math

from detectors.arrays import Record
from detectors.compiled import hot
from detectors.regimes.labels import is_halted, label, mean_log_level
from detectors.regimes.layout import Model, State
from detectors.regimes.library import UNKNOWN, entry_of, identify, remember
from detectors.regimes.profiles import level_gap, recall
from detectors.regimes.settings import MEMORY

REVIEW_EVERY = 64  # bars


@hot
def name_at_alert(stream: State, model: Model) -> None:
    head = stream.head[0]
    head.regime_left = head.regime
    entry = identify(stream, model)
    is_return = entry != UNKNOWN and stream.known[entry].regime != head.regime_left
    # A few bars match almost anything, and a storm must not be announced under a calm regime's name.
    is_return = is_return and abs(level_gap(model, stream.profiles[entry])) < math.log(1.5)
    head.regime = stream.known[entry].regime if is_return else _new_name(head)
    head.label = label(stream, model)


@hot
def name_for_good(stream: State, model: Model) -> None:
    head = stream.head[0]
    entry = identify(stream, model)
    if entry != UNKNOWN:
        head.regime = stream.known[entry].regime
        recall(stream, model, stream.profiles[entry])
    elif entry_of(stream, head.regime) != UNKNOWN:  # the first guess, from a few bars, was wrong
        head.regime = _new_name(head)
    review(stream, model)


@hot
def review(stream: State, model: Model) -> None:
    """Bring the regime's label and its entry in the library up to date."""
    head = stream.head[0]
    if not is_halted(stream, model.assets):
        head.reviews += 1
        weight = max(1 / head.reviews, REVIEW_EVERY / (4 * MEMORY))
        head.usual_log_level += weight * (mean_log_level(stream, model.assets) - head.usual_log_level)
    head.label = label(stream, model)
    remember(stream, model)


@hot
def _new_name(head: Record) -> int:
    head.regimes_named += 1
    return int(head.regimes_named)
