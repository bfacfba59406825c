"""What a replay came to, in a few lines: a blind detector must not read as a calm market."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from detectors.regimes.settings import WARM_UP
from streamer.feeds.files.summary import counted
from streamer.records import Output

_NEGATIVE_PRICES = 'To keep them, put arithmetic = ["*"] under [market] in a file, and give it with --config.'
_MOST_NAMES = 5


@dataclass
class Tally:
    alerts: Counter[str] = field(default_factory=Counter)  # by severity
    rejects: Counter[str] = field(default_factory=Counter)  # by detail, of which the engine has a few
    examples: dict[str, str] = field(default_factory=dict)
    streams: pl.DataFrame = field(default_factory=lambda: _by_stream(Output().scores))

    def take(self, output: Output) -> None:
        self.alerts.update(output.alerts["severity"])
        self.streams = pl.concat([self.streams, _by_stream(output.scores)]).group_by("stream").sum()
        faults = output.rejects.group_by("detail").agg(pl.len(), pl.first("symbol", "origin"))
        for detail, count, symbol, origin in faults.iter_rows():
            self.rejects[detail] += count
            self.examples.setdefault(detail, f"{symbol}, row {origin}")

    def totals(self) -> str:
        bars, streams = counted(int(self.streams["bars"].sum()), "bar"), counted(len(self.streams), "stream")
        alerts = f"{counted(self.alerts.total(), 'alert')} ({self.alerts['major']:,} major)"
        return f"{bars} of {streams} gave {alerts if self.alerts else 'no alert'}."

    def lines(self, outside_hours: int) -> list[str]:
        lines = []
        for detail, count in sorted(self.rejects.items()):
            lines.append(f"Set aside {counted(count, 'tick')} (first: {self.examples[detail]}): {detail}.")
            if "market.arithmetic" in detail:
                lines.append(_NEGATIVE_PRICES)
        if outside_hours:
            lines.append(f"Left out {counted(outside_hours, 'tick')} outside the exchange's hours.")
        return [*lines, self.totals(), *self._too_short()]

    def _too_short(self) -> list[str]:
        short = self.streams.filter(scored=0).sort("stream")
        if len(self.streams) and not len(short):
            return []
        names = [f"{name} ({counted(bars, 'bar')})" for name, bars, _ in short.head(_MOST_NAMES).iter_rows()]
        names += [f"{len(short) - _MOST_NAMES:,} more"] * (len(short) > _MOST_NAMES)
        return [
            f"Too short to score: {', '.join(names) or 'no bar was completed'}. The first score takes about "
            f"{WARM_UP} bars in which the price moves: bring more history, or choose a shorter --bar."
        ]


def _by_stream(scores: pl.DataFrame) -> pl.DataFrame:
    return scores.group_by("stream").agg(bars=pl.len().cast(pl.Int64), scored=pl.count("score").cast(pl.Int64))
