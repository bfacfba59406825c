"""Real Prometheus and Alertmanager on loopback, with the shipped configuration."""

import json
import shutil
import socket
import subprocess
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


def needs(*names):
    """The first of a program's names that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def shipped(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def alertmanager_config():
    """The shipped routes, with the example receivers."""
    return shipped("prometheus/alertmanager.yml") | shipped("prometheus/receivers.example.yml")


@contextmanager
def _serving(program, config, folder, *flags):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    file = folder / f"{Path(program).name}.yml"
    file.write_text(yaml.safe_dump(config))
    command = [program, f"--config.file={file}", f"--web.listen-address={address}", *flags]
    with file.with_suffix(".log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield address
        finally:
            process.kill()


def alertmanager(folder, webhook):
    """Each receiver posts to the path of its own name."""
    config = shipped("prometheus/alertmanager.yml")
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": f"{webhook}/{receiver['name']}"}]
    flags = f"--storage.path={folder / 'alerts'}", "--cluster.listen-address="
    return _serving(needs("prometheus-alertmanager", "alertmanager"), config, folder, *flags)


def prometheus(folder, daemon, alerts):
    config = shipped("prometheus/prometheus.yml")
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alerts]}]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [daemon]}]
    flags = f"--storage.tsdb.path={folder / 'samples'}", "--rules.alert.resend-delay=1s"
    return _serving(needs("prometheus"), config, folder, *flags)


def query(address, expression):
    """The series that hold a number. None while Prometheus is starting."""
    url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return [each for each in json.load(reply)["data"]["result"] if each["value"][1] != "NaN"]
    except OSError as error:
        assert getattr(error, "code", 503) == 503, f"{expression}: {error.read()}"  # noqa: PT017
        return None
