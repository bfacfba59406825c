"""The four dashboards. After a change here, run `python -m deploy.generate`."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import VariableRefresh

from deploy.grafana.panels import SOURCE, bars, board, number, series, timeline

STREAM = '{stream="$stream"}'
# As in the alert rules, a counter's first sample has no increase, so recent alerts are known by their timestamp.
ALERTED = "regimed_last_alert_timestamp_seconds > time() - 3600"


def _stream_variable(metric: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable("stream").label("Stream").datasource(SOURCE)
    return variable.query(f"label_values({metric}, stream)").refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)


def _alert_marks() -> dashboard.AnnotationQuery:
    marks = dashboard.AnnotationQuery().name("Alerts").datasource(SOURCE).enable(True).icon_color("red")
    marks.expr(f"regimed_last_alert_timestamp_seconds{STREAM} * 1000").use_value_for_time(True).step("15s")
    return marks.title_format("{{severity}} change in {{cause}}").tag_keys("cause,severity")


def market() -> dashboard.Dashboard:
    highest = "topk(15, regimed_score)"
    return board(
        "market",
        "Market overview",
        number("Streams", {"{{state}}": "sum by (state) (regimed_streams)"}, width=12),
        number("Streams that changed in the last hour", {"": f"count(group by (stream) ({ALERTED})) or vector(0)"}),
        number("Streams without metrics", {"": "sum(regimed_metric_streams_omitted)"}),
        bars("Highest scores now", {"{{stream}}": f"sort_desc({highest})"}, linked=True),
        bars(
            "Time since the latest alerts",
            {"{{stream}}: {{cause}}, {{severity}}": "sort(bottomk(15, time() - regimed_last_alert_timestamp_seconds))"},
            unit="s",
            linked=True,
        ),
        series("Highest score EMAs", {"{{stream}}": "topk(5, regimed_score_ema)"}),
        series("Streams by regime", {"{{regime_label}}": "count by (regime_label) (regimed_regime)"}),
    )


def stream() -> dashboard.Dashboard:
    scores = {name: f"max(regimed_{name}{STREAM})" for name in ("score", "score_ema", "threshold")}
    forecasts = {name: f"max(regimed_forecast_{name}{STREAM})" for name in ("volatility", "low", "high")}
    panels = (
        series("Price", {"price": f"max(regimed_price{STREAM})"}, width=24),
        series("Score", scores, width=24),
        timeline("Regime", {"{{regime_label}}": f"max by (regime_label) (regimed_regime{STREAM})"}),
        timeline("State", {"{{state}}": f"max by (state) (regimed_state{STREAM})"}),
        series("Volatility forecast", forecasts, unit="percentunit"),
        series("Skill against the EWMA", {"{{model}}": f"regimed_forecast_skill{STREAM}"}, unit="percentunit"),
    )
    chosen = _stream_variable("regimed_state")
    return board("stream", "One stream", *panels).with_variable(chosen).annotation(_alert_marks())


def surfaces() -> dashboard.Dashboard:
    def by_delta(name: str) -> dict[str, str]:
        return {"Δ {{delta}}": f"regimed_surface_{name}{STREAM}"}

    panels = (
        bars("Smile", by_delta("iv"), unit="percentunit"),
        bars("Persistence of shocks", by_delta("slope")),
        series("Slope", by_delta("slope")),
        series("Intercept", by_delta("intercept")),
        series("Forecast of implied volatility", by_delta("forecast"), unit="percentunit"),
        series("Residual", by_delta("residual"), unit="percentunit"),
    )
    chosen = _stream_variable("regimed_surface_iv")
    return board("surfaces", "Option surfaces", *panels).with_variable(chosen).annotation(_alert_marks())


def health() -> dashboard.Dashboard:
    def rate(counter: str) -> str:
        return f"(rate(regimed_{counter}[$__rate_interval]))"

    latency = "sum by (le) " + rate("tick_to_score_seconds_bucket")
    return board(
        "health",
        "Service health",
        number("Processes", {"up": 'sum(up{job="regimed"})', "healthy": "sum(regimed_healthy)"}),
        number("Since the last commit", {"": "max(time() - regimed_last_commit_timestamp_seconds)"}, unit="s"),
        number("Since the last snapshot", {"": "max(time() - regimed_last_snapshot_timestamp_seconds)"}, unit="s"),
        number(
            "Streams with metrics",
            {"limit": "min(regimed_metric_streams_limit)", "omitted": "sum(regimed_metric_streams_omitted)"},
        ),
        series("Throughput", {name: "sum" + rate(f"{name}_total") for name in ("ticks", "scores")}, unit="cps"),
        series("Rejects", {"{{reason}}": "sum by (reason) " + rate("rejects_total")}, unit="cps"),
        series("Consumer lag", {"{{topic}} {{partition}}": "regimed_consumer_lag_records"}, unit="short"),
        series("Tick to score", {f"p{q}": f"histogram_quantile(0.{q}, {latency})" for q in (50, 99)}, unit="s"),
        series("Since the start", {name: f"sum(regimed_{name}_total)" for name in ("recoveries", "evictions")}),
        series("Memory", {"{{instance}}": 'process_resident_memory_bytes{job="regimed"}'}, unit="bytes"),
    )


BOARDS = (market, stream, surfaces, health)
