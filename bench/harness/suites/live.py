"""Jobs that follow a topic as it is written, or wait on a silent one."""

import json
import time
from functools import partial

from ..bench import Bench, new_name
from ..process import Process
from ..question import Question, Window
from ..results import Figures, Metric, Row
from ..weirstat import Job

CASES = ("latency", "window-delay", "idle")

_RATE = 50_000
_WARM_UP_SECONDS = 3
# Short, so that one measurement sees many windows close.
_SHORT_WINDOW = Window(size=2)


def run(bench: Bench) -> None:
    bench.measure(Row("live", "latency", "filter", "copy"), partial(_copy, bench))
    bench.measure(Row("live", "latency", "filter", "weirstat"), partial(_filter, bench))
    for case, trial in (("window-delay", _window), ("idle", _idle)):
        for job in bench.options.jobs:
            bench.measure(Row("live", case, job, "weirstat"), partial(trial, bench, job))


def _copy(bench: Bench) -> Figures:
    topic, output = _new_topic(bench), bench.broker.create(new_name("copy"))
    with Process(bench.broker.command("copy", topic, "--to", output, "--follow")):
        return _feed(bench, topic, output, "/time")[0]


def _filter(bench: Bench) -> Figures:
    topic = _new_topic(bench)
    job = Job(bench, Question("filter"), topic)
    with job.running():
        return _feed(bench, topic, job.output, "/time")[0]


def _window(bench: Bench, job: str) -> Figures:
    """Delays come from short windows, and internal bytes from the usual job, which runs beside them.

    A record is due every 20 microseconds, so a window's end is also the time of the record that closes it.
    """
    topic = _new_topic(bench)
    short, usual = Job(bench, Question(job, _SHORT_WINDOW), topic), Job(bench, Question(job), topic)
    with short.running(), usual.running(), usual.traffic() as traffic:
        delays, input_bytes = _feed(bench, topic, short.output, "/window/end")
    return {**delays, Metric.TRAFFIC: traffic.percent_of(input_bytes)}


def _idle(bench: Bench, job: str) -> Figures:
    seconds = bench.options.seconds / 2
    with Job(bench, Question(job), _new_topic(bench)).running() as process:
        time.sleep(_WARM_UP_SECONDS)
        before = process.cpu_seconds()
        time.sleep(seconds)
        used = process.cpu_seconds() - before
        return {Metric.IDLE_CPU: 100 * used / seconds, Metric.IDLE_MEMORY: process.memory_mib()}


def _new_topic(bench: Bench) -> str:
    return bench.broker.create(new_name("bench-live"))


def _feed(bench: Bench, topic: str, output: str, due: str) -> tuple[Figures, int]:
    """Writes to `topic` at a steady rate. Gives the delays seen on `output`, and the bytes written."""
    seconds = bench.options.seconds
    # The feed outlasts the measurement, so that records, not silence, close the last window.
    records = _RATE * (_WARM_UP_SECONDS + seconds + _SHORT_WINDOW.size + 1)
    command = bench.broker.command
    with (
        Process(command("produce", topic, "--live", "--rate", _RATE, "--records", records)) as feed,
        Process(command("probe", output, "--due", due, "--warm-up", _WARM_UP_SECONDS, "--seconds", seconds)) as probe,
    ):
        seen, written = json.loads(probe.output()), json.loads(feed.output())
    return {Metric.MEDIAN: seen["p50_ms"], Metric.P99: seen["p99_ms"], Metric.SLOWEST: seen["max_ms"]}, written["bytes"]
