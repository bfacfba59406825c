"""The arrays that hold streams' state, and the constants and working space shared by streams of one width."""

from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Integers, Records
from detectors.regimes.gauge import GAUGE
from detectors.regimes.settings import HISTORY, LAGS
from detectors.regimes.size_laws import liquidity_laws, return_laws
from detectors.regimes.subpaths import KEPT, SIGMA, WINDOW, path_shape
from detectors.regimes.whitening import FILTER
from detectors.regimes.witness import WITNESS
from detectors.regimes.words import BLOCK, Vocabulary, vocabulary
from detectors.signatures.goursat import Solver, make_solver
from detectors.signatures.lanes import LANES

LIQUIDITY = ("spread", "imbalance", "volume")
KNOWN_REGIMES = 8
GAUGE_TRAITS = 3  # in a profile; the first is the level

# How the false-alarm budget is split among the kinds of block.
SIZE_SHARE, WORD_SHARE, KERNEL_SHARE = 0.6, 0.36, 0.04

HEAD = np.dtype(
    [
        ("bars", np.int64),
        ("blind_for", np.int64),  # bars in a row without a return
        ("phase", np.int64),
        ("phase_began", np.int64),  # this and the next are bar numbers
        ("regime_began", np.int64),
        ("regime", np.int64),
        ("regimes_named", np.int64),
        ("label", np.int64),
        ("reviews", np.int64),
        ("usual_log_level", np.float64),  # over all regimes: what "high volatility" is measured against
        ("anchor", np.float64),  # the log level of the regime that the sub-paths were last compared in
        ("regime_left", np.int64),
        ("members", np.int64),  # how many make up a basket's joint channels
        ("bars_outvoted", np.int64),  # for how long another number has been present
        ("score", np.float64),
        ("score_ema", np.float64),
        ("mmd_ema", np.float64),
    ]
)
KNOWN = np.dtype([("regime", np.int64), ("last_seen", np.int64)])  # an entry never seen is empty
TRAIT = np.dtype([("value", np.float32), ("variance", np.float32), ("bars", np.float32)])


class State(NamedTuple):
    """Many streams, by slot along the first axis; or one stream, without that axis. All zeros is a new stream."""

    head: Records
    history: Floats  # (bar, column): a ring of returns, then of liquidity
    stamps: Integers
    filters: Records
    gauges: Records  # see GaugeOf
    moves: Floats  # (lag, channel)
    words: Records
    window: Records
    witness: Records
    path: Floats
    subpaths: Floats
    known: Records
    profiles: Records  # (known regime, trait)


class GaugeOf(NamedTuple):
    """Which gauge measures what. The assets' own come first, and only a basket has a mean and a dispersion."""

    mean: int
    dispersion: int
    liquidity: int  # the first of LIQUIDITY, if they are watched


class Model(NamedTuple):
    """The last three fields are working space."""

    assets: int
    ema_weight: float
    gauge_of: GaugeOf
    laws: Records
    gauge_laws: Integers  # each gauge's entry in `laws`
    gauge_shares: Floats
    vocabulary: Vocabulary
    kernel_share: float
    solver: Solver
    gram_row: Floats
    levelled: Floats  # each asset's innovation over its mean size
    profile: Records


def make_model(assets: int, liquidity: bool, ema_span: int) -> Model:
    single, pooled, liquid = range(3)
    laws = [return_laws(1), return_laws(max(assets - 1, 1))]
    # A basket's shares add up to more than 1, because its many words leave part of theirs unspent.
    gauges = [(single, 1.0)] if assets == 1 else [(single, 0.36 / assets)] * assets + [(single, 0.62), (pooled, 0.18)]
    gauge_of = GaugeOf(mean=assets, dispersion=assets + 1, liquidity=len(gauges))
    if liquidity:
        laws.append(liquidity_laws())
        gauges += [(liquid, 0.1)] * len(LIQUIDITY)
    shares = np.array([share for _, share in gauges])
    words = vocabulary(assets, WORD_SHARE)
    return Model(
        assets=assets,
        ema_weight=2 / (ema_span + 1),
        gauge_of=gauge_of,
        laws=np.stack(laws),
        gauge_laws=np.array([law for law, _ in gauges]),
        gauge_shares=SIZE_SHARE * shares / (1 + 0.3 * liquidity),
        vocabulary=words,
        kernel_share=KERNEL_SHARE,
        solver=make_solver(path_shape(assets)[0], SIGMA, 0),
        gram_row=np.zeros(KEPT),
        levelled=np.zeros(assets),
        profile=np.zeros(GAUGE_TRAITS * len(gauges) + assets * (1 + LAGS) + len(words.words), TRAIT),
    )


def blank_state(model: Model, slots: int) -> State:
    assets, gauges = model.assets, len(model.gauge_laws)
    return State(
        head=np.zeros((slots, 1), HEAD),
        history=np.zeros((slots, HISTORY, assets + gauges - model.gauge_of.liquidity)),
        stamps=np.zeros((slots, HISTORY), np.int64),
        filters=np.zeros((slots, assets), FILTER),
        gauges=np.zeros((slots, gauges), GAUGE),
        moves=np.zeros((slots, LAGS + 1, assets + (assets > 1))),
        words=np.zeros((slots, len(model.vocabulary.weights)), BLOCK),
        window=np.zeros((slots, 1), WINDOW),
        witness=np.zeros((slots, 1), WITNESS),
        path=np.zeros((slots, *path_shape(assets))),
        subpaths=np.zeros((slots, KEPT // LANES, *path_shape(assets), LANES)),
        known=np.zeros((slots, KNOWN_REGIMES), KNOWN),
        profiles=np.zeros((slots, KNOWN_REGIMES, len(model.profile)), TRAIT),
    )
