"""Runs the peers and the baselines."""

import json
from dataclasses import replace

from . import answers, programs, sql
from .bench import Bench, checked, new_name
from .data import File
from .paths import cached
from .process import Command, Failure, Usage, run
from .question import Question
from .results import Figures, Metric, cost

_JAVA_CLASSES = {"java": "ConsumerLoop", "flink": "FlinkDataStream", "flink-sql": "FlinkSql", "streams": "Streams"}
ON_KAFKA = (*_JAVA_CLASSES, "clickhouse")

# DuckDB's HyperLogLog has 64 registers, for a standard error of 13%, and no setting.
_DUCKDB_DISTINCT_TOLERANCE = 0.75


def on_kafka(bench: Bench, system: str, question: Question, topic: str, file: File) -> Figures:
    broker = bench.broker
    in_java = system in _JAVA_CLASSES
    program = programs.java(_JAVA_CLASSES[system], bench.scratch) if in_java else programs.python("run_clickhouse.py")

    def command(topic: str, records: int, name: str) -> Command:
        if system == "streams":
            broker.create(name)
        return [*program, question.job, broker.address, topic, records, name]

    start_up = bench.start_up(system, lambda: command(broker.create("bench-empty"), 0, new_name(system)))
    name = new_name(system)
    usage, printed = run(command(topic, file.records, name))
    answer = answers.from_rows(broker.latest(name) if system == "streams" else printed)
    return {**net_cost(usage, start_up, file.records), **checked(question, file, answer)}


def duckdb(bench: Bench, question: Question, file: File) -> Figures:
    empty = replace(file, path=cached("empty.jsonl", lambda path: path.touch()))
    start_up = bench.start_up("duckdb", lambda: programs.duckdb(sql.fastest(question, empty)))
    usage, printed = run(programs.duckdb(sql.fastest(question, file)))
    tolerance = _DUCKDB_DISTINCT_TOLERANCE if question.job == "distinct" else None
    return {**net_cost(usage, start_up, file.records), **checked(question, file, answers.from_rows(printed), tolerance)}


def floor(bench: Bench, topic: str, records: int) -> Figures:
    return _counting(bench.broker.command("floor", topic), records)


def serde(bench: Bench, file: File) -> Figures:
    fields = f"time,{file.fields.group},{file.fields.user}"
    return _counting(bench.tool("extract", file.path, "--fields", fields), file.records)


def expect_records(found: int, records: int) -> None:
    if found != records:
        raise Failure(f"there are {found} records, not {records}")


def _counting(command: Command, records: int) -> Figures:
    usage, printed = run(command)
    expect_records(json.loads(printed)["records"], records)
    return cost(usage, records)


def net_cost(usage: Usage, start_up: Usage, records: int) -> Figures:
    return {**cost(usage.less(start_up), records), Metric.START_UP: start_up.cpu_seconds}
