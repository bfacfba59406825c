"""Tell the open from midday and the close by the signature of the order book, with no clock.

The market is simulated. Every channel is scaled within its half hour, so a day's level of spread or volume gives
nothing away: what is left is the order in which things happen, and that is what a signature records.
"""

import numpy as np

from detectors import signature
from detectors.signatures.transforms import add_time, cumulative_sum, lead_lag

PERIODS = {"open": 0, "midday": 180, "close": 360}  # minutes into a day of 390
MINUTES = 30


def simulate(days, rng):
    """(days, minutes, 4): mid price, spread, order imbalance and volume."""
    minute, shape = np.arange(390), (days, 390)
    early, late = np.exp(-minute / 20), np.exp((minute - 390) / 15)
    imbalance = np.tanh(rng.normal(0, 0.5, shape) + late * rng.normal(0, 1, (days, 1)))
    mid = np.cumsum((1 + 2 * early) * rng.normal(0.3 * imbalance, 1), axis=1)
    spread = (1 + 1.5 * early) * rng.lognormal(0, 0.3, shape) * rng.lognormal(0, 0.5, (days, 1))
    volume = (1 + 2 * early + 3 * late) * rng.lognormal(0, 0.6, shape) * rng.lognormal(0, 0.5, (days, 1))
    return np.stack([mid, spread, imbalance, volume], axis=-1)


def features(books):
    """Signatures of mid, spread, imbalance, cumulative volume and time, with the lagged mid."""
    paths = np.concatenate([books[..., :3], cumulative_sum(books[..., 3:])], axis=-1)
    return signature(lead_lag(add_time(paths / paths.std(axis=1, keepdims=True)), channels=[0]), depth=3)


def labelled(days):
    books = np.concatenate([days[:, start : start + MINUTES] for start in PERIODS.values()])
    return features(books), np.repeat(np.arange(len(PERIODS)), len(days))


def accuracy(seed=0):
    """Fit a ridge classifier on 400 days, and score it on the next 200."""
    days = simulate(600, np.random.default_rng(seed))
    (train, answers), (test, truth) = labelled(days[:400]), labelled(days[400:])
    train, test = ((each - train.mean(axis=0)) / (train.std(axis=0) + 1e-9) for each in (train, test))
    weights = np.linalg.solve(train.T @ train + 10 * np.eye(train.shape[1]), train.T @ np.eye(len(PERIODS))[answers])
    return np.mean((test @ weights).argmax(axis=1) == truth)


if __name__ == "__main__":
    print(f"{accuracy():.0%} of later half hours are placed rightly; guessing gets 33%.")
