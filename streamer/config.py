"""The configuration: defaults, then a TOML file, then the environment, then a command's flags."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from streamer.engine.settings import EngineSettings
from streamer.errors import RefusedError
from streamer.feeds.settings import MessageSettings
from streamer.kafka.settings import KafkaSettings
from streamer.watch.settings import HttpSettings

PREFIX = "REGIMED_"
LARGEST_FILE = 4 << 20

_DEEP_KEY = re.compile(r"^(?:[^.,\n]*+\.){100}", re.MULTILINE)

Tables = dict[str, Any]


class Config(EngineSettings):
    kafka: KafkaSettings = KafkaSettings()
    messages: MessageSettings = MessageSettings()
    http: HttpSettings = HttpSettings()


def load_config(path: Path | None = None, **overrides: Tables) -> Config:
    """Overrides are tables, as in `detector={"bar": "1m"}`. In them, None stands for a flag that was not given."""
    flags = {name: {k: v for k, v in table.items() if v is not None} for name, table in overrides.items()}
    layers = [_read(path) if path else {}, *_from_environment(os.environ), flags]
    try:
        config = Config.model_validate(reduce(_merged, layers))
    except ValidationError as error:
        raise RefusedError(_explain(error.errors()[0])) from None
    folder = path.parent if path else Path()
    return config.model_copy(update={"beliefs": {name: folder / file for name, file in config.beliefs.items()}})


def _read(path: Path) -> Tables:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise RefusedError(f"{path}: a configuration file holds at most {LARGEST_FILE >> 20} MiB")
        text = content.decode("utf-8-sig")
        if deep := _DEEP_KEY.search(text):  # the parser's memory grows with the square of a key's depth
            raise RefusedError(f"{path}: line {text.count(chr(10), 0, deep.start()) + 1} nests keys too deeply")
        return tomllib.loads(text)
    except OSError as error:
        raise RefusedError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RefusedError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"{path}: not valid TOML: {error}") from None


def _from_environment(environment: Mapping[str, str]) -> list[Tables]:
    """A table for each variable such as REGIMED_KAFKA__GROUP. Others, like Kubernetes's REGIMED_PORT, are not ours.

    pydantic-settings would pass over a misspelt section in silence, where this has it refused.
    """
    tables = []
    for variable, text in sorted(environment.items()):
        keys = variable.removeprefix(PREFIX).lower().split("__")
        if variable.startswith(PREFIX) and (len(keys) > 1 or keys[0] in Config.model_fields):
            tables.append(reduce(lambda inner, key: {key: inner}, reversed(keys), _parse(variable, keys, text)))
    return tables


def _parse(variable: str, keys: list[str], text: str) -> Any:
    """Tables are JSON, and lists are JSON or separated by commas. All else stays text, as a password must."""
    default = getattr(getattr(Config(), keys[0], None), keys[-1], None)
    is_list = len(keys) == 2 and (keys[0] == "baskets" or type(default) is tuple)
    if text.lstrip().startswith(("[", "{")) and (is_list or len(keys) == 1 or "self_comparison" in keys):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise RefusedError(f"{variable}: not valid JSON") from None
    return [item.strip() for item in text.split(",") if item.strip()] if is_list else text


def _merged(base: Tables, layer: Tables) -> Tables:
    both = {key for key, value in layer.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | layer | {key: _merged(base[key], layer[key]) for key in both}


def _explain(error: ErrorDetails) -> str:
    keys = [str(key) for key in error["loc"]]
    name = ".".join(key if key.isprintable() else repr(key) for key in keys)
    if error["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        problem = 'must be a list, such as ["a", "b"]' if error["type"] == "tuple_type" else error["msg"]
        return f"setting {name}: {problem.removeprefix('Value error, ')}"
    known = [
        f"{section}.{key}" for section, table in Config() if isinstance(table, BaseModel) for key, _ in table
    ] + list(Config.model_fields)
    guesses = [key for key in known if key.endswith(f".{keys[-1]}")] or difflib.get_close_matches(name, known, 1, 0.8)
    return f"unknown setting {name}" + (f": did you mean {guesses[0]}?" if guesses else "")
