"""The live page and the report, in a real browser."""

import asyncio
import shutil
import threading
from contextlib import AsyncExitStack

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from streamer.records import Output
from streamer.watch.board import Board
from streamer.watch.history import Whole
from streamer.watch.server import serve
from streamer.watch.settings import HttpSettings
from streamer.watch.views import report
from streamer.watch.vitals import Vitals
from tests.streamer.watch.outputs import alert, at, output, score

AWKWARD = ["<script>", "</script><img src=x onerror=alert(1)>", "a&b=c#d +%/$script", "<!--", "__proto__"]
DISABLED = "gpu", "quic", "background-networking", "component-update", "sync"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[f"--disable-{each}" for each in DISABLED])


@pytest.fixture
def page(browser):
    """Fails the test on a script error, on anything that the page's policy blocks, and on a request to elsewhere."""
    page, faults = browser.new_page(viewport={"width": 1500, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and "ERR_CONN" not in line.text and faults.append(line.text))
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1", "file:")) or faults.append(sent.url))
    yield page
    page.close()
    assert not faults


class Live:
    """A server on a loop of its own."""

    def __init__(self):
        self.board, self.vitals, self._stack = Board(), Vitals(), AsyncExitStack()
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.url = self._run(self._stack.enter_async_context(serve(self.board, self.vitals, HttpSettings().on_port(0))))

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def take(self, output):
        self.loop.call_soon_threadsafe(self.board.take, output)

    def stop(self):
        self._run(self._stack.aclose())


@pytest.fixture
def live():
    live = Live()
    yield live
    live.stop()
    live.loop.call_soon_threadsafe(live.loop.stop)


@pytest.fixture(params=["live", "report"])
def show(request, page, tmp_path):
    def show(output):
        if request.param == "live":
            live = request.getfixturevalue("live")
            live.take(output)
            return page.goto(live.url)
        board = Board(Whole)
        board.take(output)
        (tmp_path / "report.html").write_text(report(board, "<b>.csv", "<i>done"), "utf-8")
        return page.goto((tmp_path / "report.html").as_uri())

    return show


def test_symbols_stay_text(page, show):
    scores = [score(name, bar, 9.0 - rank, regime_label=name) for rank, name in enumerate(AWKWARD) for bar in range(9)]
    show(output(scores=scores, alerts=[alert(name, 5) for name in AWKWARD]))
    expect(page.locator(".row b")).to_have_text(AWKWARD)
    for rank, name in enumerate(AWKWARD):
        page.locator(".row").nth(rank).click()
        expect(page.locator("h1")).to_have_text(name)
        expect(page.locator(".headline p")).to_have_text(f"drift of {name} rose")
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_a_stream_shows_its_regimes_alerts_surface_and_forecast(page, show):
    bars = range(90)
    patch = {"iv": 0.2, "forecast": 0.21, "slope": 0.5, "slope_error": 0.1, "residual": 0.01}
    forecast = {"horizon": 20, "volatility": 0.01, "low": 0.005, "high": 0.02, "coverage": 0.8, "skill": -0.03}
    show(
        output(
            scores=[
                score("A", bar, regime=bar // 30 % 2, regime_label=("calm", "storm")[bar // 30 % 2]) for bar in bars
            ],
            alerts=[alert("A", 30), alert("A", 60, "shape", "minor")],
            surfaces=[{"stream": "A", "time": at(89), "delta": delta} | patch for delta in (0.25, 0.5, 0.75)],
            forecasts=[{"stream": "A", "time": at(bar), "similar_times": [at(6)]} | forecast for bar in bars],
        )
    )
    expect(page.locator(".regime text")).to_have_text(["calm", "storm", "calm"])
    first, second, third = page.eval_on_selector_all(".regime", "all => all.map(each => each.style.cssText)")
    assert first == third != second
    expect(page.locator("#feed p")).to_have_text(["shape of A rose", "drift of A rose"])
    expect(page.locator("h3")).to_contain_text(
        ["at the money", "Score", "Smile", "Persistence", "less its", "over 20 bars"]
    )
    expect(page.locator("main")).to_contain_text("Skill against an EWMA: -3%. Most similar past: 2024-01-01 00:01:00")


def test_a_regime_is_shaded_from_its_onset_under_the_name_it_settled_on(page, show):
    scores = [score("A", bar) for bar in range(60)]
    scores += [score("A", bar, state="relearning", regime=7, regime_label="unsure") for bar in range(60, 80)]
    scores += [score("A", bar, regime=1, regime_label="storm") for bar in range(80, 100)]
    show(output(scores=scores, alerts=[alert("A", 60) | {"onset": at(50)}]))
    expect(page.locator(".regime text")).to_have_text(["calm", "storm"])
    calm, storm = page.eval_on_selector_all(".regime rect", "all => all.map(each => each.width.baseVal.value)")
    assert calm == pytest.approx(storm)


def test_a_blind_stream_does_not_read_as_calm(page, show):
    show(output(scores=[score("A", 1, None, state="warming", threshold=None, regime=None, regime_label=None)]))
    expect(page.locator(".headline")).to_contain_text("Warming up")
    expect(page.locator(".row .score")).to_have_text("–")  # noqa: RUF001


def test_five_thousand_streams_make_a_few_rows_and_can_be_searched(page, show):
    show(output(scores=[score(f"S{number}", 1, number / 1000) for number in range(5_000)]))
    expect(page.locator(".row b").first).to_have_text("S4999")
    assert page.locator(".row").count() < 30
    page.locator("#ranking").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(page.locator(".row b").last).to_have_text("S0")
    page.fill("#search", "s1234")
    expect(page.locator(".row b")).to_have_text(["S1234"])


def test_hovering_reads_and_dragging_zooms(page, show):
    show(output(scores=[score("A", bar) for bar in range(100)]))
    expect(page.locator(".legend").first).to_have_text("close 199")
    page.locator("svg").first.hover(position={"x": 9, "y": 50})
    expect(page.locator(".legend").first).to_have_text("calm · 2023-12-31 24:00close 100")
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(700, 300)
    page.mouse.up()
    page.mouse.move(0, 0)
    expect(page.locator(".legend").first).not_to_contain_text("close 199")
    page.get_by_text("Zoom out").click()
    expect(page.locator(".legend").first).to_have_text("close 199")


def test_a_reading_outlasts_a_redraw(page, live):
    live.take(output(scores=[score("A", bar) for bar in range(100)]))
    page.goto(live.url)
    page.locator("svg").first.hover(position={"x": 9, "y": 50})
    live.take(output(scores=[score("A", 100, regime_label="storm")]))
    expect(page.locator(".heading")).to_contain_text("storm")
    expect(page.locator(".legend").first).to_contain_text("close 100")


@pytest.mark.parametrize(
    ("stride", "labels"),
    [(1, ["00:02", "00:04"]), (360, ["12:00", "2024-01-02"]), (8_640, ["2024-01-18"]), (864_000, ["2030", "2035"])],
)
def test_the_time_axis_is_labelled_at_round_times(page, show, stride, labels):
    show(output(scores=[score("A", bar * stride, price=1.0) for bar in range(100)]))
    expect(page.locator("svg").first.locator(".tick")).to_contain_text(labels)


@pytest.mark.parametrize("show", ["report"], indirect=True)
def test_a_report_counts_each_streams_alerts_and_marks_the_chosen_one(page, show):
    scores = [score(name, bar, value) for name, value in {"A": 3.0, "B": 2.0, "C": 1.0}.items() for bar in range(9)]
    show(output(scores=scores, alerts=[alert("A", 3, "shape", "minor"), alert("B", 4), alert("A", 6)]))
    expect(page.locator(".row .count")).to_have_text(["2 alerts", "1 alert", ""])
    expect(page.locator(".headlined")).to_have_class("major headlined")
    page.locator("#feed .minor").click()
    expect(page.locator(".headlined")).to_have_class("minor headlined")


def test_the_live_page_follows_alerts_and_says_when_it_cannot(page, live):
    page.goto(live.url)
    expect(page.locator("#status")).to_have_text("live")
    live.take(output(scores=[score("A", 1, 5.0), score("B")], alerts=[alert("B")]))
    expect(page.locator("h1")).to_have_text("B")
    live.take(output(scores=[score("B", 2, None, state="stale")]))
    expect(page.locator(".headline")).to_contain_text("No ticks are arriving")
    live.vitals.why_unhealthy = lambda: "the brokers do not answer"
    expect(page.locator("#status")).to_have_text("the brokers do not answer")
    live.stop()
    expect(page.locator("#status")).to_contain_text("out of date")


def test_the_report_stays_small_for_a_million_bars():
    board, random = Board(Whole), np.random.default_rng(0)
    batch = output(scores=[score("A")]).scores.gather(np.zeros(250_000, int))
    for first in range(0, 1_000_000, len(batch)):
        later = pl.duration(seconds=pl.int_range(pl.len()) + first, time_unit="ns")
        noise = {name: random.exponential(size=len(batch)) for name in ("price", "score", "score_ema")}
        board.take(Output(scores=batch.with_columns(pl.col("time") + later, **noise)))
    assert len(report(board, "", "")) < 400_000
