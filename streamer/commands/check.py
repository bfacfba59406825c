"""`regimed check`: will this configuration work, on this broker and this feed?"""

import typer

from streamer.commands.options import ConfigFile
from streamer.terminal import plain


def check(config: ConfigFile = None) -> None:
    """Check the settings, the brokers and the latest messages, and say how many false alerts to expect."""
    from streamer.config import load_config
    from streamer.kafka.checkup import examine
    from streamer.kafka.clients import run_command
    from streamer.references import load_references

    settings = load_config(config)
    load_references(settings)
    typer.echo("The settings are valid.")

    async def report() -> None:
        async for line in examine(settings):
            typer.echo(plain(line))

    run_command(report())
