"""The HTTP server. It only reads, and writes its large answers in threads, so that the loop goes on with the ticks."""

import asyncio
import errno
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import polars as pl
from aiohttp import web

from streamer.errors import RefusedError
from streamer.watch import metrics, views
from streamer.watch.board import Board
from streamer.watch.settings import HttpSettings
from streamer.watch.vitals import Vitals

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@asynccontextmanager
async def serve(board: Board, vitals: Vitals, settings: HttpSettings, title: str = "") -> AsyncIterator[str]:
    """Serve until the block ends, and give the page's address. `board` and `vitals` are read on the event loop only."""
    answers = _Answers(board, vitals, settings, title)
    app = web.Application()
    app.router.add_get("/", answers.page)
    app.router.add_get("/overview", answers.overview)
    app.router.add_get("/stream", answers.stream)
    app.router.add_get("/metrics", answers.metrics)
    app.router.add_get("/healthz", answers.health)
    app.router.add_get("/readyz", answers.readiness)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            raise RefusedError(f"http.listen: cannot listen on {settings.listen}: {_why(error, settings)}") from None
        yield f"http://{settings.on_port(runner.addresses[0][1]).listen}/"
    finally:
        await runner.cleanup()


def _why(error: OSError, settings: HttpSettings) -> str | None:
    if error.errno != errno.EADDRINUSE:
        return error.strerror
    other = settings.on_port(settings.port % 65_535 + 1).listen
    return f"it is in use. Give each process of a machine its own, as with REGIMED_HTTP__LISTEN={other}"


@dataclass
class _Answers:
    board: Board
    vitals: Vitals
    settings: HttpSettings
    title: str

    async def page(self, _: web.Request) -> web.Response:
        return web.Response(text=views.page(), content_type="text/html")

    async def overview(self, _: web.Request) -> web.Response:
        problem = self.vitals.why_unhealthy() or self.vitals.why_unready()
        return web.json_response(
            body=await asyncio.to_thread(views.overview_json, self.board.standing(), self.title, problem)
        )

    async def stream(self, request: web.Request) -> web.Response:
        histories = self.board.histories(pl.Series([request.query.get("name", "")]))
        return web.json_response(body=await asyncio.to_thread(views.details_json, self.board.standing(), histories))

    async def metrics(self, _: web.Request) -> web.Response:
        standing, limit = self.board.standing(), self.settings.metric_streams
        body = metrics.service_metrics(standing, self.vitals, limit)
        body += await asyncio.to_thread(metrics.stream_metrics, standing, limit)
        return web.Response(body=body, headers={"Content-Type": _METRICS_TYPE})

    async def health(self, _: web.Request) -> web.Response:
        return _probe(self.vitals.why_unhealthy())

    async def readiness(self, _: web.Request) -> web.Response:
        return _probe(self.vitals.why_unready())


def _probe(problem: str | None) -> web.Response:
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")
