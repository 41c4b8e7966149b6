"""One run of the benchmark: what its suites share, and what they have found."""

import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from . import answers
from .broker import Broker, start_broker
from .data import File
from .options import Options
from .paths import CACHE
from .process import Command, Failure, Usage, run
from .programs import Tool, cargo_binary
from .question import Question
from .results import Figures, Metric, Row, number


class Bench:
    def __init__(self, options: Options, resources: ExitStack) -> None:
        self.options = options
        self.rows: list[Row] = []
        self.scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=CACHE)))
        self.tool = Tool(options.tool or cargo_binary("weirstat-bench"))
        self._resources = resources
        self._start_ups: dict[str, Usage] = {}

    @cached_property
    def weirstat(self) -> Path:
        return self.options.weirstat or cargo_binary("weirstat")

    @cached_property
    def broker(self) -> Broker:
        if self.options.brokers:
            return Broker(self.options.brokers, self.options.log_dir, self.tool)
        return self._resources.enter_context(start_broker(self.scratch / "kafka", self.tool))

    def wants(self, case: str, *systems: str) -> bool:
        """Whether a case is worth preparing."""
        return case in self.options.cases and any(system in self.options.systems for system in systems)

    def start_up(self, system: str, on_empty_input: Callable[[], Command]) -> Usage:
        """What a peer uses when there is nothing to read: the less of two runs, as the first may find cold caches."""
        if system not in self._start_ups:
            runs = (run(on_empty_input())[0] for _ in range(2))
            self._start_ups[system] = min(runs, key=lambda usage: usage.cpu_seconds)
        return self._start_ups[system]

    def measure(self, row: Row, trial: Callable[[], Figures]) -> None:
        """Fills in a row, if its system was chosen. A failure is recorded, and the benchmark goes on."""
        if not self.wants(row.case, row.system):
            return
        print(*filter(None, (row.suite, row.case, row.job, row.system)), end=": ", file=sys.stderr, flush=True)
        try:
            runs = sorted((trial() for _ in range(self.options.runs)), key=_expense)
        except Failure as failure:
            print(f"FAILED: {failure}", file=sys.stderr)
            self.rows.append(replace(row, problem=str(failure).partition("\n")[0]))
            return
        median = runs[len(runs) // 2]
        found = (f"{metric.value} {number(value)}" for metric, value in median.items() if value is not None)
        print(*found, sep="; ", file=sys.stderr)
        self.rows.append(replace(row, figures=median))


def _expense(figures: Figures) -> float:
    return figures.get(Metric.TIMES) or figures.get(Metric.CPU) or 0


def new_name(prefix: str) -> str:
    """A name for a job or topic that no earlier run on the broker has used."""
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def checked(question: Question, file: File, answer: answers.Answer, tolerance: float | None = None) -> Figures:
    """The error of an answer that agrees with the exact one."""
    error = answers.error(question, answer, answers.exact(question, file))
    return within(error, tolerance or answers.TOLERANCE[question.job])


def within(error: float, tolerance: float) -> Figures:
    if error > tolerance:
        raise Failure(f"the answer is off by {100 * error:.3g}%, and {100 * tolerance:.3g}% is allowed")
    return {Metric.ERROR: 100 * error}
