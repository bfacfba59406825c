"""The real broker, started once for all the tests that need it."""

import signal

import pytest

from deploy.broker import Broker, free_port, missing_programs

# The cleaner wakes often, so that a test can see a topic compacted.
SETTINGS = {"auto.create.topics.enable": "false", "log.cleaner.backoff.ms": 500}


def require_java():
    if complaint := missing_programs():
        pytest.skip(complaint)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    require_java()
    broker = Broker(tmp_path_factory.mktemp("broker"), {"PLAINTEXT": free_port()}, SETTINGS)
    try:
        broker.start()
        yield broker
    finally:
        broker.stop(signal.SIGKILL)


@pytest.fixture
def desk(broker, tmp_path):
    from tests.desk import Desk

    if broker.process.poll() is not None:  # an earlier test killed it
        broker.start()
    desk = Desk(broker, tmp_path)
    yield desk
    desk.close()
    for daemon in desk.daemons:  # pytest shows this if the test failed
        print(daemon.log.name, *daemon.log.read_text().splitlines()[-30:], sep="\n")
