"""What a user can choose about the detector, and the spans of time that it works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from detectors.arrays import Floats
from detectors.regimes.self_comparison_settings import SelfComparison

WARM_UP = 100  # bars of a new stream before its first score
RELEARNING_BARS = 100  # bars after an alert before the new regime counts as known
HISTORY = 512  # bars of returns that a stream keeps, to describe a change and to learn from it
LONGEST_WINDOW = 384  # the earliest onset, in bars ago; the rest of the history shows the market before it
MEMORY = 4000  # bars over which the reference forgets
STEPS = 7  # returns in a sub-path; neighbours share an end point, so that no return goes unseen
LAGS = 5  # serial dependence and lead-lag are watched up to this lag
MOST_ASSETS = 100


@dataclass(frozen=True)
class DetectorSettings:
    """Everything but the false-alarm budget, which may differ from bar to bar."""

    ema_span: int = 8
    liquidity: bool = False
    beliefs: Mapping[str, Floats] = field(default_factory=dict)  # returns (bars, assets) of named periods
    self_comparison: SelfComparison | None = None

    def __post_init__(self) -> None:
        if not self.ema_span >= 1:
            raise ValueError(f"ema_span must be 1 or more, not {self.ema_span}")
