"""Suites that read files."""

from functools import partial

from .. import peers, weirstat
from ..bench import Bench
from ..data import File, Workload, wikipedia
from ..question import Question, Window
from ..results import Row

_FORMATS = {"json": "standard", "csv": "csv"}
# What the record count is divided by, to keep the files small and of like sizes.
_SHAPES = {"small": 2, "large": 40, "nested": 4, "sparse": 4, "escapes": 4, "producers": 4, "shuffled": 4}
CASES = (*_FORMATS, *_SHAPES, "wikipedia")


def formats(bench: Bench) -> None:
    for case, shape in _FORMATS.items():
        if bench.wants(case, "weirstat", "duckdb"):
            _against_duckdb(bench, "files", case, Workload(bench.options.records, shape).file(bench.tool), Window())


def shapes(bench: Bench) -> None:
    for shape, divisor in _SHAPES.items():
        baselines = ["serde"] if shape == "shuffled" else []
        if bench.wants(shape, "weirstat", "duckdb", *baselines):
            file = Workload(bench.options.records // divisor, shape).file(bench.tool)
            _against_duckdb(bench, "shapes", shape, file, Window())
            for baseline in baselines:
                bench.measure(Row("shapes", shape, "", baseline), partial(peers.serde, bench, file))
    if bench.options.wikipedia and bench.wants("wikipedia", "weirstat", "duckdb"):
        file = wikipedia(bench.options.wikipedia, bench.options.records // 8)
        _against_duckdb(bench, "shapes", "wikipedia", file, Window(size=3600))


def _against_duckdb(bench: Bench, suite: str, case: str, file: File, window: Window) -> None:
    file.warm()
    for job in bench.options.jobs:
        bench.measure_in_turn(
            (Row(suite, case, job, system), partial(trial, bench, Question(job, window), file))
            for system, trial in (("weirstat", weirstat.on_file), ("duckdb", peers.duckdb))
        )
