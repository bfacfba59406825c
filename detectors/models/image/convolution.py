"""A small convolutional network that learns from one image at a time."""

import math
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats
from detectors.compiled import compiled, hot

_FILTERS = 4
_SIDE = 3
_RATE = 0.0003
_MOMENTUM, _MEMORY = 0.9, 0.999  # Adam's usual decay rates


class Layers(NamedTuple):
    """Views of one flat array, which holds either the parameters or their gradient."""

    kernels: Floats  # (filter, 3, 3)
    offsets: Floats  # (filter,)
    readout: Floats  # (filter, height, width)
    intercept: Floats  # (1,)


class ConvolutionalRegressor:
    """3 by 3 filters over the padded image, tanh, then a linear readout. Adam descends the squared error."""

    def __init__(self, shape: tuple[int, int]) -> None:
        shapes = [(_FILTERS, _SIDE, _SIDE), (_FILTERS,), (_FILTERS, *shape), (1,)]
        ends = np.cumsum([math.prod(layer) for layer in shapes])
        self.parameters, self._gradient, self._mean, self._square = np.zeros((4, ends[-1]))
        self._layers, self._slopes = (
            Layers(*map(np.reshape, np.split(flat, ends[:-1]), shapes)) for flat in (self.parameters, self._gradient)
        )
        self._layers.kernels[:] = np.random.default_rng(0).normal(0, 1 / _SIDE, shapes[0])
        self._shape, self._steps = tuple(shape), 0

    def predict_one(self, image: Floats) -> float:
        """`image` holds values in [0, 1]."""
        return _forward(self._layers, self._padded(image), self._slopes)

    def gradient(self, image: Floats, target: float) -> Floats:
        """Of half the squared error, with respect to `parameters`."""
        return np.asarray((self.predict_one(image) - target) * self._gradient)

    def learn_one(self, image: Floats, target: float, weight: float = 1.0) -> None:
        gradient = weight * self.gradient(image, target)
        self._steps += 1
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += (1 - _MEMORY) * (gradient**2 - self._square)
        size = np.sqrt(self._square / (1 - _MEMORY**self._steps)) + 1e-8
        self.parameters -= _RATE * self._mean / (1 - _MOMENTUM**self._steps) / size

    def _padded(self, image: Floats) -> Floats:
        if image.shape != self._shape:
            raise ValueError(f"expected an image of shape {self._shape}, not {image.shape}")
        padded = np.zeros((image.shape[0] + _SIDE - 1, image.shape[1] + _SIDE - 1))
        padded[1:-1, 1:-1] = 2 * image - 1
        return padded


@compiled
def _forward(layers: Layers, padded: Floats, slopes: Layers) -> float:
    """The output. With one output its derivatives cost little more, so the same pass leaves them in `slopes`."""
    output = layers.intercept[0]
    slopes.intercept[0] = 1.0
    slopes.kernels.fill(0.0)
    slopes.offsets.fill(0.0)
    for kernel, row, column in np.ndindex(layers.readout.shape):
        activation = math.tanh(layers.offsets[kernel] + _correlate(layers.kernels[kernel], padded, row, column))
        output += layers.readout[kernel, row, column] * activation
        slopes.readout[kernel, row, column] = activation
        inner = layers.readout[kernel, row, column] * (1 - activation * activation)
        slopes.offsets[kernel] += inner
        for down, across in np.ndindex(_SIDE, _SIDE):
            slopes.kernels[kernel, down, across] += inner * padded[row + down, column + across]
    return float(output)


@hot
def _correlate(kernel: Floats, padded: Floats, row: int, column: int) -> float:
    total = 0.0
    for down in range(_SIDE):
        for across in range(_SIDE):
            total += kernel[down, across] * padded[row + down, column + across]
    return total
