"""A job with `shed`, fed three times as fast as it can work without."""

import json
from datetime import datetime
from functools import partial

from .. import answers
from ..bench import Bench, new_name
from ..data import Workload
from ..process import Failure, Process
from ..question import Question, Window
from ..results import Figures, Metric, Row
from ..weirstat import Job

CASES = ("shed",)

_WINDOW = Window(size=1)
_WARM_UP_SECONDS = 3
# The job's limit is 2 s. Without shedding it would be 40 s behind after a minute.
_LINGER_SECONDS = 8


def run(bench: Bench) -> None:
    bench.measure(Row("overload", "shed", "count", "weirstat"), partial(_at_three_times, bench))


def _full_rate(bench: Bench) -> int:
    """Records a second in a backfill. Two sizes are timed, which takes off the start and the end."""
    sizes = (bench.options.records // 50, bench.options.records // 10)
    topics = [Workload(size).topic(bench.broker) for size in sizes]
    short, long = (Job(bench, Question("costly", _WINDOW), topic).to_end().wall_seconds for topic in topics)
    return round((sizes[1] - sizes[0]) / (long - short))


def _at_three_times(bench: Bench) -> Figures:
    rate, seconds = 3 * _full_rate(bench), 6 * bench.options.seconds
    topic, command = bench.broker.create(new_name("bench-overload")), bench.broker.command
    job = Job(bench, Question("costly", _WINDOW, sheds=True), topic)
    records = rate * (_WARM_UP_SECONDS + seconds + _LINGER_SECONDS)
    timing = ("--warm-up", _WARM_UP_SECONDS, "--seconds", seconds, "--linger", _LINGER_SECONDS)
    with (
        job.running() as process,
        Process(command("produce", topic, "--live", "--rate", rate, "--records", records)) as feed,
        Process(command("probe", job.output, "--due", "/window/end", *timing)) as probe,
    ):
        seen = json.loads(probe.output())
        feed.wait()
        memory = process.memory_mib("VmHWM")
    results = answers.records(bench.broker.latest(job.output))
    # The first window and the last are not full, and the last few may lack their revisions.
    full = sorted(results, key=lambda result: datetime.fromisoformat(result["window"]["start"]))[1:seconds]
    bounds = [result["result"]["bounds"]["n"] for result in full if "sampled" in result]
    if not bounds or any(result["result"]["n"] != rate for result in full if "sampled" not in result):
        raise Failure("nothing was shed, or a window that was read whole has the wrong count")
    return {
        Metric.RATE: rate,
        Metric.MEDIAN: seen["p50_ms"],
        Metric.SLOWEST: seen["max_ms"],
        Metric.MEMORY: memory,
        Metric.ERROR: 100 * max(abs(result["result"]["n"] / rate - 1) for result in full),
        Metric.OUTSIDE: 100 * sum(not bound["lower"] <= rate <= bound["upper"] for bound in bounds) / len(bounds),
    }
