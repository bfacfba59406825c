"""Messages in Confluent's wire format: a zero byte, a schema's id, then Avro. They become JSON for the mapping."""

import base64
import http.client
import io
import json
import urllib.error
import urllib.parse
import urllib.request
from functools import lru_cache
from typing import Any

import msgspec

from streamer.errors import RefusedError
from streamer.feeds.settings import MessageSettings

try:
    import fastavro
except ImportError:
    raise RefusedError("messages.schema_registry needs the Avro extra: pip install 'regimed[avro]'") from None

_TIMEOUT_SECONDS = 5
_MAX_SCHEMA_BYTES = 4 * 2**20
_NO_SUCH_SCHEMA = 40403  # the registry's own code, which tells this 404 from that of a wrong URL


class RegistryUnavailableError(OSError):
    """The registry could not be asked. The message may well be sound, so it must be tried again and not rejected."""


class Avro:
    def __init__(self, settings: MessageSettings) -> None:
        self._settings = settings
        self._schema = lru_cache(1024)(self._fetch_schema)

    def as_json(self, message: bytes) -> bytes:
        """Raises `ValueError` if the message is at fault. One that is not in the wire format is taken to be JSON."""
        if message[0] != 0:
            return message
        if len(message) < 5 or message[1] > 127:  # a registry answers a negative id as it does a wrong URL
            raise ValueError("no schema's id")
        schema = self._schema(int.from_bytes(message[1:5]))
        if schema is None:
            return message[5:]
        try:
            return msgspec.json.encode(fastavro.schemaless_reader(io.BytesIO(message[5:]), schema))
        except Exception as error:  # fastavro has no error of its own for damaged data
            raise ValueError(f"not Avro of its schema ({type(error).__name__})") from None

    def _fetch_schema(self, number: int) -> Any:
        """None stands for a JSON schema, whose messages need no translation."""
        entry = self._ask(f"schemas/ids/{number}")
        if entry.get("schemaType") == "JSON":
            return None
        if entry.get("schemaType", "AVRO") != "AVRO":
            raise ValueError(f"schema {number} is neither Avro nor JSON")
        try:
            return self._parse(entry, {}, set())
        except (fastavro.schema.SchemaParseException, KeyError, TypeError) as error:
            raise ValueError(f"schema {number} is not valid Avro ({error})") from None

    def _parse(self, entry: dict[str, Any], named: dict[str, Any], fetched: set[str]) -> Any:
        for reference in entry.get("references") or ():
            path = f"subjects/{urllib.parse.quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in fetched:
                fetched.add(path)
                self._parse(self._ask(path), named, fetched)
        return fastavro.parse_schema(json.loads(entry["schema"]), named)

    def _ask(self, path: str) -> dict[str, Any]:
        settings = self._settings
        request = urllib.request.Request(f"{settings.schema_registry.rstrip('/')}/{path}")
        if settings.schema_registry_user:
            login = f"{settings.schema_registry_user}:{settings.schema_registry_password.get_secret_value()}"
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        try:
            try:
                response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
            except urllib.error.HTTPError as refusal:
                response = refusal
            with response:
                status, body = response.status, response.read(_MAX_SCHEMA_BYTES)
            entry = msgspec.json.decode(body, type=dict[str, Any]) if status in (200, 404) else {}
        except (OSError, http.client.HTTPException, msgspec.DecodeError) as error:
            raise RegistryUnavailableError(f"the schema registry at {settings.schema_registry}: {error}") from None
        if entry.get("error_code") == _NO_SUCH_SCHEMA:
            raise ValueError(f"the registry has no {path}")
        if "schema" not in entry:
            raise RegistryUnavailableError(
                f"the schema registry at {settings.schema_registry} gave no schema: HTTP {status}"
            )
        return entry
