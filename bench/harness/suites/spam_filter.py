"""A filter with ten million listed keys, against a copy that looks at nothing."""

from functools import partial

from .. import answers, process, sql
from ..bench import Bench, new_name, within
from ..data import File, Workload, allow_list
from ..peers import expect_records
from ..programs import duckdb
from ..question import Question
from ..results import Figures, Row, cost
from ..weirstat import Job

# Five times the default false-positive rate, as a small run has few false positives to count.
_TOLERANCE = 0.0005


def run(bench: Bench) -> None:
    if not bench.wants("standard", "copy", "weirstat"):
        return
    workload = Workload(bench.options.records)
    file, topic = workload.file(bench.tool), workload.topic(bench.broker)
    for system, trial in (("copy", _copy), ("weirstat", _filter)):
        bench.measure(Row("filter", "standard", "filter", system), partial(trial, bench, topic, file))


def _copy(bench: Bench, topic: str, file: File) -> Figures:
    output = bench.broker.create(new_name("copy"))
    usage, _ = process.run(bench.broker.command("copy", topic, "--to", output))
    expect_records(bench.broker.count(output), file.records)
    return cost(usage, file.records)


def _filter(bench: Bench, topic: str, file: File) -> Figures:
    """The cost includes loading the list. The error is the share of unlisted records that passed."""
    job = Job(bench, Question("filter"), topic)
    usage = job.to_end()
    passed = bench.broker.count(job.output)
    expect_records(passed + bench.broker.count(f"{job.output}.blocked"), file.records)
    ((listed,),) = answers.records(process.run(duckdb(sql.listed(file, allow_list())))[1])
    if passed < listed:
        raise process.Failure(f"{listed} records are listed, but only {passed} passed")
    return {**cost(usage, file.records), **within((passed - listed) / (file.records - listed), _TOLERANCE)}
