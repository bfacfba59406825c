"""The `[kafka]` section."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, SecretStr, model_validator

from streamer.errors import RefusedError
from streamer.section import Duration, Section

# Kafka's rule for topic names, less the room that our suffixes take.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=230)]

OutputKind = Literal["scores", "alerts", "surfaces", "forecasts", "rejects"]
_ADDRESS = r"(\[[\w:.%]+\]|[\w.-]+)(:[0-9]{1,5})?"


class KafkaSettings(Section):
    bootstrap_servers: str = Field("127.0.0.1:9092", min_length=1)
    group: Name = "regimed"
    input: tuple[Name, ...] = Field(("ticks",), min_length=1)
    output_prefix: Name = "regime"
    start: Literal["earliest", "latest"] = "earliest"
    patience: Duration = timedelta(seconds=2)
    snapshot_every: Duration = timedelta(minutes=1)
    evict_after: Duration = timedelta(days=7)
    session_timeout: Duration = timedelta(seconds=10)

    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.sasl and not (self.username and bool(self.password) != bool(self.password_file)):
            raise ValueError("sasl needs a username, and either password or password_file")
        if not self.sasl and (self.username or self.password or self.password_file):
            raise ValueError("a username or password needs sasl, to name the mechanism")
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("ca_file, cert_file and key_file need tls = true")
        if not all(re.fullmatch(_ADDRESS, address.strip()) for address in self.bootstrap_servers.split(",")):
            raise ValueError('bootstrap_servers must look like "host:9092,other:9092"')
        if len(set(self.input)) < len(self.input):
            raise ValueError("input names a topic twice")
        if {*self.input} & {*self.internal_topics, *map(self.output, get_args(OutputKind))}:
            raise ValueError("input names one of our own topics")
        return self

    def read_password(self) -> str | None:
        if self.password_file is None:
            return self.password.get_secret_value() if self.password else None
        try:
            return self.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeError):
            raise RefusedError(f"kafka.password_file: {self.password_file} cannot be read as text") from None

    def output(self, kind: str) -> str:
        return f"{self.output_prefix}.{kind}"

    @property
    def state_topic(self) -> str:
        return f"{self.group}.state"

    @property
    def journal_topic(self) -> str:
        return f"{self.group}.journal"

    @property
    def exchange_topic(self) -> str:
        return f"{self.group}.exchange"

    @property
    def internal_topics(self) -> tuple[str, ...]:
        return self.state_topic, self.journal_topic, self.exchange_topic
