"""
Prometheus metrics, collected from the current state at each scrape, so that a forgotten stream leaves no series.

The streams' series are written in columns. prometheus-client would spend Python time on each of tens of thousands of
samples, holding the interpreter's lock against the loop that reads ticks.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
from prometheus_client import PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from detectors.models.volatility.settings import MODELS
from streamer.records import REASONS, STATES
from streamer.watch.board import Standing
from streamer.watch.vitals import LATENCY_BOUNDS, Vitals

# Name, column, labels besides `stream`, and help.
_SERIES: dict[str, list[tuple[str, str, tuple[str, ...], str]]] = {
    "scores": [
        ("score", "score", (), "Evidence of a change, on a log scale."),
        ("score_ema", "score_ema", (), "The score's exponential moving average."),
        ("threshold", "threshold", (), "The score at which an alert is raised."),
        ("price", "price", (), "The last bar's close."),
        ("state", "one", ("state",), "1 for the state that the stream is in."),
        ("regime", "regime", ("regime_label",), "The id of the stream's current regime."),
    ],
    "surfaces": [
        ("surface_slope", "slope", ("delta",), "The share of a shock that is left one snapshot later."),
        ("surface_slope_error", "slope_error", ("delta",), "The slope's standard error."),
        ("surface_intercept", "intercept", ("delta",), "The intercept of the patch's model."),
        ("surface_iv", "iv", ("delta",), "Mean implied volatility, as a fraction."),
        ("surface_forecast", "forecast", ("delta",), "The implied volatility expected in the next snapshot."),
        ("surface_residual", "residual", ("delta",), "Implied volatility less what was expected."),
    ],
    "forecasts": [
        ("forecast_volatility", "volatility", (), "The volatility forecast for the horizon, as a fraction."),
        ("forecast_low", "low", (), "The lower end of the forecast's band."),
        ("forecast_high", "high", (), "The upper end of the forecast's band."),
        ("forecast_coverage_ratio", "coverage", (), "The share of recent outcomes inside the band."),
    ],
    "skills": [("forecast_skill", "value", ("model",), "1 - recent QLIKE loss / the EWMA's. Above 0 is better.")],
    "counters": [
        ("alerts_total", "count", ("cause", "severity"), "Alerts published by this process."),
        ("last_alert_timestamp_seconds", "seen", ("cause", "severity"), "When the last of them was published."),
    ],
}


def stream_metrics(standing: Standing, limit: int) -> bytes:
    """Gauges for the first `limit` streams by name, and alert counters for all. Safe to call in another thread."""
    scores = standing.scores.bottom_k(limit, by="stream")
    shown = pl.col("stream").is_in(scores["stream"].implode())
    forecasts = standing.forecasts.filter(shown)
    skills = forecasts.select("stream", combined="skill", **{model: f"{model}_skill" for model in MODELS})
    tables = {
        "scores": scores.with_columns(one=1),
        "surfaces": standing.surfaces.filter(shown).with_columns(pl.col("delta").round(4)),
        "forecasts": forecasts,
        "skills": skills.unpivot(index="stream", variable_name="model"),
        "counters": standing.counters,
    }
    return "".join(_family(tables[table], *each) for table, series in _SERIES.items() for each in series).encode()


def _family(table: pl.DataFrame, name: str, column: str, labels: tuple[str, ...], text: str) -> str:
    pairs = [pl.format(f'{label}="{{}}"', _escaped(label)) for label in ("stream", *labels)]
    line = pl.concat_str(pl.lit(f"regimed_{name}{{"), pl.concat_str(pairs, separator=","), pl.lit("} "), column)
    lines = table.select((line + "\n").str.join()).item()  # a null value gives a null line, which is left out
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP regimed_{name} {text}\n# TYPE regimed_{name} {kind}\n{lines}"


def _escaped(label: str) -> pl.Expr:
    return pl.col(label).cast(pl.String).fill_null("").str.replace_many({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def service_metrics(standing: Standing, vitals: Vitals, limit: int) -> bytes:
    return generate_latest(_ServiceCollector(standing, vitals, limit)) + generate_latest(PROCESS_COLLECTOR)


@dataclass
class _ServiceCollector:
    standing: Standing
    vitals: Vitals
    limit: int

    def collect(self) -> Iterator[Metric]:
        yield from self._counters()
        yield from self._gauges()
        latency = self.vitals.latency
        buckets = list(zip(map(floatToGoString, LATENCY_BOUNDS), latency.counts.cumsum(), strict=True))
        text = "From when the daemon first saw a tick in Kafka to the commit of its score."
        yield HistogramMetricFamily("regimed_tick_to_score_seconds", text, buckets, latency.total)

    def _counters(self) -> Iterator[Metric]:
        for name, value, text in (
            ("ticks", self.vitals.ticks, "Ticks read."),
            ("skipped_messages", self.vitals.skipped, "Messages that hold no tick, such as heartbeats."),
            ("scores", self.standing.score_count, "Scores published."),
            ("evictions", self.vitals.evictions, "Idle streams dropped."),
            ("recoveries", self.vitals.recoveries, "Times that a partition's state was restored."),
        ):
            yield CounterMetricFamily(f"regimed_{name}", text, value)
        rejects = CounterMetricFamily("regimed_rejects", "Messages and ticks set aside.", labels=["reason"])
        for reason, count in (dict.fromkeys(REASONS, 0) | self.standing.rejects).items():
            rejects.add_metric([reason], count)
        yield rejects

    def _gauges(self) -> Iterator[Metric]:
        vitals, scores = self.vitals, self.standing.scores
        for name, value, text in (
            ("healthy", vitals.why_unhealthy() is None, "Whether /healthz passes."),
            ("metric_streams_limit", self.limit, "The most streams that get gauges of their own."),
            ("metric_streams_omitted", max(0, len(scores) - self.limit), "Streams past that limit."),
            ("last_commit_timestamp_seconds", vitals.last_commit, "When a transaction last committed."),
            ("last_snapshot_timestamp_seconds", vitals.last_snapshot, "When state was last saved."),
        ):
            yield GaugeMetricFamily(f"regimed_{name}", text, value)
        streams = GaugeMetricFamily("regimed_streams", "Streams that this process owns.", labels=["state"])
        for state in STATES:
            streams.add_metric([state], int((scores["state"] == state).sum()))
        yield streams
        lag = GaugeMetricFamily("regimed_consumer_lag_records", "Records still to read.", labels=["topic", "partition"])
        for (topic, partition), records in vitals.lag.items():
            lag.add_metric([topic, str(partition)], records)
        yield lag
