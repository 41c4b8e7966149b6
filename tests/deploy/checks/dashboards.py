"""The dashboards' queries, as Grafana would send them."""

import json
import re

from .project import CHART, Json

DASHBOARDS = {path.name: json.loads(path.read_text()) for path in sorted(CHART.glob("dashboards/*.json"))}


def targets(dashboard: Json) -> list[tuple[str, str]]:
    """Each panel's title with each of its queries."""
    return [(panel["title"], target["expr"]) for panel in dashboard["panels"] for target in panel.get("targets", [])]


def variables(dashboard: Json) -> list[tuple[str, str, str]]:
    """Each variable that comes from Prometheus: its name, its selector and the label that it lists."""
    found = []
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = variable["query"].removeprefix("label_values(").removesuffix(")").rsplit(", ", 1)
            found.append((variable["name"], selector, label))
    return found


def interpolate(query: str, values: dict[str, str]) -> str:
    """Raises KeyError for a variable that has no value."""
    return re.sub(r"\$(\w+)", lambda match: {"__rate_interval": "1m", **values}[match[1]], query)
