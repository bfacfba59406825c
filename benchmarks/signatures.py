"""The signature kernel, batched signatures and rolling signatures against pysiglib, all in float64.

The peer gets contiguous arrays of its own, its windows already cut, and the quickest of its settings.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from statistics import geometric_mean

import numpy as np
import pysiglib
import torch

from benchmarks.harness import Row, best_time
from detectors.signatures.kernel import signature_kernel
from detectors.signatures.rolling import rolling_signature
from detectors.signatures.transforms import sub_paths
from detectors.signatures.truncated import signature

SECONDS = 0.05  # for each timing: there are hundreds
PAIRS = (1, 512), (64, 64)
PATH_SHAPES = (8, 2), (8, 8), (24, 4), (64, 2), (64, 8)  # points, channels
BATCHES = (  # paths, points, channels, depth
    (1, 8, 2, 3),
    (1, 64, 6, 4),
    (1, 100_000, 2, 3),
    (512, 8, 2, 3),
    (10_000, 20, 3, 2),
    (512, 64, 3, 4),
    (128, 256, 4, 4),
    (32, 256, 2, 8),
    (64, 128, 4, 6),
    (32, 128, 16, 3),
)
WINDOWS = (  # points, window, channels, depth
    (10_000, 16, 2, 3),
    (10_000, 64, 3, 3),
    (10_000, 64, 4, 4),
    (10_000, 256, 3, 4),
    (50_000, 100, 2, 4),
)


def rows() -> Iterator[Row]:
    for threads in 1, 2:
        torch.set_num_threads(threads)
        each = "one thread each" if threads == 1 else "two threads each"
        yield from _with_mean(f"Signature kernel, {each}", list(_kernels(threads)), mark=10)
        yield from _with_mean(f"Batched signatures, {each}", list(_batches(threads)), mark=2)
        yield from _with_mean(f"Rolling signatures, {each}", list(_windows(threads)), mark=10)


def _kernels(threads: int) -> Iterator[Row]:
    statics = {"linear": None, "rbf": pysiglib.RBFKernel(0.5)}
    for static, (few, many), shape in product(statics, PAIRS, PATH_SHAPES):
        x, y = _walks(few, *shape), _walks(many, *shape)
        peer = partial(pysiglib.sig_kernel_gram, x, y, dyadic_order=0, static_kernel=statics[static])
        peers = [partial(peer, n_jobs=jobs, max_batch=batch) for jobs in {1, threads} for batch in (-1, 32, 8)]
        job = f"{static}, {few}×{many} pairs, {shape[0]} points, {shape[1]} channels"
        yield _race(job, partial(signature_kernel, x, y, static, threads=threads), peers, mark=3)


def _batches(threads: int) -> Iterator[Row]:
    for count, points, channels, depth in BATCHES:
        paths = _walks(count, points, channels)
        job = f"{count:,} × {points:,} points, {channels} channels, depth {depth}"
        yield _race(job, partial(signature, paths, depth, threads), _peer_signatures(paths, depth, threads))


def _windows(threads: int) -> Iterator[Row]:
    for points, window, channels, depth in WINDOWS:
        path = _walks(points, channels)
        peers = _peer_signatures(sub_paths(path, window, stride=1), depth, threads)
        job = f"{points:,} points, window {window}, {channels} channels, depth {depth}"
        yield _race(job, partial(rolling_signature, path, window, depth, threads), peers)


def _peer_signatures(paths: np.ndarray, depth: int, threads: int) -> list[Callable[[], np.ndarray]]:
    return [partial(pysiglib.sig, paths, depth, n_jobs=jobs) for jobs in {1, threads}]


def _race(
    job: str, ours: Callable[[], np.ndarray], peers: list[Callable[[], np.ndarray]], mark: float | None = None
) -> Row:
    np.testing.assert_allclose(ours(), peers[0](), rtol=1e-9, atol=1e-9)
    return Row(job, best_time(ours, SECONDS), "pysiglib", min(best_time(peer, SECONDS) for peer in peers), mark)


def _with_mean(title: str, shapes: list[Row], mark: float) -> Iterator[Row]:
    ours, theirs = geometric_mean(row.cost for row in shapes), geometric_mean(row.peer_cost for row in shapes)
    yield Row(f"{title}: geometric mean", ours, "pysiglib", theirs, mark)
    yield from (row._replace(job=f"{title}: {row.job}") for row in shapes)


def _walks(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape).cumsum(axis=-2) / np.sqrt(shape[-2] * shape[-1])
