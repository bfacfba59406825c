"""How far one block of a series is from others."""

import numpy as np

from detectors.arrays import Floats
from detectors.models.similarity.settings import Distance
from detectors.signatures.kernel import signature_kernel

_NORMS = {"euclidean": 2, "manhattan": 1, "maximum": np.inf, "minkowski": 3}


def distances_to_last(blocks: Floats, distance: Distance) -> Floats:
    """The distance of each of `blocks` (block, step) from the last one, whose own zero ends the result."""
    if distance == "signature":
        return _signature_distances(blocks)
    return np.asarray(np.linalg.norm(blocks - blocks[-1], _NORMS[distance], axis=1))


def _signature_distances(blocks: Floats) -> Floats:
    """The distance between the signatures of the paths (time, running sum), each scaled to unit length."""
    count, length = blocks.shape
    paths = np.zeros((count, length + 1, 2))
    paths[:, :, 0] = np.linspace(0, 1, length + 1)
    # A typical path then moves by about 1, whatever the unit, and the bounded RBF kernel tames the others.
    paths[:, 1:, 1] = (blocks - blocks.mean()).cumsum(axis=1) / (blocks.std() * np.sqrt(length) or 1.0)
    cosines = signature_kernel(paths[-1], paths, static="rbf", sigma=2.0, normalise=True, threads=1)
    return np.asarray(np.sqrt(2 * np.maximum(cosines[-1] - cosines, 0)))  # the last is 1 but for rounding
