"""The page, and the JSON that it draws. The live page asks for its JSON, and the report carries it inside."""

import base64
import hashlib
from importlib.resources import files
from string import Template

import msgspec
import polars as pl
import polars.selectors as cs

from streamer.watch.board import Board, Standing

_SCRIPTS = ("elements.js", "chart.js", "stream.js", "page.js")
_LISTED_ALERTS = 200
_ALERT_FIELDS = ("stream", "time", "onset", "cause", "severity", "message")


def page(report: bytes = b"null") -> str:
    """One file that needs no other. Its policy lets the browser run our script and nothing else."""
    folder = files("streamer.watch") / "page"
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    return Template((folder / "index.html").read_text("utf-8")).substitute(
        style=(folder / "page.css").read_text("utf-8"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        report=report.decode().replace("<", r"\u003c"),  # so that no symbol can close the element that holds it
    )


def report(board: Board, title: str, summary: str) -> str:
    """Everything on the board, with the streams ranked by their highest score, and then by their bars."""
    standing = board.standing()
    histories = board.histories(standing.scores["stream"])
    peaks = histories["scores"].group_by("stream").agg(pl.max("score"), pl.sum("bars"))
    ranked = standing.scores.drop("score").join(peaks, on="stream").sort("bars", "stream", descending=[True, False])
    everything = {
        "overview": _overview(standing, ranked) | {"title": title, "status": summary},
        "details": _details(standing, histories),
    }
    return page(msgspec.json.encode(everything))


def overview_json(standing: Standing, title: str, problem: str | None) -> bytes:
    return msgspec.json.encode(
        _overview(standing, standing.scores.sort("stream")) | {"title": title, "problem": problem}
    )


def details_json(standing: Standing, histories: dict[str, pl.DataFrame]) -> bytes:
    return msgspec.json.encode(_details(standing, histories))


def _overview(standing: Standing, scores: pl.DataFrame) -> dict[str, object]:
    counts = standing.counters.group_by("stream").agg(alerts=pl.sum("count"))
    ranking = scores.select("stream", "state", "score", "threshold", "regime_label")
    ranking = ranking.join(counts, on="stream", how="left", maintain_order="left")
    ranking = ranking.sort("score", descending=True, nulls_last=True, maintain_order=True)
    alerts = standing.alerts.sort("time", "stream").tail(_LISTED_ALERTS).reverse().select(_ALERT_FIELDS)
    return {
        "streams": _json(ranking),
        "alerts": _json(alerts),
        "alert_count": standing.counters["count"].sum(),
    }


def _details(standing: Standing, histories: dict[str, pl.DataFrame]) -> dict[str, msgspec.Raw]:
    """For each table, a list with one object of columns for each stream that has a history."""
    tables = histories | {
        "alerts": standing.alerts.select(_ALERT_FIELDS),
        "score": standing.scores.select("stream", "time", "state", "regime_label", "resembles"),
        "forecast": standing.forecasts.select("stream", "horizon", "coverage", "skill", "similar_times"),
        "surface": standing.surfaces.select("stream", "delta", "iv", "forecast", "slope", "slope_error").sort("delta"),
    }
    wanted = pl.col("stream").is_in(histories["scores"]["stream"].unique().implode())
    return {name: _json(table.filter(wanted), by_stream=True) for name, table in tables.items()}


def _json(table: pl.DataFrame, by_stream: bool = False) -> msgspec.Raw:
    """In columns, with times in milliseconds and no more digits than a chart can show."""
    table = table.with_columns(
        cs.datetime().dt.epoch("ms"),
        cs.list(cs.datetime()).list.eval(pl.element().dt.epoch("ms")),
        (cs.float() - cs.matches("^price$")).round_sig_figs(4),
        cs.matches("^price$").round_sig_figs(8),
    )
    if by_stream:
        return msgspec.Raw(table.group_by("stream").agg(pl.all()).write_json())
    return msgspec.Raw(table.select(pl.all().implode()).write_ndjson())
