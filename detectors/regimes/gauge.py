"""The block of the lead-lag signature that holds quadratic variation: how large one channel's moves are.

A gauge learns the usual level, how much that level clusters, and how fat the tails are. A move is first divided by the
size that ordinary clustering predicts, so only a level that lasts, or a move beyond the tails, is evidence. The tests
take the likelihood-ratio form, because a z-score of squares is too skewed in short windows.
"""

import math

import numpy as np

from detectors.arrays import Record
from detectors.compiled import hot
from detectors.regimes.contest import CONTEST, choose, enter, reopen
from detectors.regimes.evidence import LANE, TESTS, accrue, forget
from detectors.regimes.settings import MEMORY
from detectors.regimes.size_laws import SHARES, log_likelihoods, log_ratios, mean_sample, tail_chance
from detectors.regimes.stillness import STILLNESS, loosen_stillness, move_factors
from detectors.signatures.lanes import LANES, Lanes, at_least, at_most, exp2, load, log2, splat, store

GAUGE = np.dtype(
    [
        ("count", np.float64),  # moves that the means below stand for
        ("level", np.float64),  # the mean size of a move; 0 until the first
        ("ceiling", np.float64),  # the most that the level could have been, a short while ago
        ("log_level", np.float64),  # the mean of its logarithm
        ("recent", LANE),  # each clustering model's moving average of the size
        ("dispersion", np.float64),  # the variance of a size over its prediction
        ("clustering", CONTEST),
        ("tails", CONTEST),
        ("ratio_count", np.float64),
        ("ratio_means", LANE),
        ("stillness", STILLNESS),
        ("tests", TESTS),
        ("shock", np.float64),  # the evidence of the last bar alone
    ]
)

# A clustering model predicts level + pull × (recent - level). The first is a market without clustering.
_RATES, _PULLS = np.array(
    [(1.0, 0.0), (0.4, 0.2), (0.4, 0.45), (0.4, 0.8), (0.7, 0.85)]
    + [(0.15, pull) for pull in (0.3, 0.5, 0.7, 0.85)]
    + [(0.07, pull) for pull in (0.35, 0.55, 0.75, 0.92)]
    + [(0.03, pull) for pull in (0.5, 0.7, 0.9)]
).T.copy()
# Where ordinary clustering ends and a new level begins, as multiples of the level. The slower it is, the sooner.
_ORDINARY_HIGH = np.select([_PULLS == 0, _RATES > 0.3, _RATES > 0.1], [1.0, 2.5, 1.55], 1.3)
_ORDINARY_LOW = 1 / 1.45
# In bits. Markets mostly cluster and have fat tails, so a new stream is taken to until it shows otherwise. Only strong
# clustering is presumed, because a market without any needs many bars to refute the weak kind.
_PRESUMED_CLUSTERING = 8.0 * (_PULLS >= 0.7) * (_RATES > 0.1)
_PRESUMED_TAILS = np.linspace(8.0, 0.0, LANES)

_QUIET = 40.0  # evidence below which the models are chosen
_SHOCK_SHARE = 0.18  # of the gauge's budget, on top of the tests that accrue
_HALF_TRUST = 2.0  # the count at which a likelihood ratio is taken at its square root
_NEWBORN, _YOUNG = 3.0, 16.0  # counts


@hot
def expected_size(gauge: Record) -> float:
    """Of the next move, given that there is one."""
    model = gauge.clustering.choice
    return float(gauge.level + _PULLS[model] * (gauge.recent[model] - gauge.level))


@hot
def volatility(gauge: Record) -> float:
    """The level, allowing for the bars without a move."""
    return float(gauge.level * math.sqrt(1 - gauge.stillness.still_share))


@hot
def on_a_grid(gauge: Record) -> bool:
    return bool(gauge.stillness.still_share > 0.2)


@hot
def level_variance(gauge: Record) -> float:
    """The variance of the level's logarithm, times the count. Clustering makes bars count for less."""
    return float(max(gauge.dispersion, 0.3) / (1 - min(_PULLS[gauge.clustering.choice], 0.6)) ** 2)


@hot
def measure(gauge: Record, laws: Record, size: float) -> float:
    """Test one bar's `size` against the reference, then learn from it. Returns the evidence."""
    gauge.shock = 0.0
    if np.isnan(size):
        return 0.0
    factors, chance = move_factors(gauge.stillness, size > 0)
    if size > 0 and gauge.level == 0:
        _begin(gauge, size)
    elif size > 0:
        # A new regime's count grows slowly, so that the extreme bars that began it are soon outweighed.
        gauge.count = min(gauge.count + (0.25 if gauge.count < _NEWBORN else 1.0), MEMORY)
        expected, trust = expected_size(gauge), gauge.count / (gauge.count + _HALF_TRUST)
        factors = factors * _test_size(gauge, laws, size, expected, trust)
        _learn_size(gauge, laws, size, expected, trust)
    if size > 0:  # a move after long stillness is a shock too
        gauge.shock = max(gauge.shock, _SHOCK_SHARE / (chance + 1 / gauge.stillness.bars**2))
    opened = 1.0 if size > 0 or chance > 0.01 else 0.0  # or a halted market would creep up to a high score
    evidence = accrue(gauge.tests, factors, splat(opened), load(SHARES, 0)) + gauge.shock
    if evidence < _QUIET and size > 0:
        choose(gauge.clustering, 2.0)
        choose(gauge.tails, 0.0)
    return float(evidence)


@hot
def _begin(gauge: Record, size: float) -> None:
    gauge.count, gauge.level, gauge.log_level, gauge.dispersion = 1.0, size, math.log(size), 1.0
    gauge.ceiling = size
    store(gauge.recent, 0, splat(size))
    store(gauge.clustering.fit, 0, load(_PRESUMED_CLUSTERING, 0))
    store(gauge.tails.fit, 0, load(_PRESUMED_TAILS, 0))


@hot
def _test_size(gauge: Record, laws: Record, size: float, expected: float, trust: float) -> Lanes:
    """Likelihood ratios over their own mean, which is not 1 where the law is wrong, as on a coarse price grid."""
    tail, model = gauge.tails.choice, gauge.clustering.choice
    gauge.ratio_count = min(gauge.ratio_count + 1, MEMORY)
    ratios, means = log_ratios(laws, tail, size / expected), load(gauge.ratio_means, 0)
    means = means + (mean_sample(laws, tail, ratios) - means) / gauge.ratio_count
    store(gauge.ratio_means, 0, means)

    highest = min(gauge.level, gauge.ceiling) * _ORDINARY_HIGH[model]
    ordinary = min(max(expected, gauge.level * _ORDINARY_LOW), highest)
    if ordinary != expected:
        ratios = log_ratios(laws, tail, size / ordinary)
    # One bar has an exact p-value. While a regime is young the other tests have spent nothing, and it gets their share.
    share = _SHOCK_SHARE + _YOUNG / (_YOUNG + gauge.count)
    gauge.shock = share / tail_chance(laws, tail, size / ordinary / (1 + 0.5 / gauge.count))
    # A size pooled over many assets is sharp enough to see the clustering model lag, which is no change of regime.
    trust *= 1 - 0.6 * _PULLS[model] * (1 - 1 / math.sqrt(laws.dimensions[tail]))
    trust *= min(8 * (1 - gauge.stillness.still_share), 1.0)  # where moves are rare, their coming is the news
    # A mean below 1 is made up only in part, because it lags when the law is far off. A price grid needs most of it.
    made_up = 0.99 if on_a_grid(gauge) else 0.6
    return exp2(at_most(trust * (ratios - at_least(log2(means), made_up * log2(means))), 200.0))


@hot
def _learn_size(gauge: Record, laws: Record, size: float, expected: float, trust: float) -> None:
    enter(gauge.tails, trust * log_likelihoods(laws, size / expected))
    relative = min(size / expected, 8 + 200 / gauge.count**2)  # an outlier must not move a settled level
    size, rate, recent = relative * expected, 1 / gauge.count, load(gauge.recent, 0)
    # The gamma quasi-likelihood judges a predicted mean fairly, whatever the law around it.
    predictions = (gauge.level + load(_PULLS, 0) * (recent - gauge.level)) / expected
    losses = log2(predictions) + relative * math.log2(math.e) / predictions
    enter(gauge.clustering, losses * (-trust / max(gauge.dispersion, 0.02)))
    gauge.dispersion += ((relative - 1) ** 2 - gauge.dispersion) * rate
    gauge.level += (size - gauge.level) * rate
    if gauge.count == _NEWBORN:  # after a fall of orders of magnitude, even a trace of the old level would dominate
        gauge.level = min(gauge.level, 5 * math.exp(gauge.log_level))
    # A young level is quick enough to swallow a second shock, so the tests also see a bound on it that rises slowly.
    bound = gauge.level * (1 + 2.2 * math.sqrt(max(gauge.dispersion, 0.6) * rate))
    gauge.ceiling = bound if gauge.count < 2 * _NEWBORN else min(bound, gauge.ceiling * (1 + 1 / 256))
    gauge.log_level += (math.log(size) - gauge.log_level) * rate
    store(gauge.recent, 0, recent + (size - recent) * at_least(load(_RATES, 0), rate))


@hot
def loosen(gauge: Record, hints_at_tails: bool) -> None:
    """Start a new regime, in which the old level counts as one move. Clustering is the instrument's, and stays.

    Any alarm but a lasting rise `hints_at_tails` that are fatter than was thought.
    """
    gauge.count, gauge.ratio_count = 1.0, min(gauge.ratio_count, 150.0)
    store(gauge.recent, 0, splat(gauge.level))
    loosen_stillness(gauge.stillness)
    reopen(gauge.clustering, 1.0, 2.0)
    reopen(gauge.tails, 0.1 if hints_at_tails else 0.3, 3.0 * hints_at_tails)
    forget(gauge.tests)
