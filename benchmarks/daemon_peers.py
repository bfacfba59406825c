"""
What the daemon is measured against. Each reads the topic `<name>.ticks`:

    python benchmarks/daemon_peers.py decode|relay|quix ADDRESS NAME TICKS

`decode` and `quix` print the seconds from their first tick to their last. `quix` runs in an environment of its own.
"""

import asyncio
import sys
import tempfile
import time
from datetime import UTC, datetime

BAR_SECONDS = 10


def tick_decoder():
    import msgspec

    tick = msgspec.defstruct("Tick", [("time", datetime), ("symbol", str), ("price", float, 0.0), ("size", float, 0.0)])
    return msgspec.json.Decoder(tick).decode


def consumer_of(address, name):
    from aiokafka import AIOKafkaConsumer

    return AIOKafkaConsumer(
        f"{name}.ticks",
        bootstrap_servers=address,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        max_partition_fetch_bytes=2 << 20,
    )


async def decode(address, name, ticks):
    """A bare loop that only decodes."""
    parse, began = tick_decoder(), None
    async with consumer_of(address, name) as consumer:
        while ticks > 0:
            for records in (await consumer.getmany(timeout_ms=100)).values():
                began = began or time.perf_counter()
                ticks -= len([parse(record.value) for record in records])
        print(time.perf_counter() - began)


async def relay(address, name, _):
    """For each tick that closes a bar, one record, in a transaction with the offsets."""
    import msgspec
    from aiokafka import AIOKafkaProducer

    parse, bars = tick_decoder(), {}
    producer = AIOKafkaProducer(bootstrap_servers=address, transactional_id=name, retry_backoff_ms=20)
    async with consumer_of(address, name) as consumer, producer:
        while True:
            closed, batches = [], await consumer.getmany(timeout_ms=100)
            for tick in (parse(record.value) for records in batches.values() for record in records):
                bar = tick.time.timestamp() // BAR_SECONDS
                if bars.get(tick.symbol, bar) < bar:
                    score = {"time": datetime.fromtimestamp(bar * BAR_SECONDS, UTC)}
                    closed.append((tick.symbol.encode(), msgspec.json.encode(score)))
                bars[tick.symbol] = bar
            if closed:
                async with producer.transaction():
                    sent = [await producer.send(f"{name}.scores", score, symbol) for symbol, score in closed]
                    await asyncio.gather(*sent)  # first, or the broker would have the records sent again
                    offsets = {partition: records[-1].offset + 1 for partition, records in batches.items()}
                    await producer.send_offsets_to_transaction(offsets, name)


def quix(address, name, ticks):
    """Only open, high, low and close, exactly once."""
    from quixstreams import Application
    from quixstreams.dataframe.windows import First, Last, Max, Min

    began = None

    def event_time(tick, *_):
        nonlocal began, ticks
        began, ticks = began or time.perf_counter(), ticks - 1
        if not ticks:
            print(time.perf_counter() - began)
            app.stop()
        return int(1000 * datetime.fromisoformat(tick["time"]).timestamp())

    with tempfile.TemporaryDirectory() as state:
        app = Application(
            address,
            consumer_group=f"{name}.quix",
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            state_dir=state,
            loglevel="ERROR",
        )
        trades = app.dataframe(app.topic(f"{name}.ticks", timestamp_extractor=event_time))
        bars = trades.tumbling_window(1000 * BAR_SECONDS)
        bars = bars.agg(open=First("price"), high=Max("price"), low=Min("price"), close=Last("price")).final()
        bars.to_topic(app.topic(f"{name}.bars"))
        app.run()


if __name__ == "__main__":
    peer, address, name, ticks = sys.argv[1:]
    if peer == "quix":
        quix(address, name, int(ticks))
    else:
        asyncio.run({"decode": decode, "relay": relay}[peer](address, name, int(ticks)))
