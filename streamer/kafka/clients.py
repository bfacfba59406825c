"""Opening and closing aiokafka's clients, with our security settings and with deadlines of our own."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Coroutine
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaConnectionError, KafkaError, SaslAuthenticationFailed, UnsupportedSaslMechanismError
from aiokafka.helpers import create_ssl_context

from streamer.errors import RefusedError
from streamer.kafka.settings import KafkaSettings

DEADLINE = 20.0  # seconds for any one exchange with the brokers: aiokafka by itself retries for ever
RECORD_BYTES = 500 << 10  # of a record or a batch: half of what a broker takes by default
BROKER_ERRORS = (KafkaError, OSError)  # which includes TimeoutError

T = TypeVar("T")
_closing: set[asyncio.Task[None]] = set()


def describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "the brokers did not answer in time"
    return str(error) or type(error).__name__


def _security(settings: KafkaSettings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "security_protocol": "SASL_" * bool(settings.sasl) + ("SSL" if settings.tls else "PLAINTEXT")
    }
    try:
        if settings.tls:
            options["ssl_context"] = create_ssl_context(
                cafile=settings.ca_file, certfile=settings.cert_file, keyfile=settings.key_file, password=""
            )
    except OSError as error:
        raise RefusedError(f"kafka.ca_file, cert_file or key_file cannot be used: {error}") from error
    if settings.sasl:
        options |= {
            "sasl_mechanism": settings.sasl,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.read_password(),
        }
    return options


def _options(settings: KafkaSettings) -> dict[str, Any]:
    return _security(settings) | {
        "bootstrap_servers": [address.strip() for address in settings.bootstrap_servers.split(",")],
        "client_id": "regimed",
        "request_timeout_ms": int(1000 * (DEADLINE + settings.session_timeout.total_seconds())),
        "retry_backoff_ms": 20,
    }


async def _why_unreachable(settings: KafkaSettings) -> Exception:
    """aiokafka says only that it cannot bootstrap. One connection of our own tells why."""
    host, port, _ = collect_hosts(settings.bootstrap_servers, randomize=False)[0]
    try:
        (await create_conn(host, port, request_timeout_ms=5000, **_security(settings))).close()
    except (SaslAuthenticationFailed, UnsupportedSaslMechanismError) as error:
        return RefusedError(f"{host}:{port} refused our login: check kafka.sasl, username and password ({error})")
    except ssl.SSLCertVerificationError as error:
        return RefusedError(
            f"the certificate of {host}:{port} is not trusted: check kafka.ca_file ({error.verify_message})"
        )
    except (KafkaError, ConnectionResetError, ssl.SSLError):
        pass
    except OSError as error:
        return ConnectionError(f"no Kafka broker answers at {settings.bootstrap_servers} ({describe(error)})")
    return ConnectionError(f"{host}:{port} hung up on us: check kafka.tls and kafka.sasl")


@contextlib.asynccontextmanager
async def _opened(kind: Any, settings: KafkaSettings, **options: Any) -> AsyncIterator[Any]:
    client = kind(**_options(settings), **options)

    async def close_quietly() -> None:
        with contextlib.suppress(Exception):
            await (client.close() if kind is AIOKafkaAdminClient else client.stop())

    try:
        try:
            await in_time(client.start())
        except KafkaConnectionError:
            raise await _why_unreachable(settings) from None
        yield client
    finally:
        # With the broker down a client never closes, even if cancelled. It is left to finish when the broker is back.
        closing = asyncio.create_task(close_quietly())
        _closing.add(closing)
        closing.add_done_callback(_closing.discard)
        await asyncio.wait([closing], timeout=1)


def admin(settings: KafkaSettings) -> contextlib.AbstractAsyncContextManager[AIOKafkaAdminClient]:
    return _opened(AIOKafkaAdminClient, settings)


def producer(settings: KafkaSettings, **options: Any) -> contextlib.AbstractAsyncContextManager[AIOKafkaProducer]:
    return _opened(AIOKafkaProducer, settings, enable_idempotence=True, max_batch_size=RECORD_BYTES, **options)


def consumer(settings: KafkaSettings, **options: Any) -> contextlib.AbstractAsyncContextManager[AIOKafkaConsumer]:
    """It sees committed records only, commits nothing, and raises rather than skip to another offset."""
    safe = {"isolation_level": "read_committed", "enable_auto_commit": False, "auto_offset_reset": "none"}
    return _opened(AIOKafkaConsumer, settings, **safe | options)


async def in_time(work: Awaitable[T], seconds: float = DEADLINE) -> T:
    async with asyncio.timeout(seconds):
        return await work


def run_command(work: Coroutine[Any, Any, T]) -> T:
    """For the commands that a person waits for: trouble with the brokers is one line, not a reason to retry."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        return asyncio.run(work)
    except BrokenPipeError:
        raise
    except BROKER_ERRORS as error:
        raise RefusedError(describe(error)) from error
