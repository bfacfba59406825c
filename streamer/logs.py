"""Structured logs: one JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

_log = logging.getLogger("regimed")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    _log.setLevel(logging.INFO)
    # It logs every retry, fifty a second while a broker is down. What fails for good reaches us as an exception.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


def info(event: str, /, **fields: object) -> None:
    _log.info(event, extra={"fields": fields})


def warning(event: str, /, **fields: object) -> None:
    _log.warning(event, extra={"fields": fields})


def error(event: str, /, **fields: object) -> None:
    _log.error(event, extra={"fields": fields})


def exception(event: str) -> None:
    _log.exception(event)
