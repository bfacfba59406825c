from datetime import UTC, datetime

from hypothesis import HealthCheck, settings

FIRST, SECOND = datetime(2024, 1, 12, tzinfo=UTC), datetime(2024, 1, 15, tzinfo=UTC)
ONE = [(FIRST, "X", 1234.5), (SECOND, "X", 1236.25)]
TWO = [(FIRST, "A", 1.5), (FIRST, "B", 20.0), (SECOND, "A", 2.5), (SECOND, "B", 21.0)]
with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def prices(reading):
    return reading.frame().select("time", "symbol", "price").rows()


def said(reading):
    return "\n".join(reading.summary.lines())
