"""Arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from streamer.errors import RefusedError
from streamer.feeds.settings import DateOrder, DecimalMark, FileOptions

ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of settings.")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, Parquet or JSON Lines files.")]


def _flag(description: str, metavar: str | None = None) -> Any:
    return typer.Option(help=description, metavar=metavar, rich_help_panel="When a file leaves something open")


_FILE_FLAGS = {
    "column": Annotated[list[str] | None, _flag("A column's meaning, such as price=Close. Repeatable.", "FIELD=NAME")],
    "symbol": Annotated[str | None, _flag("The symbol of files that name none. Default: the file's name.", "NAME")],
    "date_order": Annotated[DateOrder | None, _flag("How to read 01/02/2024.")],
    "decimal": Annotated[DecimalMark | None, _flag("The decimal mark, which decides what 1,234 means.")],
    "timezone": Annotated[str | None, _flag("The zone of times that name none. Default: UTC.", "ZONE")],
    "time_format": Annotated[str | None, _flag("s, ms, us, ns, excel or a strptime format.", "FORMAT")],
}


def file_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that settle a file. It receives them together, as its parameter `options`."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _FILE_FLAGS}
        flags["column"] = [pair.partition("=")[::2] for pair in flags["column"] or ()]
        try:
            options = FileOptions(**flags)
        except ValidationError as error:
            problem = error.errors()[0]
            flag = str(problem["loc"][0]).replace("_", "-")
            raise RefusedError(f"--{flag}: {problem['msg'].removeprefix('Value error, ')}") from None
        command(**arguments, options=options)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _FILE_FLAGS.items()
    ]
    vars(with_flags)["__signature__"] = inspect.Signature(own + added)
    with_flags.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_flags
