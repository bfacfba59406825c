"""The settings of the self-comparison, apart from its compiled code so that a config can hold them."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from detectors.arguments import is_whole

Transform = Literal["absolute_increments", "add_base_point", "add_time", "cumulative_sum", "lead_lag"]


@dataclass(frozen=True)
class SelfComparison:
    """The defaults are those of the seven-series figure in Issa and Horvath, arXiv 2306.15835."""

    h: tuple[int, int] = (8, 8)  # points in a sub-path, sub-paths in an ensemble
    lags: tuple[int, ...] = (4, 8, 12)  # in sub-paths
    scale: float = 1.0  # multiplies each sub-path's prices, once they are divided by their first value
    transforms: tuple[Transform, ...] = ("absolute_increments", "add_time")  # applied after that, in this order
    sigma: float = 1.0  # of the static kernel exp(-|a - b|² / sigma)
    dyadic_order: int = 2
    biased: bool = False
    shared_ends: bool = False  # the paper's sub-paths share no point, and so miss the return between them

    def __post_init__(self) -> None:
        for name in "h", "lags", "transforms":
            object.__setattr__(self, name, tuple(getattr(self, name)))
        known, once = get_args(Transform), set(self.transforms)
        rules = {
            "h": (len(self.h) == 2 and _whole(self.h, 2, 256), "two whole numbers from 2 to 256"),
            "lags": (self.lags and _whole(self.lags, 1, 256), "one or more whole numbers from 1 to 256"),
            "scale": (0 < self.scale <= 1e9, "positive and at most 1e9"),
            "transforms": (once <= set(known) and len(once) == len(self.transforms), f"distinct names from {known}"),
            "sigma": (0 < self.sigma < math.inf, "positive and finite"),
            "dyadic_order": (is_whole(self.dyadic_order, 0, 6), "a whole number from 0 to 6"),
        }
        for name, (holds, rule) in rules.items():
            if not holds:
                raise ValueError(f"{name} must be {rule}, not {getattr(self, name)!r}")


def _whole(values: tuple[int, ...], least: int, most: int) -> bool:
    return all(is_whole(value, least, most) for value in values)
