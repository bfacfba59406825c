"""Small engine outputs, written out."""

from datetime import UTC, datetime, timedelta

import polars as pl
from prometheus_client.parser import text_string_to_metric_families

from streamer.records import SCHEMAS, Output


def at(bar):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=10 * bar)


def score(stream, bar=1, value=1.0, **fields):
    usual = {"state": "watching", "threshold": 9.0, "price": 100.0 + bar, "regime": 0, "regime_label": "calm"}
    return {"stream": stream, "time": at(bar), "score": value, "score_ema": value} | usual | fields


def alert(stream, bar=1, cause="drift", severity="major"):
    times = {"time": at(bar), "onset": at(bar - 1)}
    return times | {"stream": stream, "cause": cause, "severity": severity, "message": f"{cause} of {stream} rose"}


def output(**records):
    return Output(**{kind: pl.DataFrame(records.get(kind, []), schema=schema) for kind, schema in SCHEMAS.items()})


def samples(text, name, *labels):
    """A metric's values by the values of `labels`, as Prometheus's own client reads them."""
    found = [each for family in text_string_to_metric_families(text) for each in family.samples if each.name == name]
    return {"/".join(each.labels[label] for label in labels): each.value for each in found}
