"""How long the query service takes over a week of hourly history for 20 groups."""

import json
import time
from contextlib import suppress
from functools import partial
from urllib.request import urlopen

import duckdb

from ..bench import Bench
from ..paths import BENCH
from ..process import Failure, Process, free_port
from ..results import Figures, Metric, Row

CASES = ("distinct", "quantiles", "heavy-hitters")
QUESTIONS = {
    "the week": "",
    "by group": "group_by=site",
    "by day and group": "step=1d&group_by=site",
    "by hour": "step=1h",
    "by hour and group": "step=1h&group_by=site",
}
WEEK = """
select 1767225600 + n * 604800 // {records} as time, hash(n, 1) % 20 as site, hash(n, 2) % 5000000 as user,
    hash(n, 3) % 100000 as bytes, pow(1000000, hash(n, 4) % 10000 / 10000)::int as page
from range({records}) r(n)
"""


def run(bench: Bench) -> None:
    records, week = bench.options.records // 5, bench.scratch / "week.csv"
    duckdb.execute(f"copy ({WEEK.format(records=records)}) to '{week}'")
    address, jobs = f"127.0.0.1:{free_port()}", bench.scratch / "questions.yaml"
    jobs.write_text(f"http: {{listen: '{address}'}}\n{(BENCH / 'jobs' / 'questions.yaml').read_text()}")
    with Process([bench.weirstat, "run", jobs, "--input", week, "--serve"]) as server:
        urls = {case: f"http://{address}/api/jobs/{case}/results" for case in CASES}
        server.wait_until(lambda: all(_has_all(url, records) for url in urls.values()))
        for case, url in urls.items():
            for name, parameters in QUESTIONS.items():
                bench.measure(Row("questions", case, name, "weirstat"), partial(_time, f"{url}?{parameters}", records))


def _has_all(url: str, records: int) -> bool:
    with suppress(OSError, Failure):
        return _ask(url, records) > 0
    return False


def _ask(url: str, records: int) -> float:
    started = time.perf_counter()
    with urlopen(url) as response:
        body = response.read()
    taken = time.perf_counter() - started
    if (events := sum(result["events"] for result in json.loads(body))) != records:
        raise Failure(f"the answer covers {events} of {records} records")
    return 1000 * taken


def _time(url: str, records: int) -> Figures:
    times = sorted(_ask(url, records) for _ in range(5))
    return {Metric.MEDIAN: times[2], Metric.SLOWEST: times[-1]}
