"""A chain's snapshot, in order: predict, test, decide, learn, forecast.

A patch has two lines. The published one regresses the contracts' volatility on the last smile. Its residual holds the
error of smoothing, which on a fast feed dwarfs the market's own move and lasts for hours. So the tested one regresses
the smoothed smile on the last smoothed smile, where that error cancels.

Two tests watch a chain: the regime detector on the smile's path, and the stability test on the coefficients. One change
often trips both, at different times, so an alarm with an onset soon after the last alert is absorbed as that same
change. A shock, in which the smile's moves grow much larger, never is.
"""

import math
from typing import NamedTuple

import numpy as np

from detectors.arrays import Integers, Record, Records
from detectors.compiled import compiled, hot
from detectors.models import lines
from detectors.models.surface import stability
from detectors.models.surface.smile import PATCHES
from detectors.models.surface.stability import INTERCEPT, PROFILES, SLOPE
from detectors.regimes.lifecycle import RELEARNING, WARMING, WATCHING
from detectors.regimes.settings import RELEARNING_BARS, WARM_UP

LEAST_SIZE = 4.9  # five snapshots, a little forgotten, before a patch has coefficients
_KEPT_AFTER_SMILE_CHANGE = 0.25
_HALF_BUDGET = math.log(2)  # each test has half, which is this much on the scale of a score
_SAME_CHANGE = 10  # snapshots after an alert
_SAME_CHANGE_IN_PATH = 200  # new coefficients alter the path only a little, so its detector dates them late

QUIET, SMILE_CHANGE, SMILE_SHOCK, COEFFICIENT_CHANGE = range(4)

# A test's alarm is absorbed if its onset is no later than its `_absorbed` stamp. `since` counts from the last alert.
HEAD = np.dtype(
    [(name, np.int64) for name in ("phase", "regime", "since", "last_alarm", "path_absorbed", "coefficient_absorbed")]
    + [(name, np.float64) for name in ("coefficient_score", "score_ema")]
)
# One snapshot. The smile's test fills in the first fields, with NaN for a score that it does not have yet.
VERDICT = np.dtype(
    [(name, np.int64) for name in ("stamp", "alarm", "onset", "phase", "regime", "kind")]
    + [(name, np.float64) for name in ("threshold", "score", "score_ema")]
    + [("frozen", np.bool_), ("band", np.int64, 2), ("before", np.float64, 2), ("after", np.float64, 2)],
    align=True,
)
FIT = np.dtype([*lines.ESTIMATE.descr, ("forecast", np.float64), ("residual", np.float64)])


class Chains(NamedTuple):
    """The state that this module advances, with the slot as leading axis."""

    head: Records
    published: Records
    tested: Records
    habits: Records
    windows: Records


class Work(NamedTuple):
    """Settings, and working space of one record each."""

    decay: float
    ema_weight: float
    step: Records
    latest: Records
    finding: Records


@compiled
def advance(chains: Chains, work: Work, slots: Integers, patches: Records, verdicts: Records, fits: Records) -> None:
    for row, slot in enumerate(slots):
        head, verdict, published, tested = chains.head[slot], verdicts[row], chains.published[slot], chains.tested[slot]
        if not verdict.frozen and _residuals(tested, patches[row], work.step[0]):
            _test(head, chains.habits[slot], chains.windows[slot], work, verdict.stamp)
        kept = _decide(head, tested, chains.windows[slot], work, verdict)
        for index in range(PATCHES):
            _refit(
                published[index], tested[index], patches[row, index], fits[row, index], kept, work.decay, verdict.frozen
            )


@hot
def _residuals(tested: Records, patches: Records, step: Record) -> int:
    """Fill in the test's input, and count the patches that have any."""
    count = 0
    for index in range(PATCHES):
        line, patch = tested[index], patches[index]
        step.residual[index] = math.nan
        if patch.moves and lines.is_ready(line, LEAST_SIZE):
            before, now = patch.start / patch.moves, (patch.start + patch.move) / patch.moves
            deflation = 1 / math.sqrt(1 + lines.leverage(line, before))  # the line's own error is no change
            step.residual[index] = deflation * (now - lines.predict(line, before))
            step.regressor[SLOPE, index] = deflation * (before - line.x)
            step.regressor[INTERCEPT, index] = deflation
            count += 1
    return count


@hot
def _test(head: Record, habits: Record, windows: Records, work: Work, stamp: int) -> None:
    stability.observe(habits, windows, work.step[0], work.latest[0], stamp)
    if habits.snapshots >= WARM_UP - LEAST_SIZE:
        stability.search(windows, work.step[0], work.finding[0])
        head.coefficient_score = stability.calibrate(work.finding[0].statistic)
        head.phase = head.phase or WATCHING


@hot
def _decide(head: Record, tested: Records, windows: Records, work: Work, verdict: Record) -> float:
    """Settle the alarm and the score, and give the share of its past that a line should keep."""
    kept = 1.0 if verdict.alarm == QUIET else _KEPT_AFTER_SMILE_CHANGE
    score = 0.0 if math.isnan(verdict.score) else verdict.score
    if verdict.alarm == SMILE_CHANGE and head.last_alarm == COEFFICIENT_CHANGE and verdict.onset <= head.path_absorbed:
        kept, score, verdict.alarm = 1.0, 0.0, QUIET
    if head.coefficient_score > verdict.threshold + _HALF_BUDGET:
        window = windows[work.finding[0].window]
        if verdict.alarm == QUIET and (head.last_alarm == QUIET or window.onset > head.coefficient_absorbed):
            _describe(tested, window, work.finding[0], verdict)
            score = head.coefficient_score
        kept = 0.0
        _restart(head, windows)
    _report(head, max(score, head.coefficient_score), work.ema_weight, verdict)
    return kept


@hot
def _report(head: Record, score: float, ema_weight: float, verdict: Record) -> None:
    head.since += not verdict.frozen
    if verdict.alarm != QUIET:
        head.regime, head.since, head.last_alarm = head.regime + 1, 0, verdict.alarm
    if head.since <= _SAME_CHANGE:
        head.coefficient_absorbed = verdict.stamp
    if head.since <= _SAME_CHANGE_IN_PATH:
        head.path_absorbed = verdict.stamp
    if head.phase != WARMING or not math.isnan(verdict.score):
        head.phase = RELEARNING if head.regime and head.since < RELEARNING_BARS else WATCHING
        verdict.score = max(score - _HALF_BUDGET, 0.0)
        head.score_ema += ema_weight * (verdict.score - head.score_ema)
        verdict.score_ema = head.score_ema
    verdict.phase, verdict.regime = head.phase, head.regime


@hot
def _restart(head: Record, windows: Records) -> None:
    head.coefficient_score = 0.0
    for window in windows:
        window.snapshots = 0


@hot
def _describe(fitted: Records, window: Record, finding: Record, verdict: Record) -> None:
    verdict.alarm, verdict.onset, verdict.kind = COEFFICIENT_CHANGE, window.onset, finding.kind
    for place, band in enumerate((finding.band, finding.other)):
        before = _band_coefficient(fitted, finding.kind, band)
        verdict.band[place], verdict.before[place] = band, before
        verdict.after[place] = before + window.gradient[finding.kind, band] / window.curvature[finding.kind, band]


@hot
def _band_coefficient(fitted: Records, kind: int, band: int) -> float:
    """The band's mean slope or, for the intercept, the height of its lines at their mean."""
    total = weight = 0.0
    for index, line in enumerate(fitted):
        if lines.is_ready(line, LEAST_SIZE):
            total += PROFILES[band, index] * (line.xy if kind == SLOPE else line.y)
            weight += PROFILES[band, index] * (line.xx if kind == SLOPE else 1.0)
    return total / weight


@hot
def _refit(
    published: Record, tested: Record, patch: Record, fit: Record, kept: float, decay: float, frozen: bool
) -> None:
    """A patch's contracts are concurrent labels on one bar. Each has a uniqueness of 1 / n: together, one mean row."""
    before, now = patch.before / patch.paired, patch.now / patch.paired
    fit.residual = now - _expected(published, before)
    if kept < 1:
        _forget(published, kept)
        _forget(tested, kept)
    if patch.paired and not frozen:
        lines.learn(published, before, now, 1.0, decay)
    if patch.moves and not frozen:
        lines.learn(tested, patch.start / patch.moves, (patch.start + patch.move) / patch.moves, 1.0, decay)
    lines.estimate(published, LEAST_SIZE, fit)
    fit.forecast = _expected(published, patch.centre / patch.centres)


@hot
def _expected(line: Record, before: float) -> float:
    """A spike can tilt a young line to a slope of 3. Shocks to volatility do not grow, so a forecast stops at 1."""
    if not lines.is_ready(line, LEAST_SIZE):
        return math.nan
    return float(line.y + min(max(line.xy / line.xx, -1.0), 1.0) * (before - line.x))


@hot
def _forget(line: Record, kept: float) -> None:
    """Discount a line, but leave enough that it goes on forecasting."""
    lines.discount(line, min(max(kept, (LEAST_SIZE + 0.5) / lines.effective_size(line)), 1.0))
