"""Runs weirstat's jobs."""

import http.client
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from string import Template

from . import answers
from .bench import Bench, checked, new_name
from .broker import Traffic
from .data import Fields, File, allow_list
from .paths import BENCH
from .process import Command, Process, Usage, free_port, run, run_copies
from .question import Question
from .results import Figures, Metric, cost


class Job:
    """A job from bench/jobs under a new name, so that it starts with no state and no offsets."""

    def __init__(
        self, bench: Bench, question: Question, topic: str, threads: int | None = None, other_topic: str = ""
    ) -> None:
        self._bench = bench
        self._question = question
        self._topic = topic
        self._other_topic = other_topic
        self._threads = threads
        self._name = new_name(question.job)
        self.output = f"weirstat.{self._name}"

    def on_file(self, file: File) -> tuple[Usage, str]:
        return run([*self._command(file.fields, brokers="unused:9092"), "--input", file.path])

    def to_end(self, replicas: int = 1) -> Usage:
        return run_copies([*self._command(Fields(), self._bench.broker.address), "--exit-at-end"], replicas)

    @contextmanager
    def running(self) -> Iterator[Process]:
        port = free_port()
        with Process(self._command(Fields(), self._bench.broker.address, port)) as process:
            process.wait_until(lambda: _ready(port))
            yield process
            process.check_running()

    def traffic(self) -> Traffic:
        return Traffic(self._bench.broker, [f"{self.output}.exchange", f"{self.output}.state"])

    def _command(self, fields: Fields, brokers: str, port: int = 0) -> Command:
        return [self._bench.weirstat, "run", self._write(fields, brokers, port)]

    def _write(self, fields: Fields, brokers: str, port: int) -> Path:
        job, window = self._question.job, self._question.window
        template = "".join((BENCH / "jobs" / f"{name}.yaml").read_text() for name in ("header", job))
        if self._threads:
            template += f"    threads: {self._threads}\n"
        if job == "top" and window.every:
            # `check` refuses the default memory, which cannot hold an hour of ten-second panes of 10,000 keys.
            template += "    memory: 512MiB\n"
        if self._question.sheds:
            template += "    shed: { lag: 2s }\n"
        schema = self._question.schema
        every = f", every: {window.every}s" if window.every else ""
        text = Template(template).substitute(
            asdict(fields),
            brokers=brokers,
            port=port,
            name=self._name,
            topic=self._topic,
            other_topic=self._other_topic,
            window=f"{{ size: {window.size}s{every} }}",
            schema=f', schema: "{BENCH / "jobs" / schema}"' if schema else "",
            allow_list=allow_list() if job == "filter" else "",
        )
        path = self._bench.scratch / f"{self._name}.yaml"
        path.write_text(text)
        return path


def on_file(bench: Bench, question: Question, file: File, encoded: File | None = None) -> Figures:
    """`encoded` holds the same records as `file`, and is read in its place."""
    usage, results = Job(bench, question, "clicks").on_file(encoded or file)
    return {**cost(usage, file.records), **checked(question, file, answers.from_results(question.job, results))}


def on_kafka(
    bench: Bench, question: Question, topic: str, file: File, replicas: int = 1, threads: int | None = None
) -> Figures:
    """A backfill of a topic that holds the same records as `file`."""
    job = Job(bench, question, topic, threads)
    with job.traffic() as traffic:
        usage = job.to_end(replicas)
    return {
        **cost(usage, file.records),
        **checked(question, file, answers.from_results(question.job, bench.broker.latest(job.output))),
        Metric.TRAFFIC: traffic.percent_of(file.record_bytes),
    }


def _ready(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except OSError:
        return False
