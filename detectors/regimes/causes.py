"""What changed: the winning block's own statistic, measured on the plain returns before and after the onset.

A signed word names its cause outright. A size or the kernel can move for several reasons (a basket spreads out when one
member turns wild, and also when its members part ways), so there the explanation with the most evidence is taken.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from detectors.arrays import Floats, Record
from detectors.regimes.changes import Change
from detectors.regimes.layout import LIQUIDITY, Model
from detectors.regimes.winner import GAUGE, KERNEL, WORD
from detectors.regimes.words import DRIFT

Members = tuple[int, ...]

_TINY = 1e-150
_MAJOR_CORRELATION, _MAJOR_SERIAL = 0.4, 0.7
_FEWEST_BARS = 12  # to speak of autocorrelation or shape
_PLAIN = 4.5  # nats, or three standard errors: what a named cause needs to displace `shape`


class Finding(NamedTuple):
    measure: str
    members: Members
    before: float
    after: float
    size: float  # 1 or more is a major change
    evidence: float = 0.0  # nats
    lag: int = 0


def describe(row: int, alarm: Record, history: Floats, model: Model) -> Change:
    """`history` (bar, column) ends with the alarm's bar."""
    onset = len(history) - alarm["window"]
    found = _find(alarm, history[onset - alarm["before"] : onset], history[onset:], model)
    return Change(
        row=row,
        onset=int(alarm["onset"]),
        measure=found.measure,
        members=found.members,
        lag=found.lag,
        before=float(found.before),
        after=float(found.after),
        severity="major" if found.size >= 1 else "minor",
        regime=int(alarm["regime"]),
    )


def _find(alarm: Record, before: Floats, after: Floats, model: Model) -> Finding:
    assets, index = model.assets, int(alarm["which"])
    if alarm["block"] == GAUGE and (channel := index - model.gauge_of.liquidity) >= 0:
        return _liquidity(LIQUIDITY[channel], before[:, assets + channel], after[:, assets + channel], assets)
    before, after = before[:, :assets], after[:, :assets]
    if alarm["block"] == WORD:
        follower, leader, lag = model.vocabulary.words[index].item()
        return _word(follower, leader, lag, _filled(before), _filled(after))
    is_kernel = alarm["block"] == KERNEL
    is_moving = (np.abs(before) > 0).any(axis=0) & ~np.isnan(after).all(axis=0)
    moving = tuple(np.flatnonzero(is_moving).tolist()) or tuple(range(assets))
    members = (index,) if index < assets and not is_kernel else moving
    findings = {finding.measure: finding for finding in _explanations(members, moving, before, after)}
    best = max(findings.values(), key=lambda finding: finding.evidence)
    if index == model.gauge_of.dispersion and not is_kernel and best.evidence < _PLAIN:
        return findings.get("correlation", best)  # members parted, each moving as it used to
    is_plain = best.evidence >= _PLAIN * (1 + is_kernel) or len(after) < _FEWEST_BARS
    if is_plain or (not is_kernel and (len(members) > 1 or (alarm["grew"] and best.evidence >= _PLAIN / 2))):
        return best
    pair = (_filled(span[:, members]).mean(axis=1) for span in (before, after))
    return max([best, *_shapes(members, *pair)], key=lambda finding: finding.evidence)


def _word(follower: int, leader: int, lag: int, before: Floats, after: Floats) -> Finding:
    assets = before.shape[1]
    members = tuple(range(assets)) if follower == assets else tuple(dict.fromkeys((leader, follower)))
    spans = [np.column_stack([span, span.mean(axis=1)]) for span in (before, after)]
    if lag == DRIFT:
        return _drift(members, *(span[:, follower] for span in spans))
    old, new = (_correlation(span[lag:, follower], span[: max(len(span) - lag, 0), leader]) for span in spans)
    if lag == 0:
        return Finding("correlation", members[::-1], old, new, abs(new - old) / _MAJOR_CORRELATION)
    measure = "autocorrelation" if follower == leader else "lead-lag"
    return Finding(measure, members, old, new, abs(new - old) / _MAJOR_SERIAL, lag=lag)


def _explanations(members: Members, moving: Members, before: Floats, after: Floats) -> Iterator[Finding]:
    """Each comes with the log-likelihood that it gains on normal returns."""
    bars, count = len(after), len(members)
    old, new = (np.sqrt(_mean(span**2)) for span in (before, after))
    yield _volatility(members, moving, old, new, bars)

    scales = old, new if bars >= _FEWEST_BARS / 2 else old
    pair = [
        _filled(span[:, members]) / (scale[list(members)] + _TINY)
        for span, scale in zip((before, after), scales, strict=True)
    ]
    if count > 1:
        was, now = (_mean_correlation(span) for span in pair)
        along = (1.01 + (count - 1) * now) / (1.01 + (count - 1) * was)
        gain = _variance_gain(along) + (count - 1) * _variance_gain((1.01 - now) / (1.01 - was))
        yield Finding("correlation", members, was, now, abs(now - was) / _MAJOR_CORRELATION, max(bars - 3.0, 0) * gain)
    elif bars >= _FEWEST_BARS:
        was, now = (_correlation(span[1:, 0], span[:-1, 0]) for span in pair)
        gain = _variance_gain((1.01 - 2 * was * now + was**2) / (1.01 - was**2))
        evidence = bars * min(gain, (np.arctanh(0.99 * now) - np.arctanh(0.99 * was)) ** 2 / 2)
        yield Finding("autocorrelation", members, was, now, abs(now - was) / _MAJOR_SERIAL, evidence, lag=1)
    if bars >= _FEWEST_BARS / 2:
        drift = _drift(members, *(_filled(span[:, members]).mean(axis=1) for span in (before, after)))
        if abs(drift.after - drift.before) > _filled(after[:, members]).mean(axis=1).std():
            yield drift._replace(evidence=bars * drift.size**2 / 2)


def _volatility(members: Members, moving: Members, old: Floats, new: Floats, bars: int) -> Finding:
    """Of the member that moved most, with all that cannot be told from it."""
    shifts = np.log(np.clip((new + _TINY) / (old + _TINY), 1e-6, 1e6))
    gains = bars * _variance_gain(np.exp(2 * shifts))
    top = max(members, key=lambda member: gains[member])
    others = [member for member in moving if member != top]
    crowd = shifts[others].mean() * np.sign(shifts[top]) if others else 0.0
    lead = (abs(shifts[top]) - crowd) * math.sqrt(bars)
    # Further than the luckiest of so many would be, or ahead of a crowd that has not clearly moved.
    stands_out = lead > math.sqrt(math.log(len(moving))) + 0.6 or crowd * math.sqrt(bars * len(others)) < 1.2
    moved = sorted(
        [top, *(other for other in others if not stands_out or shifts[other] * shifts[top] > 0.7 * shifts[top] ** 2)]
    )
    evidence = max(gains[top] - math.log(len(members)), gains[moved].sum() / math.sqrt(len(moved)))
    was, now = old[moved].mean(), new[moved].mean()
    return Finding("volatility", tuple(moved), was, now, _doublings(was, now), evidence)


def _drift(members: Members, before: Floats, after: Floats) -> Finding:
    was, now = before.mean(), after.mean()
    return Finding("drift", members, was, now, min(abs(now - was) / (before.std() + _TINY), 1e6))


def _shapes(members: Members, before: Floats, after: Floats) -> Iterator[Finding]:
    old, new = ((span - span.mean()) / (span.std() + _TINY) for span in (before, after))
    bars = 1 / (1 / len(old) + 1 / len(new))
    was, now = (np.mean(span != 0) for span in (before, after))
    yield Finding("activity", members, was, now, 0, 2 * bars * (np.arcsin(now**0.5) - np.arcsin(was**0.5)) ** 2)
    was, now = (np.median(np.abs(span)) for span in (before, after))
    yield Finding("typical", members, was, now, 0, bars * ((now - was) / (now + was + _TINY)) ** 2 * bool(was and now))
    # Judged by statistics that one outlier cannot carry, and reported as the familiar moments.
    gap = (np.abs(new).mean() - np.abs(old).mean()) / 0.25
    yield Finding("kurtosis", members, (old**4).mean(), (new**4).mean(), 0, bars * gap**2 / 2)
    gap = (np.tanh(new).mean() - np.tanh(old).mean()) / 0.12
    yield Finding("skew", members, (old**3).mean(), (new**3).mean(), 0, bars * gap**2 / 2)
    for measure, earlier in (("leverage", np.positive), ("clustering", np.abs)):
        was, now = (_correlation(np.abs(span[1:]), earlier(span[:-1])) for span in (old, new))
        yield Finding(measure, members, was, now, 0, bars * (now - was) ** 2 / 2)


def _liquidity(measure: str, before: Floats, after: Floats, assets: int) -> Finding:
    old, new = float(_mean(before)), float(_mean(after))
    if measure == "imbalance":  # kept as 1 + imbalance, to be a size
        return Finding(measure, tuple(range(assets)), old - 1, new - 1, abs(new - old) / 0.5)
    return Finding(measure, tuple(range(assets)), old, new, _doublings(old, new))


def _variance_gain(ratio: Any) -> Any:
    """The Kullback-Leibler divergence between normal laws whose variances have this ratio."""
    return (ratio - 1 - np.log(ratio)) / 2


def _doublings(before: float, after: float) -> float:
    """Doubling or halving is a major change."""
    return abs(math.log2(after + _TINY) - math.log2(before + _TINY))


def _correlation(first: Floats, second: Floats) -> float:
    if len(first) < 2:
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (math.sqrt(first @ first) * math.sqrt(second @ second) + _TINY))


def _mean_correlation(standardised: Floats) -> float:
    ratio = (standardised.sum(axis=1) ** 2).mean() / ((standardised**2).sum(axis=1).mean() + _TINY)
    return float((ratio - 1) / (standardised.shape[1] - 1))


def _mean(values: Floats) -> Floats:
    """Over the bars that are not NaN; 0 if there are none."""
    return np.asarray(_filled(values).sum(axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))


def _filled(values: Floats) -> Floats:
    return np.where(np.isnan(values), 0.0, values)
