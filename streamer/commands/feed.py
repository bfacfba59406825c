"""`regimed feed`: files or a simulated market, to the input topic."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from streamer.commands.options import ConfigFile, file_flags
from streamer.errors import RefusedError
from streamer.feeds.settings import FileOptions
from streamer.terminal import plain

_PAST_BARS = 380  # of the simulated market go out at once: enough to warm up, and just short of its first change


@file_flags
def feed(
    options: FileOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="CSV, Parquet or JSON Lines files.")
    ] = None,
    config: ConfigFile = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="An endless simulated market, in real time.")] = False,
    speed: Annotated[
        float | None, typer.Option(min=0.001, metavar="N", help="N times real time. Default for files: full speed.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=0, metavar="N", help="Stop after this long.")] = None,
) -> None:
    """Publish ticks to the input topic, keyed by symbol."""
    from streamer.config import load_config
    from streamer.feeds import simulator
    from streamer.feeds.files.reader import read_files
    from streamer.kafka.clients import run_command
    from streamer.kafka.publisher import paced, publish

    if bool(files) == simulate:
        raise RefusedError("name some files, or give --simulate")
    settings = load_config(config)
    if settings.messages.preset != "native" or settings.messages.mapping:
        typer.echo("Note: feed writes native messages, and [messages] tells the daemon to expect others.", err=True)
    if files:
        reading = read_files(files, options, settings.messages)
        for line in reading.summary.lines():
            typer.echo(plain(line), err=True)
        batches = paced(reading, speed)
    else:
        by, size = settings.detector.bar
        bar = timedelta(microseconds=size // 1000) if by == "time" else simulator.Market.bar
        now, epoch = datetime.now(UTC), datetime.fromtimestamp(0, UTC)
        market = simulator.Market(bar=bar, start=now - (now - epoch) % bar - _PAST_BARS * bar)
        batches = paced(simulator.simulate(market), speed or 1, now)
    count = run_command(publish(settings.kafka, batches, seconds))
    typer.echo(f"Published {count:,} ticks to {settings.kafka.input[0]}.")
