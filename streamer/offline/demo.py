"""The demo: the real engine on the simulated market, shown in the terminal and on the live page."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import chain, islice

import polars as pl
from rich.console import Console

from streamer.config import Config, load_config
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.errors import RefusedError
from streamer.feeds.simulator import Market, simulate
from streamer.offline.printing import print_alerts, print_note
from streamer.records import Output
from streamer.watch.board import Board
from streamer.watch.server import serve
from streamer.watch.vitals import Vitals

_BARS_A_STEP, _STEP_SECONDS = 5, 0.25
_OPENING_BARS = 440  # a little past the first scripted change
# The default budget would give a false alarm every 23 seconds, with 11 streams at this speed.
DETECTOR = {"bar": Market.bar, "liquidity": True, "false_alarm_every": 100_000}


def run_demo(seconds: float | None) -> None:
    asyncio.run(_Demo().run(math.inf if seconds is None else seconds))


class _Demo:
    def __init__(self) -> None:
        self.market, self.console = Market(), Console()
        self.board, self.vitals = Board(), Vitals()
        self.printed: set[str] = set()

    async def run(self, seconds: float) -> None:
        # Not `load_config`: variables that were set for a real feed would spoil the script.
        plain = Config.model_validate({"detector": DETECTOR, "market": {"time_of_day": False}})
        parts = {"baskets": self.market.baskets, "forecasts": {"streams": ["*"]}}
        config = Config.model_validate({"detector": DETECTOR} | parts)
        async with AsyncExitStack() as stack:
            title = "a simulated market, at 200 times its speed"
            try:
                url = await stack.enter_async_context(serve(self.board, self.vitals, load_config().http, title))
            except RefusedError:
                url = await stack.enter_async_context(serve(self.board, self.vitals, config.http.on_port(0), title))
            self.console.print(f"Live page: {url}  (Ctrl-C stops)", style="bold", markup=False)
            steps = await self._open(plain, config)
            deadline, bar = time.monotonic() + seconds, _OPENING_BARS
            while time.monotonic() < deadline:
                pause = asyncio.create_task(asyncio.sleep(_STEP_SECONDS))
                self._tell_script(range(bar, bar := bar + _BARS_A_STEP))
                self._show(await asyncio.to_thread(next, steps))
                await pause

    async def _open(self, plain: Config, config: Config) -> Iterator[Output]:
        """
        Single symbols come first, so that the first alert does not wait for the other parts to compile.

        Then an engine with every part goes over the same bars, and takes over. It finds the same alerts.
        """
        self._busy("Starting the detector. The first start compiles it, for up to half a minute; later starts do not.")
        opening = await asyncio.to_thread(next, self._steps(replace(self.market, chain=False), plain))
        self._tell_script(range(_OPENING_BARS))
        self._show(opening)

        self._busy("Adding the basket, the option chain and the forecasts.")
        self.vitals.ticks = 0
        steps = self._steps(self.market, config)
        opening = await asyncio.to_thread(next, steps)
        self.board.forget(opening.scores["stream"])
        self._show(opening)
        self.vitals.why_unready = lambda: None
        print_note(self.console, "The market is running.")
        return steps

    def _steps(self, market: Market, config: Config) -> Iterator[Output]:
        """The opening at once, and then a few bars at a time."""
        engine, batches = Engine(config), simulate(market, _BARS_A_STEP)
        opening = pl.concat(islice(batches, _OPENING_BARS // _BARS_A_STEP))
        for ticks in chain([opening], batches):
            self.vitals.ticks += len(ticks)
            yield engine.process(route(ticks, config))

    def _busy(self, doing: str) -> None:
        self.vitals.why_unready = lambda: doing
        print_note(self.console, doing)

    def _tell_script(self, bars: range) -> None:
        for change in self.market.script(bars):
            print_note(
                self.console, f"{change.time:%Y-%m-%d %H:%M:%S}  the script changes {change.stream}: {change.story}"
            )

    def _show(self, output: Output) -> None:
        self.board.take(output)
        print_alerts(self.console, output.alerts.filter(~pl.col("id").is_in(self.printed)))
        self.printed = set(output.alerts["id"])
