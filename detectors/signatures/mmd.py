"""Distances between sets of paths under the signature kernel."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Floats
from detectors.signatures.checks import as_paths
from detectors.signatures.kernel import signature_kernel


def signature_mmd(x: ArrayLike, y: ArrayLike, biased: bool = False, **kernel: Any) -> float:
    """The squared maximum mean discrepancy between two sets of paths, each (paths, points, channels).

    The unbiased estimate averages zero when both come from one law, so it can be negative. The `biased` one cannot.
    Other keywords go to `signature_kernel`.
    """
    x, y = _as_set(x, "x", biased), _as_set(y, "y", biased)
    between = signature_kernel(x, y, **kernel).mean()
    return float(_within(x, biased, kernel) + _within(y, biased, kernel) - 2 * between)


def scoring_rule(reference: ArrayLike, paths: ArrayLike, **kernel: Any) -> Floats:
    """How badly the law behind `reference` (paths, points, channels) explains each of `paths` (..., points, channels).

    Of two references, a path resembles the one with the lower score (Issa and Horvath, arXiv 2306.15835).
    Other keywords go to `signature_kernel`.
    """
    reference = _as_set(reference, "reference", biased=False)
    between: Floats = signature_kernel(reference, paths, **kernel).mean(axis=0)
    return _within(reference, False, kernel) - 2 * between


def _within(paths: Floats, biased: bool, kernel: dict[str, Any]) -> float:
    gram = signature_kernel(paths, paths, **kernel)
    return float(gram.mean() if biased else (gram.sum() - np.trace(gram)) / (gram.size - len(gram)))


def _as_set(paths: ArrayLike, name: str, biased: bool) -> Floats:
    paths, least = as_paths(paths, name), 1 if biased else 2
    if paths.ndim != 3 or len(paths) < least:
        raise ValueError(
            f"{name} must have shape (paths, points, channels) and {least} or more paths, not {paths.shape}"
        )
    return paths
