"""A feed that runs while faults are made, and the comparison of what was published with an offline replay."""

import json
import sys
import threading
from datetime import timedelta

import polars as pl
from polars.testing import assert_frame_equal

from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.feeds.simulator import Market, simulate
from streamer.records import Output, to_json
from tests.desk import until

# Hourly bars, so that the timer closes none, however long a fault lasts.
MARKET = Market(bar=timedelta(hours=1), ticks_per_bar=3)
KINDS = ("scores", "alerts", "surfaces", "forecasts")
FAULTY = (sys.executable, "-m", "tests.streamer.kafka.faulty")


def watch_market(desk, market=MARKET, **kafka):
    desk.configure(
        detector={"bar": f"{market.bar.total_seconds():.0f}s"},
        baskets=market.baskets,
        forecasts={"streams": ["ALPHA"]},
        kafka={"snapshot_every": "1s"} | kafka,
    )


def first_bars(count, market=MARKET):
    return next(simulate(market, count))


def start_faulty(desk, moment, nth, how="SIGKILL"):
    return desk.start(launcher=FAULTY, FAULT=f"{moment}:{nth}:{how}")


class Load:
    """Sends 350 bars at once, so that the first alerts are near, and then a steady flow."""

    def __init__(self, desk, market=MARKET, keyed=True, bars_per_second=40):
        self._desk, self.keyed, self._pause = desk, keyed, 2 / bars_per_second
        self._bars, self._sent, self._stop = simulate(market, 2), [], threading.Event()
        self._failure = None
        self._send(175)
        self._thread = threading.Thread(target=self._flow, daemon=True)
        self._thread.start()

    def _send(self, batches):
        self._sent += (due := [next(self._bars) for _ in range(batches)])
        self._desk.send(pl.concat(due), keyed=self.keyed)

    def _flow(self):
        try:
            while not self._stop.wait(self._pause):
                self._send(1)
        except Exception as error:
            self._failure = error
            raise  # shown at once, or a feed that has died would look like a daemon that has

    def stop(self):
        self._stop.set()
        self._thread.join()

    def finish(self):
        """All the ticks that were sent: 700 bars at the least."""
        self.stop()
        assert not self._failure
        self._send(max(1, 350 - len(self._sent)))
        return pl.concat(self._sent)


def replayed(config, ticks, history=None):
    """The output of one unbroken engine. The last bars stay open, as they do live."""
    engine = Engine(config)
    if history is not None:
        engine.prime([route(history, config)])
    return engine.process(route(ticks, config))


def finished(config, ticks):
    """The scores of a file replay, last bars included, as they would be published."""
    engine = Engine(config)
    return list(map(json.loads, to_json(Output.concat([engine.process(route(ticks, config)), engine.finish()]).scores)))


def progress(desk, scores=20):
    """Waits for so many more scores."""
    wanted = len(desk.messages("scores")) + scores
    until(lambda: len(desk.messages("scores")) >= wanted)


def aborted(desk):
    """How many scores were sent to Kafka and never committed. Only meaningful when nothing runs."""
    return len(desk.messages("scores", "read_uncommitted")) - len(desk.messages("scores"))


def assert_published(desk, expected, *daemons, rejects=0):
    """Each record exactly once and in its stream's order, to the byte. It stops the daemons, so none can follow."""

    def nothing_is_missing():
        return all(len(desk.messages(kind)) >= len(getattr(expected, kind)) for kind in KINDS)

    until(lambda: nothing_is_missing() or any(daemon.process.poll() is not None for daemon in daemons))
    assert [daemon.stop() for daemon in daemons] == [0] * len(daemons)
    for kind in KINDS:
        wanted = getattr(expected, kind)
        found = [(message.key().decode(), message.value()) for message in desk.messages(kind)]
        assert_frame_equal(_by_stream(found), _by_stream(zip(wanted["stream"], to_json(wanted), strict=True)))
    assert len(desk.messages("rejects")) == len(expected.rejects) + rejects


def _by_stream(records):
    frame = pl.DataFrame(list(records), schema={"stream": pl.String, "record": pl.Binary}, orient="row")
    return frame.cast(pl.String).sort("stream", maintain_order=True)
