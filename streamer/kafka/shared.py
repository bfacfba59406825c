"""What the tasks of one process have in common."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

from streamer.config import Config
from streamer.kafka.health import Health
from streamer.references import References
from streamer.watch.board import Board

T = TypeVar("T")
History = Callable[[], Iterable[pl.DataFrame]]


@dataclass
class Shared:
    config: Config
    references: References
    board: Board
    health: Health
    history: History | None = None  # for priming a task that has no state yet
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    async def compute(self, work: Callable[..., T], *arguments: object) -> T:
        """Off the event loop, which must go on sending heartbeats while the kernels compile or a backlog is scored."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
