"""`make broker`: Kafka on 127.0.0.1:9092 in the foreground. Its topics outlive it, in .broker/."""

import contextlib
import signal
import sys

from deploy.broker import HOME, Broker, BrokerError, missing_programs


def main() -> None:
    if complaint := missing_programs():
        sys.exit(complaint)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    broker = Broker(HOME / "local", {"PLAINTEXT": 9092})
    try:
        with contextlib.suppress(KeyboardInterrupt):
            print("Starting Apache Kafka. The first start downloads its jars.", flush=True)
            process = broker.start()
            print(f"Kafka listens on {broker.address} and logs to {broker.log}. Ctrl-C stops it.", flush=True)
            sys.exit(process.wait())
    except BrokerError as error:
        sys.exit(str(error))
    finally:
        broker.stop()


main()
