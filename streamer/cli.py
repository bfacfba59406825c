"""The `regimed` command."""

import inspect
import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from streamer.commands.check import check
from streamer.commands.compare import compare
from streamer.commands.demo import demo
from streamer.commands.feed import feed
from streamer.commands.replay import replay
from streamer.commands.reset import reset
from streamer.commands.run import run
from streamer.commands.tail import tail
from streamer.errors import RefusedError
from streamer.garbage import collect_garbage_rarely
from streamer.terminal import plain

# Tracebacks stay plain: typer's own would print local variables, which can hold secrets.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, replay, run, feed, tail, check, reset, compare):
    app.command(short_help=inspect.getdoc(command))(command)  # whole, where the list would cut it to one line


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"regimed {version('regimed')}")
        raise typer.Exit


@app.callback()
def regimed(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """
    Tells a trading or risk desk when a market has changed regime.

    Start with `regimed demo`, or with `regimed replay prices.csv --out results`.
    """


def main() -> None:
    collect_garbage_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="regimed")
    except RefusedError as refusal:
        sys.exit(f"regimed: {plain(str(refusal))}")
