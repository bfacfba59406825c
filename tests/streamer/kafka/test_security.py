"""TLS and SASL, against a broker of their own that asks for them."""

import asyncio
import signal
import subprocess

import pytest

from deploy.broker import Broker, free_port
from streamer.errors import RefusedError
from streamer.kafka import clients
from streamer.kafka.settings import KafkaSettings
from tests.broker_fixtures import SETTINGS, require_java
from tests.desk import Desk
from tests.streamer.kafka.rig import assert_published, first_bars, replayed, watch_market

PASSWORD = "s3cret-for-a-test"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


def login_settings(listener):
    module, prefix = "org.apache.kafka.common.security", f"listener.name.{listener.lower()}"
    return {
        f"{prefix}.plain.sasl.jaas.config": f'{module}.plain.PlainLoginModule required user_desk="{PASSWORD}";',
        f"{prefix}.scram-sha-256.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        f"{prefix}.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
    }


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """One self-signed certificate is the broker's, the client's and the authority."""
    require_java()
    folder = tmp_path_factory.mktemp("guarded")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", "key.pem", "-out", "cert.pem"], cwd=folder, check=True, capture_output=True
    )
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "cert.pem").read_text())
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "cert.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
    }
    listeners = {protocol: free_port() for protocol in ("PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    broker = Broker(
        folder, listeners, SETTINGS | settings | login_settings("SASL_SSL") | login_settings("SASL_PLAINTEXT")
    )
    try:
        broker.start(*(f"--add-scram={mechanism}=[name=desk,password={PASSWORD}]" for mechanism in MECHANISMS[1:]))
        yield broker
    finally:
        broker.stop(signal.SIGKILL)


def reaching(broker, protocol, **keys):
    tls = {"tls": True, "ca_file": str(broker.folder / "cert.pem")} if protocol.endswith("SSL") else {}
    return {"bootstrap_servers": f"127.0.0.1:{broker.listeners[protocol]}"} | tls | keys


def count_brokers(keys):
    async def ask():
        async with clients.admin(KafkaSettings(**keys)) as admin:
            return len((await admin.describe_cluster())["brokers"])

    return clients.run_command(asyncio.wait_for(ask(), 60))


@pytest.mark.parametrize("protocol", ["SASL_SSL", "SASL_PLAINTEXT"])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_each_mechanism_logs_in_and_a_wrong_password_is_named(guarded, tmp_path, protocol, mechanism):
    (tmp_path / "secret").write_text(f"{PASSWORD}\n")
    login = reaching(guarded, protocol, sasl=mechanism, username="desk")
    assert count_brokers(login | {"password_file": tmp_path / "secret"}) == 1
    with pytest.raises(RefusedError, match="refused our login") as refusal:
        count_brokers(login | {"password": "mistaken"})
    assert "mistaken" not in str(refusal.value)


def test_a_client_certificate_is_presented(guarded):
    own = {"cert_file": guarded.folder / "cert.pem", "key_file": guarded.folder / "key.pem"}
    assert count_brokers(reaching(guarded, "SSL", **own)) == 1
    with pytest.raises(RefusedError, match=r"kafka\.tls"):
        count_brokers(reaching(guarded, "SSL"))


def test_a_broker_that_no_trusted_authority_vouches_for_is_refused(guarded):
    with pytest.raises(RefusedError, match="not trusted"):
        count_brokers(reaching(guarded, "SSL", ca_file=None))


@pytest.mark.parametrize("protocol", ["SSL", "SASL_PLAINTEXT"])
def test_forgetting_tls_or_sasl_is_pointed_out(guarded, protocol):
    with pytest.raises(RefusedError, match=r"kafka\.tls and kafka\.sasl"):
        count_brokers({"bootstrap_servers": f"127.0.0.1:{guarded.listeners[protocol]}"})


def test_the_daemon_runs_over_tls_with_a_password_from_the_environment_and_never_shows_it(
    guarded, tmp_path, monkeypatch
):
    monkeypatch.setenv("REGIMED_KAFKA__PASSWORD", PASSWORD)
    monkeypatch.setenv("REGIMED_KAFKA__USERNAME", "desk")
    monkeypatch.setenv("REGIMED_KAFKA__SASL", "SCRAM-SHA-512")
    desk = Desk(guarded, tmp_path)
    try:
        watch_market(desk, **reaching(guarded, "SASL_SSL"))
        desk.send(ticks := first_bars(120))
        assert_published(desk, replayed(desk.config, ticks), daemon := desk.start())
        checked = desk.command("check")
    finally:
        desk.close()
    assert checked.returncode == 0
    assert PASSWORD not in daemon.log.read_text() + checked.stdout + checked.stderr
