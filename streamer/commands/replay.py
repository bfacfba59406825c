"""`regimed replay`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from streamer.commands.options import ConfigFile, Files, file_flags
from streamer.feeds.settings import FileOptions


@file_flags
def replay(
    files: Files,
    options: FileOptions,
    config: ConfigFile = None,
    bar: Annotated[
        str | None, typer.Option(metavar="SIZE", help='Such as 10s (the default), 1d, "500 ticks" or "1000 volume".')
    ] = None,
    basket: Annotated[bool, typer.Option("--basket", help="Join all the symbols in one stream.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the records and report.html here.")] = None,
) -> None:
    """Run the engine over files, and print the alerts."""
    from streamer.config import load_config

    settings = load_config(config, detector={"bar": bar})  # a bad setting is refused before the slow imports

    from streamer.offline.replay import replay_files

    out = out and Path(os.path.expanduser(out))  # noqa: PTH111 (Path's own raises on a name such as ~draft)
    replay_files(files, options, settings, basket, out)
