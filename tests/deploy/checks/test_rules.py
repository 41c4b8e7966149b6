"""No rule goes without its cases in rules.test.yaml or its entry in the runbook."""

import re

from .project import ROOT, load, rules

NAMES = {rule["alert"] for rule in rules()}


def test_each_rule_has_a_case_for_firing_and_one_for_silence() -> None:
    cases = [case for test in load(ROOT / "tests/deploy/rules.test.yaml")["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == NAMES
    assert {case["alertname"] for case in cases if not case["exp_alerts"]} == NAMES


def test_each_rule_points_to_its_runbook_entry() -> None:
    assert set(re.findall(r"^## (Weirstat\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)) == NAMES
    for rule in rules():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"
