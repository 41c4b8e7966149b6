"""One run of the benchmark: what its suites share, and what they have found."""

import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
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

Trial = Callable[[], Figures]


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

    def measure(self, row: Row, trial: Trial) -> None:
        self.measure_in_turn([(row, trial)])

    def measure_in_turn(self, trials: Iterable[tuple[Row, Trial]]) -> None:
        """Fills in the rows whose systems were chosen. They take turns, so that a host's drift falls on all alike."""
        series = [_Series(row, trial) for row, trial in trials if self.wants(row.case, row.system)]
        for _ in range(self.options.runs):
            for one in series:
                one.run()
        self.rows.extend(one.median() for one in series)


@dataclass
class _Series:
    row: Row
    trial: Trial
    runs: list[Figures] = field(default_factory=list)

    def run(self) -> None:
        """A failure is recorded and ends the series, and the benchmark goes on."""
        row = self.row
        if row.problem:
            return
        print(*filter(None, (row.suite, row.case, row.job, row.system)), end=": ", file=sys.stderr, flush=True)
        try:
            self.runs.append(self.trial())
        except Failure as failure:
            print(f"FAILED: {failure}", file=sys.stderr)
            self.row = replace(row, problem=str(failure).partition("\n")[0] or "failed")
            return
        found = (f"{metric.value} {number(value)}" for metric, value in self.runs[-1].items() if value is not None)
        print(*found, sep="; ", file=sys.stderr)

    def median(self) -> Row:
        if self.row.problem:
            return self.row
        return replace(self.row, figures=sorted(self.runs, key=_expense)[len(self.runs) // 2])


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
