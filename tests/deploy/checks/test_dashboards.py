"""The dashboards against the models of Grafana's Foundation SDK, and their queries against Prometheus's parser."""

import copy
import enum
import json
import typing
from collections.abc import Iterator

import pytest
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models import prometheus
from grafana_foundation_sdk.models.dashboard import Dashboard

from .dashboards import DASHBOARDS, interpolate, targets, variables
from .project import Json, run

each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS.keys())


def fits(value: object, hint: object) -> bool:
    """Whether a plain value has the type that the SDK declares."""
    if typing.get_origin(hint) is typing.Union:
        return any(fits(value, option) for option in typing.get_args(hint))
    if typing.get_origin(hint) is typing.Literal:
        return value in typing.get_args(hint)
    if isinstance(hint, enum.EnumMeta):
        return value in hint.__members__.values()
    return isinstance(hint, type) and isinstance(value, (int, float) if hint is float else hint)


def faults(source: Json, model: Json, path: str) -> Iterator[str]:
    """The SDK loads anything, so this looks for what it dropped as unknown and what it kept of the wrong type."""
    if isinstance(source, list):
        for index, (item, loaded) in enumerate(zip(source, model, strict=True)):
            yield from faults(item, loaded, f"{path}[{index}]")
    elif hasattr(model, "to_json"):
        for attribute, hint in typing.get_type_hints(type(model)).items():
            value = getattr(model, attribute)
            if isinstance(value, str | int | float) and not fits(value, hint):
                yield f"{path}.{attribute}: {value!r} is not {hint}"
        known = model.to_json()
        for key, value in source.items():
            yield from faults(value, known[key], f"{path}.{key}") if key in known else [f"{path}.{key} is unknown"]


def validate(dashboard: Json) -> list[str]:
    register_default_plugins()
    return list(faults(dashboard, Dashboard.from_json(dashboard), ""))


@each_dashboard
def test_it_fits_grafanas_models(dashboard: Json) -> None:
    assert validate(dashboard) == []
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            assert list(faults(target, prometheus.Dataquery.from_json(target), panel["title"])) == []
        for override in panel.get("fieldConfig", {}).get("overrides", []):
            custom = {item["id"].removeprefix("custom."): item["value"] for item in override["properties"]}
            assert validate({"panels": [panel | {"fieldConfig": {"defaults": {"custom": custom}}}]}) == []


@pytest.mark.parametrize("custom", [{"fillOpacty": 5}, {"drawStyle": "bar"}, {"lineWidth": "1"}])
def test_a_mistake_does_not_fit(custom: Json) -> None:
    dashboard = copy.deepcopy(DASHBOARDS["weirstat-health.json"])
    dashboard["panels"][1]["fieldConfig"]["defaults"]["custom"] = custom
    assert len(validate(dashboard)) == 1


@each_dashboard
def test_its_queries_parse_and_use_only_its_variables(dashboard: Json) -> None:
    values = {name: "x" for name, _, _ in variables(dashboard)}
    queries = [query for _, query in targets(dashboard)] + [selector for _, selector, _ in variables(dashboard)]
    rules = [{"record": f"query:{index}", "expr": interpolate(query, values)} for index, query in enumerate(queries)]
    run("promtool", "check", "rules", "/dev/stdin", stdin=json.dumps({"groups": [{"name": "all", "rules": rules}]}))


def test_a_panel_with_bounds_fills_between_them() -> None:
    panels = DASHBOARDS["weirstat-answers.json"]["panels"]
    bounded = [panel for panel in panels if any('"upper"' in target["expr"] for target in panel.get("targets", []))]
    assert bounded
    for panel in bounded:
        names = {target["legendFormat"] for target in panel["targets"]}
        overrides = {item["matcher"]["options"]: item["properties"] for item in panel["fieldConfig"]["overrides"]}
        assert names == {"estimate", "lower", "upper"}
        assert {"id": "custom.fillBelowTo", "value": "lower"} in overrides["upper"]
