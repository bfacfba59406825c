"""The block of the lead-lag signature that holds quadratic variation: how large one channel's moves are.

A gauge learns the usual level, how much that level clusters, and how fat the tails are. A move is first divided by the
size that ordinary clustering predicts, so only a level that lasts, or a move beyond the tails, is evidence. The tests
take the likelihood-ratio form, because a z-score of squares is too skewed in short windows.
"""

import math

import numpy as np

from detectors.compiled import Floats, Record, hot
from detectors.regimes.evidence import LANE, TESTS, accrue, forget
from detectors.regimes.settings import MEMORY
from detectors.regimes.size_laws import FACTOR_CAP
from detectors.signatures.lanes import LANES, Lanes, at_least, at_most, exp2, load, log2, splat, store

# Competing models, one in each lane, and their log-likelihoods. A change of regime would pass for fat tails or for
# clustering, so the choice among them is made only on quiet bars.
_CONTEST = np.dtype([("fit", LANE), ("quiet_fit", LANE), ("choice", np.int64)])
GAUGE = np.dtype(
    [
        ("count", np.float64),
        ("level", np.float64),  # the mean size; 0 until the channel first moves
        ("recent", LANE),  # each clustering model's moving average of the size
        ("dispersion", np.float64),  # the variance of a size over its prediction
        ("clustering", _CONTEST),
        ("tails", _CONTEST),
        ("factor_means", LANE),
        ("tests", TESTS),
    ]
)

# A model predicts level + pull × (recent - level). The first is a market without clustering.
_RATES, _PULLS = np.array(
    [(1.0, 0.0), (0.4, 0.2), (0.4, 0.45)]
    + [(0.15, pull) for pull in (0.3, 0.5, 0.7, 0.85)]
    + [(0.07, pull) for pull in (0.35, 0.55, 0.75, 0.88, 0.96)]
    + [(0.03, pull) for pull in (0.5, 0.7, 0.85, 0.96)]
).T.copy()

_OUTLIER = 8.0  # a size teaches no more than this multiple of its prediction
_DORMANT = 1e-3  # of the level: a channel that has lain still this long stops learning, or its level would reach 0
_HALF_TRUST = 8.0  # bars of a regime after which a factor counts half
_QUIET = 150.0  # evidence
_CLUSTERING_DOUBT = 2.0  # bits by which clustering must beat its absence
_TAIL_CAUTION = 2.0  # bits: the fattest tails that fit within this of the best are assumed
_RECOVERABLE = 40.0  # bits: no model falls further behind
_CARRIED = 3.0  # bits


@hot
def expected_size(gauge: Record) -> float:
    model = gauge.clustering.choice
    return float(gauge.level + _PULLS[model] * (gauge.recent[model] - gauge.level))


@hot
def measure(gauge: Record, laws: Record, weights: Floats, size: float) -> float:
    """Test one bar's `size` against the reference, then learn from it. Returns the gauge's weighted evidence."""
    if np.isnan(size) or (size == 0 and gauge.recent[LANES - 1] <= _DORMANT * gauge.level):
        return 0.0
    if gauge.level == 0:
        _begin(gauge, size)
        return 0.0
    expected = expected_size(gauge)
    relative = min(size / expected, 1e6)
    gauge.count = min(gauge.count + 1, MEMORY)
    trust = gauge.count / (gauge.count + _HALF_TRUST)

    factors = exp2(at_most(trust * _log_factors(gauge, laws, relative), 200.0))
    evidence = accrue(gauge.tests, factors, splat(1.0), load(weights, 0))

    _enter(gauge.tails, trust * _log_densities(laws.steady, relative))
    _learn_level(gauge, min(relative, _OUTLIER / trust**3), expected, trust)
    if evidence < _QUIET:
        _choose_models(gauge)
    return evidence


@hot
def _begin(gauge: Record, size: float) -> None:
    gauge.count, gauge.level, gauge.dispersion = 1.0, size, 1.0
    store(gauge.recent, 0, splat(size))
    store(gauge.factor_means, 0, splat(1.0))


@hot
def _log_densities(densities: Record, relative: float) -> Lanes:
    falloff = log2(1.0 + load(densities.stretch, 0) * (relative * relative))
    return load(densities.constant, 0) - load(densities.power, 0) * falloff


@hot
def _log_factors(gauge: Record, laws: Record, relative: float) -> Lanes:
    """Likelihood ratios over their own mean, which is not 1 where the law is wrong, as on a coarse price grid."""
    tail, steady = gauge.tails.choice, laws.steady
    usual = steady.constant[tail] - steady.power[tail] * math.log2(1 + steady.stretch[tail] * relative * relative)
    ratios = _log_densities(laws.changed[tail], relative) - usual
    sample = exp2(at_most(ratios, math.log2(FACTOR_CAP))) + load(laws.beyond_cap, tail)
    means = load(gauge.factor_means, 0)
    means = means + (sample - means) / gauge.count
    store(gauge.factor_means, 0, means)
    return ratios - log2(means)


@hot
def _learn_level(gauge: Record, relative: float, expected: float, trust: float) -> None:
    size, rate, recent = relative * expected, 1 / gauge.count, load(gauge.recent, 0)
    # The gamma quasi-likelihood judges a predicted mean fairly, whatever the law around it.
    predictions = (gauge.level + load(_PULLS, 0) * (recent - gauge.level)) / expected
    losses = log2(predictions) + relative * math.log2(math.e) / predictions
    _enter(gauge.clustering, losses * (-trust / max(gauge.dispersion, 0.02)))
    gauge.dispersion += ((relative - 1) ** 2 - gauge.dispersion) * rate
    gauge.level += (size - gauge.level) * rate
    store(gauge.recent, 0, recent + (size - recent) * at_least(load(_RATES, 0), rate))


@hot
def _enter(contest: Record, log_likelihoods: Lanes) -> None:
    store(contest.fit, 0, load(contest.fit, 0) * (1 - 1 / MEMORY) + log_likelihoods)


@hot
def _choose_models(gauge: Record) -> None:
    clustering, tails = gauge.clustering, gauge.tails
    best = _rank(clustering, _RECOVERABLE)
    clustering.choice = best if clustering.fit[0] < -_CLUSTERING_DOUBT else 0
    tails.choice = _rank(tails, _RECOVERABLE)
    while tails.choice > 0 and tails.fit[tails.choice - 1] > -_TAIL_CAUTION:
        tails.choice -= 1


@hot
def _rank(contest: Record, furthest_behind: float) -> int:
    """Measure the fits from the best one, keep them, and return its lane."""
    best = 0
    for lane in range(LANES):
        best = lane if contest.fit[lane] > contest.fit[best] else best
    behind = at_least(load(contest.fit, 0) - contest.fit[best], -furthest_behind)
    store(contest.fit, 0, behind)
    store(contest.quiet_fit, 0, behind)
    return best


@hot
def loosen(gauge: Record) -> None:
    """Start a new regime: the old level counts as one bar, and the change is only a hint about clustering."""
    gauge.count = 1.0
    clustering, tails = gauge.clustering, gauge.tails
    quiet = load(clustering.quiet_fit, 0)
    gains = (
        load(clustering.fit, 0) - quiet - (clustering.fit[clustering.choice] - clustering.quiet_fit[clustering.choice])
    )
    store(clustering.fit, 0, quiet + at_most(gains, _CARRIED))
    store(tails.fit, 0, at_least(load(tails.quiet_fit, 0) * 0.1, -2 * _CARRIED))
    store(gauge.recent, 0, splat(gauge.level))
    forget(gauge.tests)


@hot
def level_variance(gauge: Record) -> float:
    """The variance of the level's logarithm, times the count. Clustering makes bars count for less."""
    return float(max(gauge.dispersion, 0.3) / (1 - min(_PULLS[gauge.clustering.choice], 0.6)) ** 2)
