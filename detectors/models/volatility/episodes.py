"""The similarity forecaster for volatility: what followed the past episodes that were most like the present."""

import numpy as np

from detectors.arrays import Floats, Integers, Record
from detectors.compiled import hot
from detectors.models.volatility.features import feature_names

KEPT = 512
SHOWN = 3
# An episode's profile: its volatility at every time scale, where the price went, and how late it went there.
_PROFILE = np.array([n for n, name in enumerate(feature_names(2)) if "_" in name or name in ("r", "tr")])
_REACH = 1.5  # the squared distance, in units of the mean one, at which an episode's weight has fallen to a sixteenth
_DOUBT = 2.0  # the weight of the guess that the variance stays as it is

EPISODES = np.dtype(
    [("count", "i8"), ("profiles", "f8", (len(_PROFILE), KEPT)), ("outcomes", "f8", KEPT), ("stamps", "i8", KEPT)]
)


@hot
def remember(episodes: Record, features: Floats, outcome: float, stamp: int) -> None:
    """Keep an episode and the variance that followed it, over its anchor, in place of the oldest."""
    place = episodes.count % KEPT
    for row, feature in enumerate(_PROFILE):
        episodes.profiles[row, place] = features[feature]
    episodes.outcomes[place], episodes.stamps[place] = outcome, stamp
    episodes.count += 1


@hot
def recall(episodes: Record, features: Floats, distances: Floats, nearest: Integers) -> float:
    """The mean of the outcomes, weighted by likeness. `nearest` gets the stamps of as many episodes as there are."""
    count = min(episodes.count, KEPT)
    _measure(episodes.profiles, count, features, distances)
    reach = 1e-12
    for place in range(count):
        reach += distances[place] * (_REACH / count)
    total = weights = _DOUBT
    for place in range(count):
        weight = (reach / (reach + distances[place])) ** 4
        total += weight * episodes.outcomes[place]
        weights += weight
    for rank in range(min(count, SHOWN)):
        best, least = 0, np.inf
        for place in range(count):
            if distances[place] < least:
                best, least = place, distances[place]
        nearest[rank], distances[best] = episodes.stamps[best], np.inf
    return total / weights


@hot
def _measure(profiles: Floats, count: int, features: Floats, distances: Floats) -> None:
    for place in range(count):
        distances[place] = 0.0
    for row, feature in enumerate(_PROFILE):
        value = features[feature]
        for place in range(count):
            distances[place] += (profiles[row, place] - value) ** 2
