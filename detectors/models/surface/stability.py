"""A test for a change in the patches' slopes or intercepts.

While a line is right, its residuals sum to nothing, both alone and multiplied by the shock (the lagged smile less its
mean). These two score statistics are pooled over bands of delta and summed over recent windows. The test takes the
largest for one band, or for two that move together or apart, in units of its standard deviation. That deviation
comes from the residuals' own covariance across patches and their persistence in time, so noise that strikes share
raises no more alarms than noise that they do not.
"""

import math

import numpy as np

from detectors.arrays import Record, Records
from detectors.compiled import hot
from detectors.models.lines import dot
from detectors.models.surface.smile import CENTRES, PATCHES

SLOPE, INTERCEPT = KINDS = (0, 1)
BAND_CENTRES = CENTRES[1::2]
_BANDS = len(BAND_CENTRES)
PROFILES = np.exp(-0.5 * ((CENTRES - BAND_CENTRES[:, None]) / 0.1) ** 2)

# Each window starts afresh once in its period. They offer a start every 4 snapshots, and further back every 32.
_PERIODS = np.array([32] * 8 + [192] * 6)
_PHASES = np.array([*range(0, 32, 4), *range(2, 192, 32)])
WINDOWS = len(_PERIODS)

_NOISE_MEMORY, _BURST_MEMORY, _HABIT_MEMORY = 300, 8, 1000  # snapshots
_SETTLING = 40  # snapshots before the covariance is good enough to be summed
_CLIP, _SHOCK_CLIP = 3.0, 2.5  # standard deviations
_USUAL_BURST, _USUAL_POWER = 1.3, 2.0  # mean squares, of recent snapshots and of one, up to which nothing is damped
_LEAST_VARIANCE = 0.5  # of two bands' difference, below which it is too poorly known to divide by
_CAUTION = (1.0, 1.25)  # by kind: the slopes get most of the budget, as their changes are the slower to show


_BY_PATCH, _BY_BAND = (len(KINDS), PATCHES), (len(KINDS), _BANDS)
HABITS = np.dtype(  # what the residuals are usually like
    [
        *((name, np.float64) for name in ("snapshots", "burst")),
        *((name, np.float64, PATCHES) for name in ("seen", "variance", "shock", "bias")),
        ("covariance", np.float64, (PATCHES, PATCHES)),
        *((name, np.float64, _BY_BAND) for name in ("last", "echo", "power")),  # echo / power is the autocorrelation
    ]
)
WINDOW = np.dtype(  # sums since `onset`; gradient / curvature is the change in a coefficient that they ask for
    [
        *((name, np.int64) for name in ("onset", "snapshots")),
        *((name, np.float64, _BY_BAND) for name in ("score", "gradient", "curvature", "echo")),
        ("echo_error", np.float64),
        ("covariance", np.float64, (*_BY_BAND, _BANDS)),
    ]
)
STEP = np.dtype(
    [
        ("residual", np.float64, PATCHES),  # NaN where a patch has none
        ("regressor", np.float64, _BY_PATCH),
        ("loading", np.float64, (_BANDS, PATCHES)),  # working space, like the rest
        *((name, np.float64, PATCHES) for name in ("standard", "mixed", "scale", "doubt")),
    ]
)
FINDING = np.dtype([("statistic", np.float64), *((name, np.int64) for name in ("window", "kind", "band", "other"))])


@hot
def observe(habits: Record, windows: Records, step: Record, latest: Record, stamp: int) -> None:
    """Add a snapshot to every window. `latest` is working space of dtype WINDOW."""
    _standardise(habits, step)
    for kind in KINDS:
        _project(habits, step, kind, latest)
    for index, window in enumerate(windows):
        is_due = habits.snapshots % _PERIODS[index] == _PHASES[index] or habits.snapshots < _SETTLING
        if is_due or window.snapshots == 0:
            _begin(window, habits, stamp)
        _add(window, latest)
    _learn_habits(habits, step, latest)


@hot
def _begin(window: Record, habits: Record, stamp: int) -> None:
    """A change makes the statistics persist, so a window goes by their autocorrelation from before it began."""
    window.onset, window.snapshots = stamp, 0
    window.echo_error = 1 / math.sqrt(min(habits.snapshots, _HABIT_MEMORY))
    for kind in KINDS:
        for band in range(_BANDS):
            window.echo[kind, band] = max(habits.echo[kind, band] / (habits.power[kind, band] + 1e-300), 0.0)


@hot
def _add(window: Record, latest: Record) -> None:
    kept = 1.0 if window.snapshots else 0.0
    window.snapshots += 1
    for kind in KINDS:
        for band in range(_BANDS):
            window.score[kind, band] = kept * window.score[kind, band] + latest.score[kind, band]
            window.gradient[kind, band] = kept * window.gradient[kind, band] + latest.gradient[kind, band]
            window.curvature[kind, band] = kept * window.curvature[kind, band] + latest.curvature[kind, band]
            for other in range(band + 1):
                pair = kind, band, other
                window.covariance[pair] = kept * window.covariance[pair] + latest.covariance[pair]


@hot
def _standardise(habits: Record, step: Record) -> None:
    """Divide by each patch's usual noise, and by more in a burst, so that a turbulent spell is no change."""
    power = count = 0.0
    for patch in range(PATCHES):
        residual = step.residual[patch]
        step.standard[patch] = 0.0
        if not math.isnan(residual):
            habits.seen[patch] += 1
            rate, shock = 1 / min(habits.seen[patch], _NOISE_MEMORY), step.regressor[SLOPE, patch]
            habits.variance[patch] += rate * (residual**2 - habits.variance[patch])
            habits.shock[patch] += rate * (shock**2 - habits.shock[patch])
            step.regressor[SLOPE, patch] = _clip(shock, _SHOCK_CLIP * math.sqrt(habits.shock[patch]))
            step.standard[patch] = residual / math.sqrt(habits.variance[patch] + 1e-300)
            power, count = power + step.standard[patch] ** 2, count + 1
    habits.burst += (power / count - habits.burst) / _BURST_MEMORY
    damping = 1 / math.sqrt(max(1.0, habits.burst / _USUAL_BURST, power / count / _USUAL_POWER))
    for patch in range(PATCHES):
        if not math.isnan(step.residual[patch]):
            # Clipping a skewed noise moves its mean.
            step.standard[patch] = _clip(damping * step.standard[patch], _CLIP) - habits.bias[patch]
            habits.bias[patch] += step.standard[patch] / min(habits.seen[patch] + 10, _HABIT_MEMORY)


@hot
def _clip(value: float, most: float) -> float:
    return min(max(value, -most), most)


@hot
def _project(habits: Record, step: Record, kind: int, out: Record) -> None:
    """One snapshot's statistics for each band, and their covariance given the regressors."""
    for band in range(_BANDS):
        score = gradient = curvature = 0.0
        for patch in range(PATCHES):
            step.loading[band, patch] = 0.0
            if not math.isnan(step.residual[patch]):
                weight = PROFILES[band, patch] * step.regressor[kind, patch]
                step.loading[band, patch] = weight / math.sqrt(habits.variance[patch] + 1e-30)
                score += step.loading[band, patch] * step.standard[patch]
                gradient += weight * step.residual[patch]
                curvature += weight * step.regressor[kind, patch]
        out.score[kind, band], out.gradient[kind, band], out.curvature[kind, band] = score, gradient, curvature
        for patch in range(PATCHES):
            step.mixed[patch] = dot(habits.covariance[patch], step.loading[band])
        for other in range(band + 1):
            out.covariance[kind, band, other] = dot(step.mixed, step.loading[other])


@hot
def _learn_habits(habits: Record, step: Record, latest: Record) -> None:
    habits.snapshots += 1
    for patch in range(PATCHES):
        for other in range(PATCHES):
            if not math.isnan(step.residual[patch] + step.residual[other]):
                surprise = step.standard[patch] * step.standard[other] - habits.covariance[patch, other]
                habits.covariance[patch, other] += surprise / min(habits.seen[patch], habits.seen[other], _HABIT_MEMORY)
    rate = 1 / min(habits.snapshots, _HABIT_MEMORY)
    for kind in KINDS:
        for band in range(_BANDS):
            score = latest.score[kind, band]
            habits.echo[kind, band] += rate * (score * habits.last[kind, band] - habits.echo[kind, band])
            habits.power[kind, band] += rate * (score * score - habits.power[kind, band])
            habits.last[kind, band] = score


@hot
def search(windows: Records, step: Record, best: Record) -> None:
    """Find the largest squared statistic."""
    best.statistic = 0.0
    for index, window in enumerate(windows):
        for kind in KINDS:
            for band in range(_BANDS):
                step.scale[band] = 1 / math.sqrt(window.covariance[kind, band, band])
                step.doubt[band] = _doubt(window, kind, band)
                for other in range(band + 1):
                    statistic = _of_pair(window, step, kind, band, other)
                    if best.statistic < statistic < math.inf:  # false for NaN: a band without quotes
                        best.statistic, best.window, best.kind = statistic, index, kind
                        best.band, best.other = band, other


@hot
def _of_pair(window: Record, step: Record, kind: int, band: int, other: int) -> float:
    """A band paired with itself gives its own statistic."""
    one, two = window.score[kind, band] * step.scale[band], window.score[kind, other] * step.scale[other]
    correlation = window.covariance[kind, band, other] * step.scale[band] * step.scale[other]
    variance = max(2 + 2 * (correlation if one * two > 0 else -correlation), _LEAST_VARIANCE)
    return float((abs(one) + abs(two)) ** 2 / (variance * max(step.doubt[band], step.doubt[other])))


@hot
def _doubt(window: Record, kind: int, band: int) -> float:
    """How much a sum's variance exceeds that of independent terms.

    Whatever autocorrelation is clearly there at lag 1 is taken to last for the whole window, since a real chain's can.
    A sum of very few terms has heavier tails than a normal, which counts as variance too.
    """
    echo, length = window.echo[kind, band], window.snapshots
    persistence = 1 + echo + (length - 1) * max(echo - 4 * window.echo_error, 0.0)
    return float(persistence * (1 + 6 / length**2) * _CAUTION[kind])


@hot
def calibrate(statistic: float) -> float:
    """The score s that a steady chain passes once in e^s snapshots. The constants were fitted to simulated chains."""
    return max(0.5 * statistic - 2.2, 0.0)
