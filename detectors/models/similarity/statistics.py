"""What a bundle of sampled paths says about each step."""

import numpy as np
import polars as pl

from detectors.arrays import Floats

_MODE_SHARE = 0.3


def describe(paths: Floats, last: float, coverage: float) -> pl.DataFrame:
    """A row for each step of `paths` (path, step), which continue the value `last`. What is undefined is null."""
    tail = (1 - coverage) / 2
    levels = {"min": 0, "path_low": tail, "q25": 0.25, "median": 0.5, "q75": 0.75, "path_high": 1 - tail, "max": 1}
    before = np.column_stack([np.full(len(paths), last), paths[:, :-1]])
    ordered = np.sort(paths.T)
    quantiles = dict(zip(levels, np.quantile(ordered, list(levels.values()), axis=1), strict=True))
    least, median, most = quantiles["min"], quantiles["median"], quantiles["max"]
    mean = np.where(most > least, paths.mean(axis=0), least)
    squares = (paths - mean) ** 2
    variance = squares.mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {
            "mean": mean,
            **quantiles,
            "mode": np.array([_mode(step) for step in ordered]),
            "sd": np.sqrt(variance * len(paths) / (len(paths) - 1)),
            "skewness": (squares * (paths - mean)).mean(axis=0) / variance**1.5,
            "kurtosis": (squares**2).mean(axis=0) / variance**2,
            "iqr_to_range": (quantiles["q75"] - quantiles["q25"]) / (most - least),
            "median_range_ratio": (most - median) / (median - least),
            "upside_probability": (paths > before).mean(axis=0),
            "divergence": np.array(list(map(_largest_gap, [before[:, 0], *ordered[:-1]], ordered))),
        }
    finite = {name: np.where(np.isfinite(values), values, np.nan) for name, values in columns.items()}
    return pl.DataFrame({"step": np.arange(1, len(mean) + 1), **finite}, nan_to_null=True)


def _mode(ordered: Floats) -> float:
    """The middle of the narrowest run that holds a set share of the values."""
    run = max(int(len(ordered) * _MODE_SHARE), 1)
    return float(ordered[np.argmin(ordered[run:] - ordered[:-run]) + run // 2])


def _largest_gap(first: Floats, second: Floats) -> float:
    """Between the distribution functions of two sorted samples of one size."""
    points = np.concatenate([first, second])
    return float(np.abs(first.searchsorted(points, "right") - second.searchsorted(points, "right")).max() / len(first))
