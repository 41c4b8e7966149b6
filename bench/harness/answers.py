"""Puts every system's answer in one form, and measures it against the exact one."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from . import sql
from .data import File
from .paths import cached, fingerprint
from .process import Failure, run
from .programs import duckdb
from .question import TOP, Question

# Values by window start in ms, then by group (by page for the top job).
Key = str | None
Values = list[Any]
Answer = dict[int, dict[Key, Values]]

# Three times what the jobs ask for, as this holds for the worst of many results rather than for 95% of them.
TOLERANCE = {"distinct": 0.03, "window": 0.0, "top": 0.0003}


def records(lines: str) -> Iterator[Any]:
    # Not splitlines(), which also splits at characters that a JSON string may hold.
    return (json.loads(line) for line in lines.split("\n") if line)


def from_rows(lines: str) -> Answer:
    """Reads a peer's lines of [start, key, values...]."""
    answer: Answer = defaultdict(dict)
    for start, key, *values in records(lines):
        answer[start][key] = values
    return answer


def from_results(job: str, lines: str) -> Answer:
    """Reads weirstat's results."""
    answer: Answer = defaultdict(dict)
    for record in records(lines):
        if record.get("partial"):
            raise Failure(f"a result is partial\n{record}")
        window = answer[round(datetime.fromisoformat(record["window"]["start"]).timestamp() * 1000)]
        result = record["result"]
        if job == "top":
            window.update({item["key"]: [item["estimate"]] for item in result["items"]})
        else:
            (group,) = record["group"].values()
            names = ["estimate"] if job == "distinct" else ["count", "sum", "min", "max"]
            window[group] = [result[name] for name in names]
    return answer


def exact(question: Question, file: File) -> Answer:
    query = sql.exact(question, file)
    path = cached(f"exact-{fingerprint(query)}.jsonl", lambda path: path.write_text(run(duckdb(query))[1]))
    return from_rows(path.read_text())


def error(question: Question, answer: Answer, truth: Answer) -> float:
    """The worst error in any window: relative, or for the top job a share of the window's total."""
    step = question.window.checked_every * 1000
    checked = {start for start in answer if not question.window.every or start % step == 0}
    if checked != truth.keys():
        raise Failure(f"windows are missing or made up\n{sorted(checked ^ truth.keys())[:10]}")
    measure = _ranking_error if question.job == "top" else _relative_error
    return max(measure(answer[start], truth[start]) for start in truth)


def _relative_error(groups: dict[Key, Values], truth: dict[Key, Values]) -> float:
    if groups.keys() != truth.keys():
        raise Failure(f"groups are missing or made up\n{list(groups.keys() ^ truth.keys())[:10]}")
    pairs = (pair for key in truth for pair in zip(groups[key], truth[key], strict=True))
    return max((abs(got / true - 1) if got and true else 1.0 for got, true in pairs if got != true), default=0.0)


def _ranking_error(pages: dict[Key, Values], truth: dict[Key, Values]) -> float:
    """How far a reported count is from its page's true count, or from the true count at its rank."""
    reported = sorted(pages.items(), key=lambda page: page[1][0], reverse=True)[:TOP]
    ranked = sorted(truth.values(), reverse=True)
    if len(reported) != len(ranked[:TOP]):
        raise Failure(f"a window has {len(reported)} top pages, not {len(ranked[:TOP])}")
    return float(
        max(
            max(abs(count - truth.get(page, ranked[-1])[0]), abs(count - count_at_rank)) / total
            for (page, (count,)), (count_at_rank, total) in zip(reported, ranked, strict=False)
        )
    )
