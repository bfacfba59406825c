"""The few kinds of panel that the dashboards use. `queries` maps each legend to its PromQL."""

from typing import Any

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, DashboardLinkType, FieldColorModeId

SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
Panel = timeseries.Panel | stat.Panel | bargauge.Panel | statetimeline.Panel


def board(name: str, title: str, *panels: Panel) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("regimed").type(DashboardLinkType.DASHBOARDS).tags(["regimed"]).keep_time(True)
    built = dashboard.Dashboard(title).uid(f"regimed-{name}").tags(["regimed"]).link(others)
    built.time("now-1h", "now").refresh("15s").tooltip(DashboardCursorSync.CROSSHAIR)
    built.with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    for number, panel in enumerate(panels, start=1):
        built.with_panel(panel.id(number))
    return built


def series(title: str, queries: dict[str, str], unit: str = "none", width: int = 12) -> Panel:
    panel = timeseries.Panel().legend(common.VizLegendOptions().show_legend(True))
    return _asking(panel.unit(unit).span(width).height(8), title, queries, now=False)


def timeline(title: str, queries: dict[str, str]) -> Panel:
    panel = statetimeline.Panel().show_value(options.VisibilityMode.NEVER).color_scheme(_palette())
    return _asking(panel.span(12).height(5), title, queries, now=False)


def number(title: str, queries: dict[str, str], unit: str = "none", width: int = 6) -> Panel:
    panel = stat.Panel().reduce_options(_last()).color_mode(options.BigValueColorMode.NONE)
    return _asking(panel.unit(unit).span(width).height(4), title, queries, now=True)


def bars(title: str, queries: dict[str, str], unit: str = "none", linked: bool = False) -> Panel:
    panel = bargauge.Panel().reduce_options(_last()).orientation(options.VizOrientation.HORIZONTAL)
    if linked:
        address = "/d/regimed-stream?var-stream=${__field.labels.stream:percentencode}&${__url_time_range}"
        panel.data_links([dashboard.DashboardLink("Open the stream").url(address)])
    return _asking(panel.color_scheme(_palette()).unit(unit).span(12).height(12), title, queries, now=True)


def _asking(panel: Any, title: str, queries: dict[str, str], now: bool) -> Panel:
    for reference, (legend, expression) in zip("ABCDEF", queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(reference).expr(expression).legend_format(legend)
        panel.with_target(query.instant() if now else query.range())
    return panel.title(title).datasource(SOURCE)


def _last() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _palette() -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC)
