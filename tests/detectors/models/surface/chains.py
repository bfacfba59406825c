"""Simulated option chains, written apart from the product's simulator so that the two check each other."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from detectors.models.surface.model import SurfaceModel
from detectors.models.surface.smile import Quotes


def beta(delta, bump=0.5):
    return 0.1 + 0.8 * np.exp(-(((delta - bump) / 0.15) ** 2))


def alpha(delta):
    return 0.5 * (delta - 0.5) ** 2


def bump_chain(seed, snapshots, moved_at=None, shared=0.0, reach=np.inf, tails=None, clustered=False, contracts=100):
    """(snapshots, contracts) of delta, z and y = β(δ) z + α(δ) + noise, z being the last y smoothed over delta.

    `shared` of the noise's variance is a random wave along delta, with correlation exp(-d² / 2 reach²) at distance d.
    """
    random = np.random.default_rng(seed)
    delta = random.uniform(size=(snapshots, contracts))
    frequency, height = random.standard_normal((2, snapshots, 1, 8))
    phase = random.uniform(0, 2 * np.pi, frequency.shape)
    wave = (height * np.cos(frequency * delta[..., None] / reach + phase)).sum(axis=2) / 2
    y = 0.3 * (np.sqrt(shared) * wave + np.sqrt(1 - shared) * random.standard_normal(delta.shape))
    if tails:
        y *= np.sqrt((tails - 2) / random.chisquare(tails, (snapshots, 1)))
    if clustered:
        y *= np.exp(lfilter([0.1], [1, -0.95], random.standard_normal(snapshots)))[:, None]
    z = np.full_like(y, np.nan)
    for now in range(1, snapshots):
        weights = np.exp(-200 * np.subtract.outer(delta[now], delta[now - 1]) ** 2)
        z[now] = weights @ y[now - 1] / weights.sum(axis=1)
        y[now] += beta(delta[now], 0.5 if moved_at is None or now < moved_at else 0.3) * z[now] + alpha(delta[now])
    return delta, z, y


def listed_chain(seed, snapshots, strikes=60, noise=2e-4):
    """Delta and volatility of fixed strikes on a wandering spot, with a skewed smile whose level reverts slowly.

    As on an exchange's feed, the smile moves far less between snapshots than smoothing it over delta distorts it.
    """
    random = np.random.default_rng(seed)
    spot, level, skew = random.standard_normal((3, snapshots, 1))
    moneyness = np.linspace(-0.3, 0.2, strikes) - lfilter([4e-4], [1, -0.9999], spot, axis=0)
    at_the_money = 0.2 + lfilter([3e-4], [1, -0.998], 0.7 * level - 0.7 * spot, axis=0)
    tilt = -0.5 + lfilter([1e-3], [1, -0.995], skew, axis=0)
    iv = at_the_money + tilt * moneyness + 1.5 * moneyness**2 + noise * random.standard_normal(moneyness.shape)
    return ndtr(-moneyness / (0.4 * iv) + 0.2 * iv), iv


def black(forward, strike, years, iv, is_call):
    sign, deviation = np.where(is_call, 1, -1), iv * np.sqrt(years)
    d1 = np.log(forward / strike) / deviation + deviation / 2
    return sign * (forward * ndtr(sign * d1) - strike * ndtr(sign * (d1 - deviation)))


def quotes_of(delta, iv, expiry=0, wings=0.01):
    """Leaves out the far wings, as the service does."""
    kept = (delta >= wings) & (delta <= 1 - wings)
    bounds = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
    return Quotes(bounds, np.broadcast_to(expiry, delta.shape)[kept], delta[kept], iv[kept])


def watch(delta, iv, budget=5000.0, expiry=0, stamps=None, wings=0.01, **settings):
    model, count = SurfaceModel(**settings), len(delta)
    stamps = np.arange(count) if stamps is None else stamps
    quotes = quotes_of(delta, iv, expiry, wings)
    return model.advance(model.blank(1), np.zeros(count, np.int64), quotes, stamps, np.full(count, float(budget)))
