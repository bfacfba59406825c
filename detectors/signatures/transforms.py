"""Path transforms, which choose what a signature sees. Each takes and returns (..., points, channels)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from detectors.arguments import as_whole
from detectors.arrays import Floats
from detectors.signatures.checks import as_paths


def sub_paths(path: ArrayLike, points: int, stride: int | None = None) -> Floats:
    """Cut a path into (..., sub-paths, points, channels), one every `stride` points. By default their ends meet."""
    path = as_paths(path, "path")
    points = as_whole(points, "points", 2, path.shape[-2])
    stride = points - 1 if stride is None else as_whole(stride, "stride", 1)
    windows = np.lib.stride_tricks.sliding_window_view(path, points, axis=-2)
    return windows[..., ::stride, :, :].swapaxes(-1, -2).copy()


def add_time(paths: ArrayLike, end: float = 1.0) -> Floats:
    """Add a last channel that runs evenly from 0 to `end`, so that the signature sees speed."""
    paths = as_paths(paths)
    time = np.linspace(0, end, paths.shape[-2])[:, None]
    return np.concatenate([paths, np.broadcast_to(time, (*paths.shape[:-1], 1))], axis=-1)


def add_base_point(paths: ArrayLike) -> Floats:
    """Start from the origin, so that the signature sees the level as well as the moves."""
    return np.insert(as_paths(paths), 0, 0.0, axis=-2)


def scale(paths: ArrayLike, factors: ArrayLike) -> Floats:
    """Multiply by one factor, or by one for each channel. Level n of the signature grows as its nth power."""
    return as_paths(paths) * np.asarray(factors, dtype=np.float64)


def divide_by_start(paths: ArrayLike) -> Floats:
    """Divide each channel by its first value, so that prices of any size compare."""
    paths = as_paths(paths)
    if not paths[..., 0, :].all():
        raise ValueError("a channel starts at 0, so it cannot be divided by its first value")
    return paths / paths[..., :1, :]


def cumulative_sum(paths: ArrayLike) -> Floats:
    """Running totals, which turn returns or volumes into a path."""
    return as_paths(paths).cumsum(axis=-2)


def absolute_increments(paths: ArrayLike) -> Floats:
    """Make every move upward: each channel becomes its first value plus its running total variation."""
    paths = as_paths(paths)
    return np.concatenate([paths[..., :1, :], np.abs(np.diff(paths, axis=-2))], axis=-2).cumsum(axis=-2)


def lead_lag(paths: ArrayLike, channels: Sequence[int] | None = None) -> Floats:
    """Add copies of all or of chosen `channels` that move half a step late: n points become 2n - 1.

    The area between a channel and its copy is half the sum of its squared moves.

    >>> lead_lag([[1], [4], [2]]).T
    array([[1., 4., 4., 2., 2.],
           [1., 1., 4., 4., 2.]])
    """
    doubled = np.repeat(as_paths(paths), 2, axis=-2)
    lagged = doubled if channels is None else doubled[..., list(channels)]
    return np.concatenate([doubled[..., 1:, :], lagged[..., :-1, :]], axis=-1)
