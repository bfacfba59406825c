"""`regimed reset`: start a group afresh."""

import contextlib
from typing import Annotated

import typer

from streamer.commands.options import ConfigFile
from streamer.errors import RefusedError


def reset(
    config: ConfigFile = None, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False
) -> None:
    """Delete a stopped group's state and offsets. Input and output topics are left alone."""
    from streamer.config import load_config
    from streamer.kafka import clients, topics

    settings = load_config(config).kafka
    typer.echo(
        f"This deletes the offsets of the group {settings.group} at {settings.bootstrap_servers}, "
        f"and the topics {', '.join(settings.internal_topics)}.\nEvery stream will warm up anew."
    )
    if settings.start == "earliest":
        typer.echo('What the input still holds will be scored and published again, unless kafka.start = "latest".')
    with contextlib.suppress(typer.Abort):  # as when there is no terminal to answer
        yes = yes or typer.confirm("Delete them?")
    if not yes:
        raise RefusedError("nothing was deleted. Answer y, or give --yes where nobody can answer")

    async def delete() -> None:
        async with clients.admin(settings) as admin:
            await topics.reset(admin, settings)

    clients.run_command(delete())
    typer.echo("Deleted.")
