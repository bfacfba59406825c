"""`regimed compare`."""

from pathlib import Path
from typing import Annotated

import typer

from streamer.commands.options import ConfigFile, file_flags
from streamer.feeds.settings import FileOptions
from streamer.terminal import plain


@file_flags
def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="A CSV, Parquet or JSON Lines file.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another, such as a generator's output.")],
    options: FileOptions,
    config: ConfigFile = None,
    bar: Annotated[str | None, typer.Option(metavar="SIZE", help='Such as 10s, 1d or "500 ticks".')] = None,
) -> None:
    """Test whether two files show the same market, and say where they differ."""
    from streamer.config import load_config

    settings = load_config(config, detector={"bar": bar})

    from streamer.offline.comparison import compare_files

    for line in compare_files(first, second, options, settings):
        typer.echo(plain(line))
