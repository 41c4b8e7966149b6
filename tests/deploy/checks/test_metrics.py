"""Dashboards, rules and docs name only metrics that weirstat exports, and docs/metrics.md names them all."""

import os
import re
import subprocess
import urllib.request

import pytest

from .dashboards import DASHBOARDS
from .project import ROOT, run

METRIC = r"\b(?:weirstat|process)_[a-z_]+"


@pytest.fixture(scope="module")
def scrape() -> str:
    command = [os.environ["WEIRSTAT"], "demo", "--seconds", "60"]
    settings = {"WEIRSTAT_HTTP__LISTEN": "127.0.0.1:0"}
    with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        try:
            assert demo.stderr
            url = next(found[0] for line in demo.stderr if (found := re.search(r"http://127\S+/metrics", line)))
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
                return str(response.read().decode())
        finally:
            demo.kill()


@pytest.fixture(scope="module")
def exported(scrape: str) -> set[str]:
    """Some metrics appear only when something is wrong, so the source is read as well."""
    source = "".join(path.read_text() for path in ROOT.glob("shared/telemetry/src/**/*.rs"))
    return set(re.findall(r"^# TYPE (\w+)", scrape, re.MULTILINE)) | set(re.findall(f'"({METRIC})"', source))


def test_the_scrape_passes_prometheus_lint(scrape: str) -> None:
    run("promtool", "check", "metrics", stdin=scrape)


@pytest.mark.parametrize(
    "path",
    ["helm/rules/weirstat.yaml", "docs/metrics.md", "docs/runbook.md"]
    + [f"helm/dashboards/{name}" for name in DASHBOARDS],
)
def test_it_names_only_exported_metrics(path: str, exported: set[str]) -> None:
    named = set(re.findall(METRIC, (ROOT / path).read_text()))
    assert named
    assert named - exported == set()


def test_every_metric_has_a_row_in_the_doc(exported: set[str]) -> None:
    first_cells = re.findall(r"^\|([^|]+)", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    assert exported - set(re.findall(METRIC, " ".join(first_cells))) == set()
