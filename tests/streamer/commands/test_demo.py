import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from itertools import islice

import polars as pl

from streamer.config import load_config
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.feeds.script import CYCLE
from streamer.feeds.simulator import Market, simulate
from streamer.offline.demo import DETECTOR


def test_each_scripted_change_is_found_within_250_bars():
    market = Market()
    config = load_config(detector=DETECTOR, baskets=market.baskets)
    alerts = Engine(config).process(route(pl.concat(islice(simulate(market, CYCLE // 10), 10)), config)).alerts
    for change in market.script(range(CYCLE)):
        soon = pl.col("time").is_between(change.time, change.time + 250 * market.bar)
        assert len(alerts.filter(soon, pl.col("stream").str.starts_with(change.stream))), change


def test_the_demo_alerts_once_and_serves_every_part_despite_a_busy_port_and_a_real_feeds_settings():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        settings = {"REGIMED_HTTP__LISTEN": f"127.0.0.1:{busy.getsockname()[1]}", "REGIMED_STREAMS__LIMIT": "1"}
        command = [sys.executable, "-m", "streamer", "demo", "--seconds", "3"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | settings) as demo:
            url = re.search(r"http://\S+", demo.stdout.readline())[0]
            printed = ""
            while "The market is running" not in printed:
                printed += next(demo.stdout)
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            overview, metrics = json.load(opener.open(url + "overview")), opener.open(url + "metrics").read().decode()
            printed += demo.stdout.read()
    assert demo.returncode == 0
    assert printed.count("volatility of ALPHA rose") == 1
    assert printed.index("volatility of ALPHA rose") < printed.index("Adding the basket")
    assert {"ALPHA", "metals"} < set(overview["streams"]["stream"])
    assert 'regimed_alerts_total{stream="ALPHA",cause="volatility",severity="major"} 1\n' in metrics
    assert 'regimed_surface_slope{stream="INDEX' in metrics
    assert 'regimed_forecast_volatility{stream="ALPHA"}' in metrics


def test_ctrl_c_stops_the_demo():
    command = [sys.executable, "-m", "streamer", "demo", "--seconds", "20"]
    settings = {"REGIMED_HTTP__LISTEN": "127.0.0.1:0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | settings) as demo:
        demo.stdout.readline()
        demo.send_signal(signal.SIGINT)
    assert demo.returncode == -signal.SIGINT
