"""The regime detector for one asset or basket, fed with prices."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from detectors.arrays import Floats
from detectors.regimes.changes import Cause, Change
from detectors.regimes.labels import LABELS
from detectors.regimes.layout import LIQUIDITY
from detectors.regimes.lifecycle import PHASES, WARMING
from detectors.regimes.prices import as_table, no_prices, to_returns
from detectors.regimes.scorer import Readings, Scorer
from detectors.regimes.self_comparison_settings import SelfComparison
from detectors.regimes.settings import DetectorSettings

_ALERT_COLUMNS = pl.Schema(
    {
        "cause": pl.String(),
        "onset": pl.Int64(),
        "symbols": pl.List(pl.String),
        "before": pl.Float64(),
        "after": pl.Float64(),
        "severity": pl.String(),
        "message": pl.String(),
    }
)


@dataclass(frozen=True)
class Result:
    """One bar's reading. What does not exist yet is None, and so is everything from `cause` on without an alert."""

    time: int
    state: str
    score: float | None
    score_ema: float | None
    threshold: float
    alert: bool
    mmd: float | None
    mmd_ema: float | None
    regime: int | None
    regime_label: str | None
    resembles: str | None
    cause: Cause | None = None
    onset: int | None = None
    symbols: list[str] | None = None
    before: float | None = None
    after: float | None = None
    severity: str | None = None
    message: str | None = None


class RegimeDetector:
    """Scores each bar against the current regime, and alerts once when that changes. Memory is fixed.

    Args:
        assets: prices in a bar.
        false_alarm_every: bars between false alarms on a steady market.
        names: of the assets, for alerts.
        returns: "arithmetic" for series that can be zero or negative.
        ema_span: of `score_ema` and `mmd_ema`.
        liquidity: also watch the spread, the order imbalance and the volume, which each update may then bring.
        beliefs: prices (bars, assets) of named periods. `resembles` names the closest. They may have other assets.
        self_comparison: report the paper's MMD as `mmd` and `mmd_ema`. Alerts stay the same.

    >>> moves = np.random.default_rng(2).normal(size=400) * np.repeat([0.001, 0.004], [300, 100])
    >>> scores = RegimeDetector(names=["IBM"]).update_many(100 * np.exp(moves.cumsum()))
    >>> scores.filter("alert").select("cause", "symbols", "severity").rows()
    [('volatility', ['IBM'], 'major')]
    """

    def __init__(
        self,
        assets: int = 1,
        false_alarm_every: float = 5000,
        *,
        names: Sequence[str] | None = None,
        returns: Literal["log", "arithmetic"] = "log",
        ema_span: int = 8,
        liquidity: bool = False,
        beliefs: Mapping[str, ArrayLike] | None = None,
        self_comparison: SelfComparison | None = None,
    ) -> None:
        if isinstance(false_alarm_every, str) or not 10 <= false_alarm_every < math.inf:
            raise ValueError(f"false_alarm_every must be a number of bars, 10 or more, not {false_alarm_every!r}")
        if returns not in ("log", "arithmetic"):
            raise ValueError(f'returns must be "log" or "arithmetic", not {returns!r}')
        if self_comparison and returns == "arithmetic":
            raise ValueError('self_comparison divides prices by one another, so it needs returns="log"')
        if names is not None and len(names) != assets:
            raise ValueError(f"{len(names)} names were given for {assets} assets")
        self._budget, self._arithmetic = float(false_alarm_every), returns == "arithmetic"
        periods = {name: to_returns(as_table(prices), self._arithmetic) for name, prices in (beliefs or {}).items()}
        self._scorer = Scorer(assets, DetectorSettings(ema_span, liquidity, periods, self_comparison))
        self._names = (
            [f"asset {asset}" for asset in range(self._scorer.assets)]
            if names is None
            else [str(name) for name in names]
        )
        self._state, self._last_prices, self._bars = self._scorer.blank(1), no_prices(len(self._names)), 0

    def update(self, prices: ArrayLike, liquidity: ArrayLike | None = None) -> Result:
        """Score one bar: a price for each asset, NaN where it has none. `liquidity` is (spread, imbalance, volume)."""
        bar = np.asarray(prices, np.float64).reshape(1, -1)
        readings = self._read(bar, None if liquidity is None else np.asarray(liquidity, np.float64).reshape(1, -1))
        *numbers, phase, regime, label, belief, alert = readings.rows.item()
        score, score_ema, threshold, mmd, mmd_ema = (None if math.isnan(number) else number for number in numbers)
        scores: tuple[Any, ...] = (self._bars - 1, PHASES[phase], score, score_ema, threshold, alert, mmd, mmd_ema)
        scores += (None, None) if phase == WARMING else (regime, LABELS[label])
        scores += ([*self._scorer.settings.beliefs, None][belief],)
        return Result(*scores, *(self._told(readings.changes[0]) if alert else ()))

    def update_many(self, prices: ArrayLike, liquidity: ArrayLike | None = None) -> pl.DataFrame:
        """Score bars (bars, assets), with a row for each and the fields of `Result` as columns."""
        first = self._bars
        readings = self._read(as_table(prices), None if liquidity is None else as_table(liquidity))
        alerts = pl.DataFrame([self._told(change) for change in readings.changes], _ALERT_COLUMNS, orient="row")
        alerted = readings.rows["alert"]
        which = pl.Series(alerted.cumsum() - 1).scatter(np.flatnonzero(~alerted), None)
        time = pl.int_range(first, self._bars, eager=True).alias("time")
        return pl.DataFrame([time, *self._scorer.table(readings), *(column.gather(which) for column in alerts)])

    def _read(self, prices: Floats, liquidity: Floats | None) -> Readings:
        count, assets = prices.shape
        if count and assets != self._scorer.assets:
            raise ValueError(f"a bar has {assets} prices, and this detector was made with assets={self._scorer.assets}")
        if liquidity is not None:
            self._check(liquidity, count)
        returns = to_returns(prices.reshape(count, self._scorer.assets), self._arithmetic, self._last_prices)
        stamps = np.arange(self._bars, self._bars + count)
        self._bars += count
        return self._scorer.read(self._state, np.zeros(count, np.int64), returns, stamps, self._budget, liquidity)

    def _check(self, liquidity: Floats, bars: int) -> None:
        if not self._scorer.settings.liquidity:
            raise ValueError("make the detector with liquidity=True to give it liquidity")
        if liquidity.shape != (bars, len(LIQUIDITY)):
            raise ValueError(f"liquidity must have {bars} rows of {LIQUIDITY}, not the shape {liquidity.shape}")
        if (np.isinf(liquidity) | (liquidity < [0, -1, 0]) | (liquidity > [np.inf, 1, np.inf])).any():
            raise ValueError("a spread or volume must be finite and not negative, and an imbalance from -1 to 1")

    def _told(self, change: Change) -> tuple[Any, ...]:
        symbols = [self._names[member] for member in change.members]
        message = f"{change.sentence(self._names, self._arithmetic)} since bar {change.onset}"
        return change.cause, change.onset, symbols, change.before, change.after, change.severity, message
