"""Runs every query of the dashboards against the Prometheus at the given URL, and fails if one gives no data."""

import json
import sys
import urllib.parse
import urllib.request

from .dashboards import DASHBOARDS, interpolate, targets, variables
from .project import Json


def ask(query: str) -> list[Json]:
    url = f"{sys.argv[1]}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
        return list(json.load(response)["data"]["result"])


def main() -> None:
    count = 0
    for name, dashboard in DASHBOARDS.items():
        values: dict[str, str] = {}
        for variable, selector, label in variables(dashboard):
            options = {series["metric"][label] for series in ask(interpolate(selector, values))}
            values[variable] = "|".join(options) or sys.exit(f"{name}: ${variable} has no values")
        for title, query in targets(dashboard):
            if not any(series["value"][1] != "NaN" for series in ask(interpolate(query, values))):
                sys.exit(f"{name}: {title} has no data: {interpolate(query, values)}")
            count += 1
    print(f"all {count} queries have data")


if __name__ == "__main__":
    main()
