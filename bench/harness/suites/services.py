"""Every service and kind of window against a plain count. The tests check their answers, and this only their cost."""

from functools import partial
from string import Template

from ..bench import Bench, new_name
from ..data import File, Workload
from ..paths import BENCH
from ..process import Command, run
from ..results import Figures, Metric, Row, cost
from ..targets import TIMES_A_COUNT

CASES = ("count", *TIMES_A_COUNT)


def on_files(bench: Bench) -> None:
    """At two sizes, so that a cost which rises with the input shows, and on ten records."""
    for size, records in (("a tenth", bench.options.records // 10), ("all", bench.options.records), ("ten", 10)):
        file = Workload(records).file(bench.tool)
        file.warm()
        for case in CASES:
            suite, trial = ("start-up", _start_up) if records == 10 else ("services", _beside_a_count)
            bench.measure(Row(suite, case, size, "weirstat"), partial(trial, bench, case, file))


def on_kafka(bench: Bench) -> None:
    topic = Workload(bench.options.records // 4).topic(bench.broker)
    records = bench.broker.count(topic)
    for case in CASES:
        bench.measure(Row("services-kafka", case, "", "weirstat"), partial(_on_kafka, bench, case, topic, records))


def _on_file(bench: Bench, case: str, file: File) -> Figures:
    command = _command(bench, case, "clicks", "unused:9092", "weirstat")
    return cost(run([*command, "--input", file.path, "--output", f"weirstat.{case}=/dev/null"])[0], file.records)


def _beside_a_count(bench: Bench, case: str, file: File) -> Figures:
    """A shared machine's speed drifts within a minute, so each run has counts of its own, just before and after."""
    before, own, after = (_on_file(bench, job, file) for job in ("count", case, "count"))
    cpu, *counts = (figures[Metric.CPU] or 0 for figures in (own, before, after))
    return {**own, Metric.TIMES: 2 * cpu / sum(counts)}


def _start_up(bench: Bench, case: str, file: File) -> Figures:
    runs = [_on_file(bench, case, file)[Metric.WALL] or 0 for _ in range(9)]
    return {Metric.MEDIAN: 1000 * sorted(runs)[4]}


def _on_kafka(bench: Bench, case: str, topic: str, records: int) -> Figures:
    command = _command(bench, case, topic, bench.broker.address, new_name("bench"))
    return cost(run([*command, "--exit-at-end"])[0], records)


def _command(bench: Bench, case: str, topic: str, brokers: str, prefix: str) -> Command:
    path = bench.scratch / "services.yaml"
    jobs = Template((BENCH / "jobs" / "services.yaml").read_text()).substitute(topic=topic)
    path.write_text(f"kafka: {{brokers: '{brokers}', name_prefix: {prefix}}}\nhttp: {{listen: '127.0.0.1:0'}}\n{jobs}")
    return [bench.weirstat, "run", path, "--job", case]
