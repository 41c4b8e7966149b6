"""Suites that read a loaded topic at full speed."""

from functools import partial
from typing import NamedTuple

from .. import peers, weirstat
from ..bench import Bench, Trial
from ..data import Workload
from ..question import JOBS, Question, Window
from ..results import Row


class Stress(NamedTuple):
    population: tuple[str, ...] = ()
    producer: tuple[str, ...] = ()
    window: Window = Window()
    jobs: tuple[str, ...] = JOBS


_STRESSES = {
    "many-groups": Stress(population=("--groups", "100000"), jobs=("distinct", "window")),  # Top has no groups.
    "sliding": Stress(window=Window(size=3600, every=10)),
    "hot-key": Stress(population=("--hot-key",)),
    "zstd": Stress(producer=("--compression", "zstd")),
    "small-batches": Stress(producer=("--batch-bytes", "2500")),
}
_REPLICAS_AND_THREADS = {"1-replica": (1, None), "8-replicas": (8, None), "2-threads": (1, 2)}
CASES = ("standard", *_STRESSES, *_REPLICAS_AND_THREADS)


def kafka(bench: Bench) -> None:
    _against_floor(bench, "kafka", "standard", Stress(), bench.options.records, peers.ON_KAFKA)


def stress(bench: Bench) -> None:
    for case, setting in _STRESSES.items():
        _against_floor(bench, "stress", case, setting, bench.options.records // 2, ())


def scaling(bench: Bench) -> None:
    workload = Workload(bench.options.records, producer=("--partitions", "24"))
    cases = {case: sizes for case, sizes in _REPLICAS_AND_THREADS.items() if bench.wants(case, "weirstat")}
    if not cases:
        return
    file, topic = workload.file(bench.tool), workload.topic(bench.broker)
    for job in bench.options.jobs:
        trial = partial(weirstat.on_kafka, bench, Question(job), topic, file)
        bench.measure_in_turn(
            (Row("scaling", case, job, "weirstat"), partial(trial, *sizes)) for case, sizes in cases.items()
        )


def _against_floor(bench: Bench, suite: str, case: str, setting: Stress, records: int, rivals: tuple[str, ...]) -> None:
    if not bench.wants(case, "floor", "weirstat", *rivals):
        return
    workload = Workload(records, population=setting.population, producer=setting.producer)
    file, topic = workload.file(bench.tool), workload.topic(bench.broker)
    bench.broker.count(topic)  # Warms the broker and the page cache for whoever is first.
    trials: list[tuple[Row, Trial]] = [(Row(suite, case, "", "floor"), partial(peers.floor, bench, topic, records))]
    for job in filter(setting.jobs.__contains__, bench.options.jobs):
        question = Question(job, setting.window)
        trials.append((Row(suite, case, job, "weirstat"), partial(weirstat.on_kafka, bench, question, topic, file)))
        for rival in rivals:
            trials.append((Row(suite, case, job, rival), partial(peers.on_kafka, bench, rival, question, topic, file)))
    bench.measure_in_turn(trials)
