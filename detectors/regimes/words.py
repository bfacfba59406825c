"""The signed blocks of the signature: level 1, and the words of level 2 of the lead-lag path at lags 0 to `LAGS`.

By Chen's identity a window's coordinate for such a word is the sum of one term a bar. Under that word's own kernel, the
MMD between a window and the reference is the gap between their mean terms, and the tests stake on that gap. Terms are
bounded and centred on the reference's mean, so the tests hold whatever the law of the returns.
"""

from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Records
from detectors.compiled import hot
from detectors.regimes.evidence import LANE, TESTS, accrue
from detectors.regimes.settings import MEMORY
from detectors.signatures.lanes import LANES, at_least, at_most, load, store

DRIFT = -1  # the lag that marks a word of level 1
WORD = np.dtype([("follower", np.int32), ("leader", np.int32), ("lag", np.int32)])

MOVE_SCALE, PRODUCT_SCALE = 0.55, 0.62  # a term is cut off at ±1; these suit changes of about half a deviation
STAKES = (0.92, -0.92, 0.45, -0.45)  # the sign is the direction of the change
_STAKE_SHARES = np.array([0.35, 0.35, 0.15, 0.15])
_LAG_SHARES = np.array([0.56, 0.17, 0.11, 0.08, 0.08])  # one for each of LAGS
BLOCK = np.dtype([("count", LANE), ("centre", LANE), ("tests", TESTS, len(STAKES))])  # a word in each lane


class Vocabulary(NamedTuple):
    """The words that are watched, and working rows for one bar's terms."""

    words: Records
    weights: Floats  # (block, stake, lane)
    terms: Floats  # (block * lane,)
    present: Floats  # 1 where the term exists, else 0


def vocabulary(assets: int, share: float) -> Vocabulary:
    """The words of a stream, with `share` of the false-alarm budget. A basket's mean return is channel `assets`."""
    members, basket = range(assets), assets > 1
    pairs = [(first, second) for first in members for second in members if first != second]
    families = [([(first, second, 0) for first, second in pairs if first < second], 0.2)]
    for channels in (members, [assets] * basket):
        families.append(([(channel, channel, DRIFT) for channel in channels], 0.35 / (1 + basket)))
        for lag, lag_share in enumerate(_LAG_SHARES, 1):
            families.append(([(channel, channel, lag) for channel in channels], 0.65 * lag_share / (1 + basket)))
    for lag, lag_share in enumerate(_LAG_SHARES, 1):
        families.append(([(*pair, lag) for pair in pairs], 0.8 * lag_share))

    words = np.array([word for family, _ in families for word in family], WORD)
    shares = np.zeros(-(-len(words) // LANES) * LANES)
    shares[: len(words)] = [weight / len(family) for family, weight in families for _ in family]
    weights = (share / shares.sum() * shares).reshape(-1, 1, LANES) * _STAKE_SHARES[:, None]
    return Vocabulary(words, weights, np.zeros_like(shares), np.zeros_like(shares))


@hot
def read_words(blocks: Records, vocabulary: Vocabulary, moves: Floats) -> float:
    """Test and learn one bar. `moves` (lag, channel) are standardised innovations. Returns the weighted evidence."""
    for index in range(len(vocabulary.words)):
        word = vocabulary.words[index]
        term = _term(moves[0, word.follower], moves[max(word.lag, 0), word.leader], word.lag)
        exists = abs(term) > 1e-3  # not for a missing price, nor for one that stood still or was foreseen
        vocabulary.present[index], vocabulary.terms[index] = exists, term if exists else 0.0

    evidence = 0.0
    for index in range(len(blocks)):
        block, present = blocks[index], load(vocabulary.present, index)
        terms = at_least(at_most(load(vocabulary.terms, index), 1.0), -1.0)
        count, mean = at_most(load(block.count, 0) + present, MEMORY), load(block.centre, 0)
        mean = mean + present * (terms - mean) / (count + 1.0)
        store(block.count, 0, count)
        store(block.centre, 0, mean)
        # Scaled so that the worst term loses the stake and no more.
        rise, fall = present * (terms - mean) / (1.0 + mean), present * (terms - mean) / (1.0 - mean)
        for side in range(len(STAKES)):
            factors = 1.0 + STAKES[side] * (rise if STAKES[side] > 0 else fall)
            evidence += accrue(
                block.tests[side], factors, present, load(vocabulary.weights, index * len(STAKES) + side)
            )
    return evidence


@hot
def _term(follower: float, leader: float, lag: int) -> float:
    if lag == DRIFT:
        return MOVE_SCALE * follower
    if lag == 0:  # the sine of twice the pair's angle, which a change of volatility leaves alone
        return 2 * follower * leader / (follower * follower + leader * leader + 1e-3)
    return PRODUCT_SCALE * follower * leader
