"""`regimed demo`."""

import signal
from typing import Annotated

import typer


def demo(
    seconds: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="Stop after the market has run this long.")
    ] = None,
) -> None:
    """Watch a simulated market with scripted changes. Needs no broker."""
    from streamer.offline.demo import run_demo

    # There is nothing to save, and a compilation would delay Ctrl-C. After the import, or polars would swallow it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    run_demo(seconds)
