import json
import os
import re
import socket
import subprocess
import sys
import urllib.request


def test_the_demo_alerts_once_and_serves_every_part_although_its_port_is_busy():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        listen = {"REGIMED_HTTP__LISTEN": f"127.0.0.1:{busy.getsockname()[1]}"}
        command = [sys.executable, "-m", "streamer", "demo", "--seconds", "3"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | listen) as demo:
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
