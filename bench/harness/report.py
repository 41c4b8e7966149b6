"""The findings as Markdown."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from . import targets
from .results import SYSTEMS, Metric, Row, number


def markdown(rows: list[Row], records: int) -> str:
    parts = [f"{_machine()}; `--records {records}`."]
    if any(Metric.START_UP in row.figures for row in rows):
        parts.append(
            "Each peer's start-up, measured on an empty input, is taken off its CPU and wall time. "
            "That of weirstat and the baselines is not."
        )
    for suite in dict.fromkeys(row.suite for row in rows):
        parts += [f"## {suite}", _figures([row for row in rows if row.suite == suite])]
    verdicts = [
        [row.suite, row.case, row.job, target.describe(), number(target.limit), number(value), target.verdict(value)]
        for target, row, value in targets.measured(rows)
    ]
    if verdicts:
        header = ["Suite", "Case", "Job", "weirstat's", "At most", "Measured", "Verdict"]
        parts += ["## Targets", _table(header, verdicts, numeric=range(4, 6))]
    if failed := [row for row in rows if row.problem]:
        problems = [[row.suite, row.case, row.job, SYSTEMS[row.system], row.problem] for row in failed]
        parts += ["## Failures", _table(["Suite", "Case", "Job", "System", "Problem"], problems, numeric=range(0))]
    return "\n\n".join(parts) + "\n"


def _figures(rows: list[Row]) -> str:
    metrics = [metric for metric in Metric if any(row.figures.get(metric) is not None for row in rows)]
    header = ["Case", "Job", "System", *(metric.value for metric in metrics)]
    body = [
        [row.case, row.job, SYSTEMS[row.system] + (" (failed)" if row.problem else "")]
        + [number(row.figures.get(metric)) for metric in metrics]
        for row in rows
    ]
    return _table(header, body, numeric=range(3, len(header)))


def _table(header: list[str], body: list[list[str]], numeric: range) -> str:
    """Padded, so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * (width - 1) + (":" if index in numeric else "-") for index, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (cell.rjust(widths[i]) if i in numeric else cell.ljust(widths[i]) for i, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *body]))


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores, {model[1] if model else os.uname().machine}"
