"""The `[http]` table of the configuration."""

import re

from pydantic import Field, field_validator

from streamer.section import Section


class HttpSettings(Section):
    listen: str = "127.0.0.1:9464"
    metric_streams: int = Field(5_000, ge=0)

    @field_validator("listen")
    @classmethod
    def _has_host_and_port(cls, listen: str) -> str:
        found = re.fullmatch(r"(\[[\w:.%]+\]|[\w.-]+):([0-9]{1,5})", listen)
        if not found or int(found[2]) > 65_535:
            raise ValueError(f'{listen!r} is not a host and port such as "127.0.0.1:9464"')
        return listen

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])

    def on_port(self, port: int) -> "HttpSettings":
        return self.model_copy(update={"listen": f"{self.listen.rpartition(':')[0]}:{port}"})
