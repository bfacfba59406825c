import re
import subprocess
import tomllib

import pytest
import yaml

from streamer.config import Config, load_config
from streamer.feeds.simulator import Market
from tests.deploy.programs import DEPLOY, alertmanager_config, needs, shipped

RULES = [rule for group in shipped("prometheus/rules.yml")["groups"] for rule in group["rules"] if "alert" in rule]


def succeeds(program, *arguments):
    done = subprocess.run([needs(program), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.mark.usefixtures("recwarn")  # on import, the SDK urges a format that older Grafanas cannot read
def test_generated_files_are_current():
    from deploy.generate import generated

    for path, text in generated().items():
        assert path.read_text("utf-8") == text, "run: python -m deploy.generate"


def test_the_rules_pass_their_unit_tests():
    succeeds("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    succeeds("promtool", "test", "rules", DEPLOY / "prometheus/rules_test.yml")


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_each_rule_is_described_tested_and_in_the_runbook(rule):
    assert rule["labels"].keys() >= {"kind", "severity"}
    assert rule["annotations"].keys() == {"summary", "description", "runbook"}
    assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"
    assert f"### {rule['alert']}\n" in (DEPLOY.parent / "docs/runbook.md").read_text("utf-8")
    cases = [case for test in shipped("prometheus/rules_test.yml")["tests"] for case in test["alert_rule_test"]]
    assert {"exp_alerts" in case for case in cases if case["alertname"] == rule["alert"]} == {True, False}


@pytest.mark.parametrize(
    ("kind", "severity", "receiver"),
    [
        ("market", "critical", "desk-pager"),
        ("market", "info", "desk"),
        ("health", "critical", "operations-pager"),
        ("health", "warning", "operations"),
    ],
)
def test_market_and_health_alerts_are_routed_apart(tmp_path, kind, severity, receiver):
    file = tmp_path / "alertmanager.yml"
    file.write_text(yaml.safe_dump(alertmanager_config()))
    labels = f"kind={kind}", f"severity={severity}"
    assert succeeds("amtool", "config", "routes", "test", f"--config.file={file}", *labels) == receiver


def test_compose_keeps_to_loopback_and_mounts_what_exists():
    services = shipped("compose.yml")["services"]
    ports = {name: port for name, service in services.items() for port in service.get("ports", ())}
    assert all(port.startswith("127.0.0.1:") for port in ports.values())
    for service in services.values():
        assert all((DEPLOY / volume.partition(":")[0]).exists() for volume in service.get("volumes", ()))
    wiring = (DEPLOY / "prometheus/prometheus.yml").read_text()
    for host, port in re.findall(r"targets: \[(\w+):(\d+)\]", wiring):
        assert ports[host].endswith(f":{port}")


def test_the_deployed_settings_are_valid():
    assert load_config(DEPLOY / "compose.toml").baskets == Market().baskets
    settings, deployment, _ = yaml.safe_load_all((DEPLOY / "kubernetes/regimed.yml").read_text())
    config = Config.model_validate(tomllib.loads(settings["data"]["config.toml"]))
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert container["ports"][0]["containerPort"] == config.http.port
