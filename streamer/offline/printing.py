"""Alerts and notes in a terminal. Nothing printed here is read as markup."""

import polars as pl
from rich.console import Console
from rich.text import Text

from streamer.terminal import plain

_STYLES = {"major": "bold red", "minor": "yellow"}
# The message of a daily stream ends in a bare date. Its bar is then named as there: by the day that it covers.
_WHEN = (
    pl.when(pl.col("message").str.contains(r"\d-\d\d$"))
    .then(pl.col("time").dt.offset_by("-1us").dt.to_string("%Y-%m-%d"))
    .otherwise(pl.col("time").dt.to_string("%Y-%m-%d %H:%M:%S"))
)


def print_alerts(console: Console, alerts: pl.DataFrame) -> None:
    rows = alerts.sort("time", "stream").select(_WHEN, "severity", "stream", "cause", "message").iter_rows()
    lines = [
        Text.assemble(
            f"{time}  ",
            (severity, _STYLES[severity]),
            (f"  {plain(stream):8}", "bold"),
            f"  {cause:15}  {plain(message)}",
        )
        for time, severity, stream, cause, message in rows
    ]
    if lines:
        console.print(Text("\n").join(lines), soft_wrap=True)


def print_note(console: Console, note: str, style: str = "dim") -> None:
    console.print(Text(plain(note), style), soft_wrap=True)
