"""A simulated shift goes through the real broker, the daemon, Prometheus and Alertmanager, to a webhook."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

import jsonschema
import polars as pl

from streamer.feeds.simulator import Market, simulate
from streamer.records import SCHEMAS
from tests.deploy.programs import DEPLOY, alertmanager, prometheus, query
from tests.desk import until


@contextmanager
def webhook():
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]
            received.extend(alert | {"path": self.path} for alert in alerts)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def dashboard_queries(chain):
    """Each query of each panel, annotation and variable, with the variables filled in as Grafana would."""
    for file in (DEPLOY / "grafana/dashboards").glob("*.json"):
        board = json.loads(file.read_text("utf-8"))
        stream = chain if file.stem == "surfaces" else "ALPHA"
        targets = [target for panel in board["panels"] for target in panel["targets"]]
        expressions = [each["expr"] for each in targets + board["annotations"].get("list", [])]
        listed = re.findall(r"label_values\((\w+), stream\)", json.dumps(board["templating"]))
        expressions += [f'{metric}{{stream="$stream"}}' for metric in listed]
        for expression in expressions:
            yield expression.replace("$stream", stream).replace("$__rate_interval", "5m")


def subscriber_prints(desk):
    """The first line from the example in the docs."""
    [example] = re.findall(r"```py\n(.*?)```", (DEPLOY.parent / "docs/topics.md").read_text("utf-8"), re.DOTALL)
    example = example.replace("127.0.0.1:9092", desk.broker.address).replace("regime.alerts", f"{desk.name}.alerts")
    with subprocess.Popen([sys.executable, "-u", "-c", example], stdout=subprocess.PIPE, text=True) as process:
        try:
            return process.stdout.readline()
        finally:
            process.kill()


def test_a_shift_reaches_the_desk_and_every_dashboard(desk, tmp_path):
    market = Market(symbols=2)
    bars = simulate(market, bars_per_batch=1)
    desk.configure(baskets=market.baskets, forecasts={"streams": ["ALPHA"]}, kafka={"snapshot_every": "2s"})
    daemon = desk.start().ready()
    with (
        webhook() as (hook, received),
        alertmanager(tmp_path, hook) as alerts,
        prometheus(tmp_path, f"127.0.0.1:{daemon.port}", alerts) as samples,
    ):
        desk.send(pl.concat(islice(bars, 350)))
        until(lambda: query(samples, 'regimed_state{stream="ALPHA"}'))
        assert not query(samples, 'ALERTS{alertname="RegimeShift", stream="ALPHA"}')

        desk.send(pl.concat(islice(bars, 600)))  # ALPHA's volatility triples at bar 400, the chain changes at 850
        desk.send_messages([b"not a tick"])
        wanted = {"alertname": "RegimeShift", "stream": "ALPHA"}.items()
        [shift, *_] = until(lambda: [each for each in received if wanted <= each["labels"].items()])
        assert shift["path"] == "/desk-pager"
        assert shift["annotations"]["summary"] == "ALPHA changed regime: volatility"

        chain = until(lambda: desk.read("surfaces"))[0]["stream"]
        empty = set(dashboard_queries(chain))
        assert len(empty) > 30

        deadline = time.monotonic() + 60
        while empty := {each for each in empty if not query(samples, each)}:
            assert time.monotonic() < deadline, empty
            desk.send(next(bars))  # or the streams would go stale, and have no score
            time.sleep(0.2)

    schema = json.loads((DEPLOY / "topics.schema.json").read_text("utf-8"))
    for kind in SCHEMAS:
        records = until(lambda kind=kind: desk.read(kind))
        validator = jsonschema.Draft202012Validator(schema["$defs"][kind] | {"additionalProperties": False})
        for record in records[:: len(records) // 200 + 1]:
            validator.validate(record)
    assert subscriber_prints(desk) in [f"{each['stream']} {each['message']}\n" for each in desk.read("alerts")]
