import asyncio

import aiohttp
import pytest
from pydantic import ValidationError

from streamer.errors import RefusedError
from streamer.watch.board import Board
from streamer.watch.server import serve
from streamer.watch.settings import HttpSettings
from streamer.watch.vitals import Vitals

ANY_PORT = HttpSettings().on_port(0)


def answer(path, vitals=None, method="GET"):
    async def ask():
        async with serve(Board(), vitals or Vitals(), ANY_PORT) as url, aiohttp.request(method, url + path) as reply:
            return reply.status, await reply.text()

    return asyncio.run(ask())


def test_probes_give_their_reason():
    vitals = Vitals(why_unready=lambda: "recovering")
    assert answer("healthz", vitals) == (200, "ok\n")
    assert answer("readyz", vitals) == (503, "recovering\n")
    assert answer("healthz", Vitals(why_unhealthy=lambda: "no broker")) == (503, "no broker\n")


@pytest.mark.parametrize("path", ["", "overview", "stream?name=unknown", "metrics"])
def test_an_empty_board_can_be_read_and_not_written(path):
    assert answer(path)[0] == 200
    assert answer(path, method="POST")[0] == 405


def test_a_busy_port_is_refused_by_name():
    async def twice():
        async with serve(Board(), Vitals(), ANY_PORT) as url, serve(Board(), Vitals(), HttpSettings(listen=url[7:-1])):
            pass

    with pytest.raises(
        RefusedError, match=r"http\.listen: cannot listen on 127\.0\.0\.1:.*in use.*REGIMED_HTTP__LISTEN="
    ):
        asyncio.run(twice())


@pytest.mark.parametrize("listen", [":9464", "9464", "localhost", "localhost:70000", "http://localhost:1"])
def test_listen_needs_a_host_and_a_port(listen):
    with pytest.raises(ValidationError, match="not a host and port"):
        HttpSettings(listen=listen)
