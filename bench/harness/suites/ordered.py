"""An interval join and a three-step pattern. Each system writes its matches to a topic, and all must be right."""

from collections import Counter
from functools import partial

from .. import answers, programs, sql
from ..bench import Bench, new_name
from ..data import File, Workload
from ..peers import net_cost
from ..process import Command, Failure, run
from ..question import Question
from ..results import Figures, Metric, Row, cost
from ..weirstat import Job

# How many topics each reads.
_TOPICS = {"join": 2, "pattern": 1}
CASES = tuple(_TOPICS)

# One record a millisecond, so that their order is never in doubt, and one in ten seconds for each key.
_POPULATION = ("--rate", "1000", "--groups", "10000")

Matches = Counter[tuple[str, ...]]


def compare(bench: Bench) -> None:
    for case, count in _TOPICS.items():
        if not bench.wants(case, "weirstat", "flink-sql"):
            continue
        each = bench.options.records // 2 // count
        workloads = [Workload(each, population=(*_POPULATION, "--seed", str(seed))) for seed in range(count)]
        topics = [workload.topic(bench.broker) for workload in workloads]
        truth = _exact(case, [workload.file(bench.tool) for workload in workloads])
        records = sum(map(bench.broker.count, topics))  # Also warms the broker for whoever is first.
        for system, trial in (("weirstat", _weirstat), ("flink-sql", _flink)):
            bench.measure(Row("ordered", case, case, system), partial(trial, bench, case, topics, records, truth))


def _exact(case: str, files: list[File]) -> Matches:
    query = sql.joined(files[0], files[1]) if case == "join" else sql.matched(files[0])
    return Counter(map(tuple, answers.records(run(programs.duckdb(query))[1])))


def _weirstat(bench: Bench, case: str, topics: list[str], records: int, truth: Matches) -> Figures:
    job = Job(bench, Question(case), topics[0], other_topic=topics[-1])
    usage = job.to_end()
    return {**cost(usage, records), **_checked(bench, job.output, truth)}


def _flink(bench: Bench, case: str, topics: list[str], records: int, truth: Matches) -> Figures:
    broker = bench.broker

    def command(output: str, topics: list[str]) -> Command:
        return [*programs.java("FlinkOrdered", bench.scratch), case, broker.address, broker.create(output), *topics]

    empty = [broker.create("bench-empty")] * len(topics)
    start_up = bench.start_up(f"flink-sql-{case}", lambda: command(new_name("flink"), empty))
    output = new_name("flink")
    usage, _ = run(command(output, topics))
    return {**net_cost(usage, start_up, records), **_checked(bench, output, truth)}


def _checked(bench: Bench, topic: str, truth: Matches) -> Figures:
    found = Counter(tuple(match.values()) for match in answers.records(bench.broker.values(topic)))
    if found != truth or not truth:
        missing, made_up = (truth - found).total(), (found - truth).total()
        raise Failure(f"of {truth.total()} matches {missing} are missing, and {made_up} are made up")
    return {Metric.ERROR: 0}
