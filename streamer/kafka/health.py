"""The answers to `/healthz` and `/readyz`. A service that cannot see the market must never look like a calm market."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from streamer import logs
from streamer.feeds.explain import advise
from streamer.watch.vitals import Vitals

STALLED_AFTER = 60.0  # seconds
_UNREADABLE_AFTER = 10  # messages in a row


@dataclass
class Health:
    vitals: Vitals
    broker_trouble: str | None = None  # until the brokers next answer
    task_trouble: str | None = None  # until every task is running again
    joined: bool = False
    recovering: set[int] = field(default_factory=set)
    _waiting_since: dict[tuple[str, int], tuple[int, float]] = field(default_factory=dict)
    _unreadable: int = 0
    _complained: float = -STALLED_AFTER

    def __post_init__(self) -> None:
        self.vitals.why_unhealthy, self.vitals.why_unready = self.why_unhealthy, self.why_unready

    def why_unhealthy(self) -> str | None:
        stalled = [
            place for place, (_, since) in self._waiting_since.items() if time.monotonic() - since > STALLED_AFTER
        ]
        lag = f"lag without progress on {stalled[0][0]}, partition {stalled[0][1]}" if stalled else None
        return self.broker_trouble or self.task_trouble or lag

    def why_unready(self) -> str | None:
        if reason := self.why_unhealthy():
            return reason
        if not self.joined:
            return "joining the group"
        if self.recovering:
            return f"recovering partitions {sorted(self.recovering)}"
        if self._unreadable >= _UNREADABLE_AFTER:
            return f"none of the last {self._unreadable} messages was a tick: `regimed check` shows how they are read"
        return None

    def note_brokers_answered(self, input_trouble: str | None) -> None:
        if input_trouble and input_trouble != self.broker_trouble:
            logs.error("input unreadable", cause=input_trouble)
        self.broker_trouble = input_trouble
        if self.joined and not self.recovering:
            self.task_trouble = None

    def note_position(self, partition: tuple[str, int], position: int, lag: int) -> None:
        self.vitals.lag[partition] = lag
        if not lag:
            self._waiting_since.pop(partition, None)
        elif self._waiting_since.get(partition, (None,))[0] != position:
            self._waiting_since[partition] = position, time.monotonic()

    def forget(self, partition: tuple[str, int]) -> None:
        self.vitals.lag.pop(partition, None)
        self._waiting_since.pop(partition, None)

    def note_decoded(self, ticks: int, unreadable: int, skipped: int, fruitless: Sequence[bytes | None]) -> None:
        """`fruitless` are a few messages of a batch that gave no tick."""
        self.vitals.ticks += ticks
        self.vitals.skipped += skipped
        self._unreadable = 0 if ticks else self._unreadable + unreadable
        # Heartbeats alone are what a closed market sends, so they get the log line but do not fail a probe.
        only_skipped = skipped and not self.vitals.ticks and self.vitals.skipped >= 10 * _UNREADABLE_AFTER
        only_junk = unreadable and self._unreadable >= _UNREADABLE_AFTER
        if (only_junk or only_skipped) and time.monotonic() - self._complained > STALLED_AFTER:
            self._complained = time.monotonic()
            logs.error(
                "no message parses as a tick",
                rejected=self._unreadable,
                skipped=self.vitals.skipped,
                hint=f"{advise(fruitless)} `regimed check` shows how messages are read.",
            )
