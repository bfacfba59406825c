"""`regimed run`: the daemon."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.commands.options import ConfigFile, file_flags
from streamer.feeds.settings import FileOptions, MessageSettings

if TYPE_CHECKING:
    import polars as pl


@file_flags
def run(
    options: FileOptions,
    config: ConfigFile = None,
    workers: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Processes, each on the next HTTP port.")
    ] = 1,
    prime: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="History for a new group to learn from before its first tick. Repeatable."),
    ] = None,
) -> None:
    """Score the ticks on Kafka, exactly once, until stopped."""
    from streamer.config import load_config
    from streamer.kafka.daemon import run_worker, run_workers

    settings = load_config(config)
    history = partial(_history, prime, options, settings.messages) if prime else None
    if workers == 1:
        run_worker(settings, history)
    else:
        run_workers(settings, history, workers)


def _history(files: list[Path], options: FileOptions, messages: MessageSettings) -> Iterator["pl.DataFrame"]:
    from streamer import logs
    from streamer.feeds.files.reader import read_files

    reading = read_files(files, options, messages)
    logs.info("history read", summary=reading.summary.lines())
    yield from reading
