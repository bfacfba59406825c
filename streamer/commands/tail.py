"""`regimed tail`: follow an output topic."""

import contextlib
from typing import Annotated

import typer

from streamer.commands.options import ConfigFile
from streamer.kafka.settings import OutputKind
from streamer.terminal import plain

_RECENT = 20  # offsets of each partition, of which transaction markers take some


def tail(
    kind: Annotated[OutputKind, typer.Argument()] = "alerts",
    config: ConfigFile = None,
    stream: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this stream. Repeatable.")] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with the oldest record.")] = False,
    count: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after so many records.")] = None,
) -> None:
    """Print the latest records of an output topic as JSON lines, and then each new one."""
    from streamer.config import load_config
    from streamer.kafka.browsing import follow
    from streamer.kafka.clients import run_command

    settings, keys = load_config(config).kafka, {name.encode() for name in stream or ()}

    async def show() -> None:
        left = count
        async with contextlib.aclosing(
            follow(settings, settings.output(kind), None if from_start else _RECENT)
        ) as topic:
            async for records in topic:
                values = [record.value for record in records if record.value and (not keys or record.key in keys)][
                    :left
                ]
                if values:
                    typer.echo("\n".join(plain(value.decode(errors="replace")) for value in values))
                if left is not None and not (left := left - len(values)):
                    return

    with contextlib.suppress(KeyboardInterrupt):
        run_command(show())
