"""What the tasks of one process have in common."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

from streamer.config import Config
from streamer.kafka.health import Health
from streamer.kafka.turns import Turns
from streamer.references import References
from streamer.watch.board import Board

History = Callable[[], Iterable[pl.DataFrame]]


@dataclass
class Shared:
    config: Config
    references: References
    board: Board
    health: Health
    history: History | None = None  # for priming a task that has no state yet
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    turns: Turns = field(default_factory=Turns)
