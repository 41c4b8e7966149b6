"""What the suites share: running a weirstat job on a file."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.process import run

# A line of a table, by heading.
Row = dict[str, str]


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


@dataclass(frozen=True)
class Bench:
    weirstat: Path
    scratch: Path
    data: Path | None

    def write_csv(self, header: Sequence[str], rows: Iterable[Iterable[object]]) -> Path:
        path = self.scratch / "input.csv"
        with path.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(header)
            writer.writerows(rows)
        return path

    def job(self, settings: Mapping[str, object], path: Path, runs: int = 1) -> tuple[Any, float]:
        """The job's result, and its median CPU time."""
        jobs = self.scratch / "jobs.yaml"
        reads = {} if "inputs" in settings else {"input": {"topic": "records"}}
        jobs.write_text(json.dumps({"jobs": {"job": {**settings, **reads}}}))
        ran = [run([self.weirstat, "run", jobs, "--input", path]) for _ in range(runs)]
        return json.loads(ran[0][1])["result"], sorted(usage.cpu_seconds for usage, _ in ran)[runs // 2]
