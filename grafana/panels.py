"""The few kinds of panel and query that the dashboards are made of."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = options.DataSourceRef("prometheus", "${datasource}")
TAG = "worldshard"

Panel = timeseries.Panel | stat.Panel | table.Panel
P = TypeVar("P", timeseries.Panel, stat.Panel, table.Panel)
Thresholds = Mapping[float, str]
"""The colour from each value upwards. Below them all it is green."""

_NONE: Thresholds = {}


class Scope:
    """Builds PromQL queries over the series that match some labels."""

    def __init__(self, *matchers: str) -> None:
        self.labels = "{" + ", ".join(['world="$world"', *matchers]) + "}"

    def series(self, name: str) -> str:
        return f"worldshard_{name}{self.labels}"

    def total(self, name: str, by: str = "") -> str:
        return _sum(self.series(name), by)

    def rate(self, name: str, by: str = "") -> str:
        return _sum(f"rate({self.series(name)}[$__rate_interval])", by)

    def increase(self, name: str, by: str = "") -> str:
        return f"round({_sum(f'increase({self.series(name)}[10m])', by)})"

    def quantile(self, share: float, name: str, by: str = "") -> str:
        buckets = self.rate(f"{name}_bucket", f"le, {by}" if by else "le")
        return f"histogram_quantile({share}, {buckets})"

    def quantiles(self, name: str) -> dict[str, str]:
        return {"median": self.quantile(0.5, name), "p99": self.quantile(0.99, name)}

    def cpu(self) -> str:
        return _sum(f"rate(process_cpu_seconds_total{self.labels}[$__rate_interval])", "instance")

    def memory(self) -> str:
        return _sum(f"process_resident_memory_bytes{self.labels}", "instance")


def graph(
    title: str, about: str, unit: str, queries: Mapping[str, str], steps: Thresholds = _NONE
) -> timeseries.Panel:
    """A time series panel. `queries` maps each legend to its query."""
    lines = options.GraphThresholdsStyleMode
    legend = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    panel = _panel(timeseries.Panel(), title, about, unit, steps).span(8).height(8).min(0)
    for ref, (name, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(_query(query, ref).legend_format(name).range())
    return (
        panel.fill_opacity(10)
        .legend(legend.display_mode(options.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))
        .thresholds_style(
            common.GraphThresholdsStyleConfig().mode(lines.DASHED if steps else lines.OFF)
        )
    )


def stacked(panel: timeseries.Panel) -> timeseries.Panel:
    return panel.stacking(common.StackingConfig().mode(options.StackingMode.NORMAL)).fill_opacity(
        60
    )


def stat_panel(
    title: str, about: str, unit: str, query: str, steps: Thresholds = _NONE
) -> stat.Panel:
    """One number, from an instant query so that a stopped world shows no value."""
    return (
        _panel(stat.Panel(), title, about, unit, steps)
        .span(4)
        .height(4)
        .with_target(_query(query, "A").instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(options.BigValueColorMode.VALUE if steps else options.BigValueColorMode.NONE)
        .graph_mode(options.BigValueGraphMode.NONE)
    )


def table_panel(title: str, about: str, key: str, columns: Mapping[str, str]) -> table.Panel:
    """A table with a row for each value of the label `key`."""
    panel = _panel(table.Panel(), title, about, "none", {}).span(8).height(8).decimals(0)
    names = {}
    for ref, (name, query) in zip(ascii_uppercase, columns.items(), strict=False):
        panel.with_target(_query(query, ref).instant().format(PromQueryFormat.TABLE))
        names[f"Value #{ref}"] = name
    tidy = {"excludeByName": {"Time": True}, "renameByName": names, "indexByName": {key: 0}}
    return panel.transformations(
        [
            model.DataTransformerConfig(id_val="merge", options={}),
            model.DataTransformerConfig(id_val="organize", options=tidy),
        ]
    )


def link(title: str, url: str) -> dashboard.DashboardLink:
    return dashboard.DashboardLink(title).url(url)


def label_variable(name: str, series: str) -> dashboard.QueryVariable:
    """A variable with the values of the label of the same name."""
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.NUMERICAL_ASC)
    )


def make_dashboard(
    name: str,
    title: str,
    about: str,
    rows: Mapping[str, list[Panel]],
    *variables: dashboard.QueryVariable,
) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Dashboards").type(model.DashboardLinkType.DASHBOARDS)
    source = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    built = (
        dashboard.Dashboard(f"worldshard: {title}")
        .uid(f"worldshard-{name}")
        .description(about)
        .tags([TAG])
        .refresh("10s")
        .time("now-30m", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags([TAG]).include_vars(True).keep_time(True))
        .variables([source, label_variable("world", "worldshard_shards"), *variables])
    )
    number = 0
    for heading, panels in rows.items():
        built.with_row(dashboard.Row(heading).id(number := number + 1))
        for panel in panels:
            built.with_panel(panel.id(number := number + 1))
    return built


def _panel(panel: P, title: str, about: str, unit: str, steps: Thresholds) -> P:
    colours = [model.Threshold(None, "green"), *(model.Threshold(*step) for step in steps.items())]
    thresholds = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(colours)
    return (
        panel.title(title).description(about).datasource(SOURCE).unit(unit).thresholds(thresholds)
    )


def _query(query: str, ref: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(query).ref_id(ref)


def _sum(query: str, by: str) -> str:
    return f"sum by ({by}) ({query})" if by else f"sum({query})"
