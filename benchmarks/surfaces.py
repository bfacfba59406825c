"""The lift against refitting with lefts, and the sample weights against the book's method written plainly."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl
from lefts import leaf, lift
from scipy.stats import linregress

from benchmarks.harness import Row, best_time
from detectors.models.bootstrap import sequential_bootstrap
from detectors.models.lifted_regression import LiftedRegression
from detectors.models.surface.model import SurfaceModel
from detectors.models.surface.smile import CENTRES
from detectors.models.weights import return_weights, uniqueness
from tests.detectors.models.surface.chains import bump_chain, quotes_of


class Line:
    def fit(self, training_set: pl.DataFrame) -> None:
        self.line = linregress(training_set["z"].to_numpy(), training_set["y"].to_numpy())

    def predict(self, df: pl.DataFrame) -> np.ndarray:
        return self.line.intercept + self.line.slope * df["z"].to_numpy()


def lift_rows() -> Iterator[Row]:
    delta, z, y = (column[1:] for column in bump_chain(0, 1001))
    history = pl.DataFrame({"delta": delta.ravel(), "z": z.ravel(), "y": y.ravel()})

    def near(centre: float) -> pl.Expr:
        return (pl.col("delta") - centre).abs() < 0.05

    peer = lift(leaf(Line, label="line"), values=CENTRES, name="delta", train_filter=near, test_filter=near)
    refit = best_time(lambda: peer.fit(history))
    model = LiftedRegression(CENTRES, 0.05)

    def update() -> None:
        for snapshot in zip(delta, z, y, strict=True):
            model.learn_many(*snapshot)

    update()
    slopes = [fitted.line.slope for fitted in peer.fitted.values()]
    np.testing.assert_allclose(np.sort(model.coefficients()["slope"]), np.sort(slopes), atol=1e-10)
    name = "lefts, refit on 1,000 snapshots"
    yield Row("LiftedRegression, a snapshot of 100 contracts", best_time(update) / 1000, name, refit, 100)

    surface = SurfaceModel()
    batch = np.zeros(1000, np.int64), quotes_of(delta, y), np.arange(1000), np.full(1000, 5000.0)
    seconds = best_time(lambda: surface.advance(surface.blank(1), *batch)) / 1000
    yield Row("A chain's snapshot with smoothing and both tests, in batches of 1,000", seconds, name, refit, 100)


def plain_weights(starts: np.ndarray, ends: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A slice of a pandas series for each label."""
    labels, returns = list(zip(starts, ends, strict=True)), np.log(pd.Series(prices)).diff()
    count = pd.Series(0.0, index=returns.index)
    for start, end in labels:
        count.loc[start:end] += 1
    unique = np.array([(1 / count.loc[start:end]).mean() for start, end in labels])
    attributed = np.abs([(returns.loc[start:end] / count.loc[start:end]).sum() for start, end in labels])
    return unique, attributed / attributed.mean()


def plain_bootstrap(starts: np.ndarray, ends: np.ndarray) -> list[int]:
    """One product with the indicator matrix for each draw."""
    bars = np.arange(ends.max() + 1)
    covers = ((starts[:, None] <= bars) & (bars <= ends[:, None])).astype(float)
    random, sharers, lengths, drawn = np.random.default_rng(0), np.ones(len(bars)), ends - starts + 1, []
    for _ in starts:
        chances = covers @ (1 / sharers) / lengths
        drawn.append(random.choice(len(starts), p=chances / chances.sum()))
        sharers += covers[drawn[-1]]
    return drawn


def random_labels(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A label every other bar on average, of up to 50 bars, and the prices."""
    random = np.random.default_rng(0)
    starts = np.sort(random.integers(0, 2 * count, count))
    return starts, starts + random.integers(0, 50, count), np.exp(random.normal(0, 0.001, 2 * count + 50).cumsum())


def our_weights(starts: np.ndarray, ends: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return uniqueness(starts, ends), return_weights(starts, ends, prices)


def weight_rows() -> Iterator[Row]:
    few, *more = (random_labels(count) for count in (1000, 10_000, 100_000, 1_000_000))
    np.testing.assert_allclose(our_weights(*few), plain_weights(*few), atol=1e-9)
    jobs = (
        ("Uniqueness and return weights", our_weights, "plain pandas", plain_weights, 3),
        ("Sequential bootstrap", sequential_bootstrap, "plain numpy", plain_bootstrap, 2),
    )
    for job, ours, peer, plain, arguments in jobs:
        small, medium, large, huge = (_time(ours, labels[:arguments]) for labels in (few, *more))
        yield Row(f"{job}, 1,000 labels", small, peer, _time(plain, few[:arguments]), 50)
        # Linear growth gives 1 and quadratic 0.1. At a million, the arrays have outgrown the processor's cache.
        yield Row(f"{job}, 100,000 labels", large, "10 times ours on 10,000", 10 * medium, 0.5)
        yield Row(f"{job}, 1,000,000 labels", huge, "10 times ours on 100,000", 10 * large)


def _time(function, arguments: tuple[np.ndarray, ...]) -> float:
    return best_time(lambda: function(*arguments))


def rows() -> Iterator[Row]:
    yield from lift_rows()
    yield from weight_rows()
