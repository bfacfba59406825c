"""`regimed run`: the processes, their signals and their HTTP server."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
from multiprocessing.connection import wait
from typing import Any

from aiokafka.errors import KafkaError

from streamer import logs
from streamer.config import Config
from streamer.errors import RefusedError
from streamer.garbage import collect_garbage_rarely
from streamer.kafka.health import Health
from streamer.kafka.service import GRACE, serve_group
from streamer.kafka.shared import History, Shared
from streamer.references import load_references
from streamer.watch.board import Board
from streamer.watch.server import serve
from streamer.watch.vitals import Vitals

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run_worker(config: Config, history: History | None) -> None:
    logs.log_to_stderr()
    collect_garbage_rarely()  # a spawned worker has not been through `main`
    gc.freeze()
    status = 1
    try:
        asyncio.new_event_loop().run_until_complete(_serve(config, history))
        logs.info("stopped")
        status = 0
    except RefusedError as refusal:
        logs.error("refused", cause=str(refusal))
    except Exception:
        logs.exception("crashed")
    # An orderly exit would wait for a compilation, or for a client whose broker is gone. Nothing here needs one.
    os._exit(status)


async def _serve(config: Config, history: History | None) -> None:
    shared = Shared(config, load_references(config), Board(), Health(Vitals()), history)

    def stop() -> None:
        logs.info("stopping")
        shared.stopping.set()
        if parent:
            loop.remove_reader(parent.sentinel)

    loop, parent = asyncio.get_running_loop(), multiprocessing.parent_process()
    loop.set_exception_handler(_report_unless_known)
    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, stop)
    if parent:  # a worker must not outlive a supervisor that was killed
        loop.add_reader(parent.sentinel, stop)
    async with serve(shared.board, shared.health.vitals, config.http) as url:
        logs.info("started", url=url, group=config.kafka.group, input=config.kafka.input)
        service = asyncio.create_task(serve_group(shared))
        await asyncio.wait([service, asyncio.create_task(shared.stopping.wait())], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([service], timeout=GRACE + 2 if shared.health.joined else 1)
        if service.done():
            service.result()


def _report_unless_known(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A producer that fails leaves its error on every pending send. The first has been logged as `interrupted`."""
    if not isinstance(context.get("exception"), KafkaError):
        loop.default_exception_handler(context)


def run_workers(config: Config, history: History | None, count: int) -> None:
    """Worker n serves HTTP on the nth port from the configured one. When one ends, so do all."""
    workers = []
    for n in range(count):
        own = config.model_copy(update={"http": config.http.on_port(config.http.port and config.http.port + n)})
        workers.append(multiprocessing.get_context("spawn").Process(target=run_worker, args=(own, history)))
        workers[-1].start()

    def stop(*_: object) -> None:
        for worker in workers:
            worker.terminate()

    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    wait([worker.sentinel for worker in workers])
    stop()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode not in (0, -signal.SIGTERM) for worker in workers))
