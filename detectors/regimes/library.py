"""The bounded library of a stream's past regimes.

Two regimes are one when no trait's studentised MMD stands out between their profiles, which clusters them as they come.
"""

import math

from detectors.compiled import hot
from detectors.regimes.layout import Model, State
from detectors.regimes.profiles import fill_profile, studentised_gap

UNKNOWN = -1


@hot
def identify(stream: State, model: Model) -> int:
    """The entry of the known regime that the reference matches best, or `UNKNOWN`."""
    profile = model.profile
    fill_profile(stream, model)
    best, least = UNKNOWN, math.inf
    for entry in range(len(stream.known)):
        known, distance, furthest = stream.known[entry], 0.0, 0.0
        for trait in range(len(profile)):
            gap = studentised_gap(profile[trait], stream.profiles[entry, trait])
            distance, furthest = distance + gap, max(furthest, gap)
        # An alert has spoken against the regime just left, so it takes a closer match to call that a false alarm.
        allowed = 2 * math.log(len(profile)) + (2 if known.regime == stream.head[0].regime_left else 7)
        if known.last_seen and furthest < allowed and distance < least:
            best, least = entry, distance
    return best


@hot
def entry_of(stream: State, regime: int) -> int:
    for entry in range(len(stream.known)):
        if stream.known[entry].last_seen and stream.known[entry].regime == regime:
            return entry
    return UNKNOWN


@hot
def remember(stream: State, model: Model) -> None:
    """File the reference under the current regime. A new regime takes the place of the one seen longest ago."""
    head = stream.head[0]
    entry = entry_of(stream, head.regime)
    if entry == UNKNOWN:
        entry = 0
        for other in range(len(stream.known)):
            entry = other if stream.known[other].last_seen < stream.known[entry].last_seen else entry
    fill_profile(stream, model)
    for trait in range(len(model.profile)):
        stream.profiles[entry, trait] = model.profile[trait]
    stream.known[entry].regime, stream.known[entry].last_seen = head.regime, head.bars
