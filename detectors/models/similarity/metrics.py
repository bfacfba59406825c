"""Thirteen measures of a forecast's error."""

import numpy as np
from numpy.typing import ArrayLike


def error_metrics(actual: ArrayLike, forecast: ArrayLike, scale: float, benchmark: ArrayLike) -> dict[str, float]:
    """Plain, percentage, scaled and relative errors. Steps whose actual value is NaN are left out.

    `scale` divides the scaled errors and `benchmark` is the forecast that the relative ones compare with.
    A measure that divides by zero is inf or NaN.

    >>> error_metrics([11, 12, 10], [10.5, 11, 11.5], scale=2, benchmark=9)["mase"]
    0.5
    """
    truth = np.asarray(actual, dtype=float)
    known = ~np.isnan(truth)
    guesses = [np.asarray(guess, dtype=float) for guess in (forecast, benchmark)]
    if not known.any() or any(guess.shape not in ((), truth.shape) for guess in guesses):
        raise ValueError("there must be an actual value, and forecast and benchmark must be one number or one for each")
    errors, theirs = ((truth - guess)[known] for guess in guesses)
    me, mae, mse = errors.mean(), np.abs(errors).mean(), (errors**2).mean()
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.abs(errors / theirs)
        ratios = ratios[np.isfinite(ratios) & (ratios > 0)]  # one exact hit would decide a geometric mean alone
        metrics = {
            "me": me,
            "mae": mae,
            "mse": mse,
            "rmsse": np.sqrt(mse / scale),
            "mpe": (errors / truth[known]).mean(),
            "mape": np.abs(errors / truth[known]).mean(),
            "rmae": mae / np.abs(theirs).mean(),
            "rrmse": np.sqrt(mse / (theirs**2).mean()),
            "rame": np.abs(me / theirs.mean()),
            "mase": mae / scale,
            "smse": mse / scale,
            "sce": errors.sum() / scale,
            "gmrae": np.exp(np.log(ratios).sum() / len(ratios)),
        }
    return {name: float(value) for name, value in metrics.items()}
