import io
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest

from streamer.feeds.avro import RegistryUnavailableError
from streamer.feeds.decoder import Decoder, decode_lines
from streamer.feeds.settings import MessageSettings
from tests.streamer.feeds.helpers import decode, filled

NOW = datetime(2024, 3, 1, 14, 30, tzinfo=UTC)
TICK = {"time": NOW, "symbol": "A", "price": Decimal("1.25")}
SYMBOL = {"type": "enum", "name": "Symbol", "symbols": ["A", "B"]}


def tick_schema(symbol="string"):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    types = {"time": {"type": "long", "logicalType": "timestamp-micros"}, "symbol": symbol, "price": ["null", price]}
    return {"type": "record", "name": "Tick", "fields": [{"name": name, "type": each} for name, each in types.items()]}


def framed(number, schema=None):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema or tick_schema(), TICK)
    return b"\0" + number.to_bytes(4) + body.getvalue()


ENTRIES = {
    "/schemas/ids/1": {"schema": json.dumps(tick_schema())},
    "/schemas/ids/2": {"schema": json.dumps(tick_schema("Symbol")), "references": [{"subject": "s", "version": 3}]},
    "/subjects/s/versions/3": {"schema": json.dumps(SYMBOL)},
    "/schemas/ids/3": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/4": {"schema": "", "schemaType": "PROTOBUF"},
}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Authorization"]))
        unknown = {"error_code": 40403 if self.path.startswith("/schemas") else 404}
        self.send_response(self.server.failure or (200 if self.path in ENTRIES else 404))
        self.end_headers()
        self.wfile.write(json.dumps(ENTRIES.get(self.path, unknown)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.asked, server.failure, server.url = [], None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_avro_references_and_json_are_read_and_schemas_are_fetched_once(registry):
    as_json = json.dumps(TICK, default=str).encode()
    messages = [framed(1), framed(1), framed(2, tick_schema(SYMBOL)), b"\0\0\0\0\3" + as_json, as_json]
    login = {"schema_registry_user": "me", "schema_registry_password": "pw"}
    assert filled(decode(messages, schema_registry=registry.url, **login).ticks, "origin") == [TICK] * 5
    assert registry.asked == [(path, "Basic bWU6cHc=") for path in list(ENTRIES)[:4]]


def test_bad_messages_are_rejected(registry):
    huge_text = framed(1)[:13] + b"\xfe" * 8 + b"\x01"
    bad = [b"\0\0", framed(2**31), framed(1)[:-3], huge_text, framed(9), framed(4)]
    ticks, rejects, _ = decode([*bad, framed(1)], schema_registry=registry.url)
    assert ticks["origin"].to_list() == [106]
    causes = ["no schema", "no schema", "not Avro", "not Avro", "has no schemas/ids/9", "neither Avro nor JSON"]
    assert all(cause in detail for cause, detail in zip(causes, rejects["detail"], strict=True))


@pytest.mark.parametrize("status", [401, 500, 503])
def test_a_failing_registry_loses_no_tick(registry, status):
    decoder = Decoder(MessageSettings(schema_registry=registry.url))
    registry.failure = status
    with pytest.raises(RegistryUnavailableError, match=str(status)):
        decode_lines(decoder, [framed(1)])
    registry.failure = None
    assert decode_lines(decoder, [framed(1)]).ticks.height == 1


def test_a_wrong_url_or_a_dead_registry_is_not_the_messages_fault(registry):
    with pytest.raises(RegistryUnavailableError, match="404"):
        decode([framed(1)], schema_registry=f"{registry.url}/wrong")
    registry.shutdown()
    registry.server_close()
    with pytest.raises(RegistryUnavailableError, match="refused"):
        decode([framed(1)], schema_registry=registry.url)
