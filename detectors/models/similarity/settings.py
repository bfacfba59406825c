"""What can be chosen about a similarity forecaster."""

from dataclasses import dataclass
from typing import Literal, get_args

from detectors.arguments import is_whole

Distance = Literal["euclidean", "manhattan", "maximum", "minkowski", "signature"]
Method = Literal["network", "followers"]


@dataclass(frozen=True)
class SimilaritySettings:
    """
    length: the steps in a block, and so in a forecast.
    similarity: a block is like another if it is nearer than this share of all blocks.
    method: "network" averages blocks by how often later ones were like them, as segen does. "followers" draws
        what came after the blocks that are most like the present.
    rescale: stretch the network's sampled weights over [0, 1] instead of clipping them at 0.
    differences: how often to difference the series. None lets tests for trends and for a random walk decide.
    smoothing: the number of values that the smoother looks back on, or 0 for none.
    coverage: the share of outcomes that the band should hold.
    memory: the number of blocks that are kept.
    """

    length: int = 20
    distance: Distance = "euclidean"
    similarity: float = 0.7
    method: Method = "network"
    rescale: bool = False
    differences: int | None = None
    smoothing: int = 0
    coverage: float = 0.8
    memory: int = 256
    seed: int = 0

    def __post_init__(self) -> None:
        for name, holds, wanted in (
            ("length", is_whole(self.length, 1, 10_000), "a whole number from 1 to 10000"),
            ("distance", self.distance in get_args(Distance), f"one of {get_args(Distance)}"),
            ("similarity", 0 <= self.similarity < 1, "at least 0 and under 1"),
            ("method", self.method in get_args(Method), f"one of {get_args(Method)}"),
            ("differences", self.differences is None or is_whole(self.differences, 0, 4), "None or from 0 to 4"),
            ("smoothing", self.smoothing == 0 or is_whole(self.smoothing, 3, 10_000), "0 or from 3 to 10000"),
            ("coverage", 0 < self.coverage < 1, "between 0 and 1"),
            ("memory", is_whole(self.memory, 2, 10_000), "a whole number from 2 to 10000"),
        ):
            if not holds:
                raise ValueError(f"{name} must be {wanted}, not {getattr(self, name)!r}")
