"""A JSON Schema of the output topics, made from the record types."""

from typing import Any, get_args

import polars as pl

from detectors.regimes.changes import Cause
from streamer.records import REASONS, SCHEMAS, STATES

_CHOICES = {"state": STATES, "reason": REASONS, "cause": (*get_args(Cause), "surface"), "severity": ("minor", "major")}
_NEVER_NULL = {
    "scores": ("stream", "time", "state", "alert"),
    "alerts": ("id", "stream", "time", "onset", "cause", "symbols", "severity", "message"),
    "surfaces": ("stream", "time", "delta"),
    "forecasts": ("stream", "time", "horizon"),
    "rejects": ("reason",),
}
_TYPES = {pl.String: "string", pl.Float64: "number", pl.Int64: "integer", pl.Boolean: "boolean"}


def topics_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The records that regimed publishes",
        "anyOf": [{"$ref": f"#/$defs/{kind}"} for kind in SCHEMAS],
        "$defs": {kind: _record(kind, fields) for kind, fields in SCHEMAS.items()},
    }


def _record(kind: str, fields: pl.Schema) -> dict[str, Any]:
    properties = {name: _value(dtype) for name, dtype in fields.items()}
    for name, value in properties.items():
        if name in _CHOICES:
            value["enum"] = list(_CHOICES[name])
        if name not in _NEVER_NULL[kind]:
            value["type"] = [value["type"], "null"]
    key = "symbol" if kind == "rejects" else "stream"
    return {
        "description": f"The value of each message of <output_prefix>.{kind}. Its key is the {key}, in UTF-8.",
        "type": "object",
        "properties": properties,
        "required": fields.names(),
    }


def _value(dtype: Any) -> dict[str, Any]:
    if dtype == pl.List:
        return {"type": "array", "items": _value(dtype.inner)}
    if dtype == pl.Datetime:
        return {"type": "string", "format": "date-time"}
    return {"type": _TYPES[dtype.base_type()]}
