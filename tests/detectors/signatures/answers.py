"""Independent answers: other libraries' numbers, credited in reference.json, and the signature by its definition."""

import json
from functools import reduce
from math import factorial
from pathlib import Path

import numpy as np

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def walks(*shape, seed=0):
    """Random walks of about unit size, of shape (..., points, channels)."""
    return np.random.default_rng(seed).standard_normal(shape).cumsum(axis=-2) / np.sqrt(shape[-2] * shape[-1])


def tensor_product(first, second):
    """Of two lists of levels, each from level 0."""
    return [sum(np.kron(first[k], second[level - k]) for k in range(level + 1)) for level in range(len(first))]


def levels(flat, channels, depth):
    return [np.ones(1), *np.split(flat, np.cumsum(channels ** np.arange(1, depth)))]


def plain_signature(path, depth):
    """The product of the steps' tensor exponentials."""
    steps = np.diff(path, axis=0, prepend=path[:1])
    lines = ([reduce(np.kron, [step] * k, np.ones(1)) / factorial(k) for k in range(depth + 1)] for step in steps)
    return np.concatenate(reduce(tensor_product, lines)[1:])
