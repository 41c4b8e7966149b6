"""Runs the synopses and filters on public data: as files, through Kafka on two replicas, and in DuckDB.

Usage: check.py FOLDER, with $WEIRSTAT the binary. The folder holds the two files named below: Wikipedia's edits as
sampled by Apache Druid (CC BY-SA 3.0), and the flights of Hadley Wickham's nycflights13 (CC0).
"""

import csv
import gzip
import json
import math
import os
import socket
import string
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

HERE = Path(__file__).parent.resolve()
SUMMARIES = ["distinct", "heavy-hitters", "moments", "sample", "window", "whole", "quantiles", "percentiles", "depth"]
GATES = ["filter", "fraction"]
PERCENTILES = [percent / 100 for percent in range(101)]
Json = dict[str, Any]


@dataclass
class DataSet:
    file: str
    topic: str
    time: str
    group: str
    key: str
    number: str
    size: str
    every: str


DATA_SETS = [
    DataSet("wikiticker-2015-09-12-sampled.json.gz", "edits", "time", "channel", "user", "delta", "7200s", "3600s"),
    DataSet(
        "nycflights13-flights.csv.gz", "flights", "time_hour", "origin", "tailnum", "dep_delay", "86400s", "86400s"
    ),
]


@contextmanager
def broker(folder: Path) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1] % 5000 * 2 + 10000
    with subprocess.Popen([HERE.parents[1] / "scripts/kafka.sh", folder, str(port)], stderr=subprocess.DEVNULL) as run:
        try:
            yield f"127.0.0.1:{port}"
        finally:
            run.kill()


def records(path: Path) -> Iterator[str]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        yield from map(json.dumps, csv.DictReader(file)) if ".csv" in path.name else map(str.strip, file)


def produce(brokers: str, topic: str, path: Path) -> None:
    admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})
    admin.create_topics([NewTopic(topic, 6)], request_timeout=120)[topic].result()
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "queue.buffering.max.messages": 0})
    for number, record in enumerate(records(path)):
        producer.produce(topic, record.encode(), partition=number // 100 % 6)
    assert producer.flush(120) == 0


def consume(brokers: str, topic: str) -> list[tuple[bytes | None, Json]]:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "check", "enable.partition.eof": True})
    unread = set(consumer.list_topics(topic).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
    messages = []
    while unread:
        message = consumer.poll(120)
        assert message is not None
        if message.error():
            unread.discard(message.partition())
        else:
            messages.append((message.key(), json.loads(message.value() or "")))
    consumer.close()
    return messages


def place(output: Json) -> tuple[float, str | None]:
    window = output["window"]
    return (datetime.fromisoformat(window["start"]).timestamp() if window else 0, output["group"].get("g"))


def same(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same(one[name], other[name]) for name in one)
    if isinstance(one, float) and other is not None:
        return math.isclose(one, other, rel_tol=1e-12)
    return bool(one == other)


def spelled(record: Json) -> str:
    """A CSV cell is text on the topic, and may be a number or null in a file run's output."""
    return json.dumps({name: "NA" if value is None else str(value) for name, value in record.items()})


def compare_runs(kafka: dict[str, list[Json]], file: dict[str, list[Json]]) -> None:
    for job in GATES:
        assert file[job] and Counter(map(spelled, kafka[job])) == Counter(map(spelled, file[job])), job
    for job in SUMMARIES:
        for one, other in zip(sorted(kafka[job], key=place), sorted(file[job], key=place), strict=True):
            assert (place(one), one["events"], one.get("partial")) == (place(other), other["events"], None), (
                one,
                other,
            )
            if job == "sample":
                assert len(one["result"]["records"]) == len(other["result"]["records"]) == min(4, one["events"])
            elif job != "depth":
                assert same(one["result"], other["result"]), (one, other)


def load(data: DataSet, path: Path) -> duckdb.DuckDBPyConnection:
    """Makes the table `events`, and `windowed`, which has each event once for each window over it."""
    size, every = int(data.size[:-1]), int(data.every[:-1])
    reader = "read_csv(?, nullstr = 'NA')" if ".csv" in path.name else "read_json(?)"
    columns = f'epoch("{data.time}"::timestamptz) t, "{data.group}" g, "{data.key}" k, "{data.number}" n'
    db = duckdb.connect()
    db.execute("set TimeZone = 'UTC'")
    db.execute(f"create table events as select {columns} from {reader}", [str(path)])
    starts = f"(floor(t / {every}) - back) * {every}"
    db.execute(f"create table windowed as select {starts} w, g, k, n from events, range({size // every}) r(back)")
    return db


def compare_with_duckdb(db: duckdb.DuckDBPyConnection, file: dict[str, list[Json]], denied: list[str]) -> str:
    counts = "(select w, g, k, count(*) c from windowed where k is not null group by all)"
    top = "list({'key': k, 'estimate': c, 'lower': c, 'upper': c} order by c desc, k)[:3]"
    stats = "{'n': count(n), 'sum': sum(n), 'min': min(n), 'max': max(n), 'stddev': stddev_samp(n)}"
    queries = {
        "window": f"select w, g, {stats} from windowed group by all",
        "heavy-hitters": f"select w, g, {{'total': sum(c), 'items': {top}}} from {counts} group by all",
        "moments": f"select w, g, sum(c * c) from {counts} group by all",
        "distinct": "select w, g, count(distinct k) from windowed group by all",
        "whole": "select 0, null, count(distinct k) from events",
    }
    estimated = missed = 0
    for job, query in queries.items():
        exact = {(start, group): answer for start, group, answer in db.execute(query).fetchall()}
        assert exact.keys() == set(map(place, file[job])), job
        for output in file[job]:
            truth, result = exact[place(output)], output["result"].get("f2", output["result"])
            if "estimate" not in result:
                assert same(truth, result), (output, truth)
            elif result["confidence"] == 1:
                assert result["estimate"] == truth, (output, truth)
            else:
                assert abs(result["estimate"] - truth) <= 0.02 * truth, (output, truth)
                estimated, missed = estimated + 1, missed + (not result["lower"] <= truth <= result["upper"])
    assert missed <= 0.05 * estimated
    passing = "select count(*) from events where n > 0 and not coalesce(lower(k) in ?, false)"
    assert db.execute(passing, [denied]).fetchall() == [(len(file["filter"]),)]
    return f"{estimated - missed} of {estimated} estimates' bounds hold the truth, and all else is exact"


def compare_quantiles(db: duckdb.DuckDBPyConnection, file: dict[str, list[Json]]) -> str:
    queries = {
        "quantiles": "select w, g, count(n), min(n), max(n), quantile_disc(n, [0.5, 0.9, 0.99]) from windowed",
        "percentiles": f"select 0, null, count(n), min(n), max(n), quantile_disc(n, {PERCENTILES}) from events",
    }
    errors = []
    for job, query in queries.items():
        exact = {(start, group): rest for start, group, *rest in db.execute(f"{query} group by all").fetchall()}
        assert exact.keys() == set(map(place, file[job])), job
        for output in file[job]:
            (*figures, truths), result = exact[place(output)], output["result"]
            assert figures == [result["count"], result["min"], result["max"]], (output, figures)
            for truth, quantile in zip(truths, result["quantiles"], strict=True):
                assert quantile["lower"] <= truth <= quantile["upper"], (output, truth)
                errors.append(abs(quantile["estimate"] - truth) / (abs(truth) or 1))
    assert max(errors) <= 0.01
    return f"{len(errors)} quantiles are within their bounds, and at worst {max(errors):.2%} off"


def compare_depth(db: duckdb.DuckDBPyConnection, outputs: list[Json]) -> str:
    buckets, held = [bucket for output in outputs for bucket in enumerate(output["result"]["buckets"])], 0
    for number, bucket in buckets:
        count = "select count(*) from events where (n > ? or ?) and n <= ?"
        [(truth,)] = db.execute(count, [bucket["from"], number == 0, bucket["to"]]).fetchall()
        held += bucket["lower"] <= truth <= bucket["upper"]
    assert held >= 0.95 * len(buckets), buckets
    return f"{held} of {len(buckets)} buckets' bounds hold the truth"


def check(data: DataSet, path: Path, brokers: str, folder: Path) -> None:
    db = load(data, path)
    denied = [
        key for (key,) in db.execute("select distinct lower(k) from events where hash(k) % 3 = 0").fetchall() if key
    ]
    (folder / "list.txt").write_text("\n".join(denied), encoding="utf-8")
    template = string.Template((HERE / "jobs.yaml").read_text())
    jobs = template.substitute(asdict(data), brokers=brokers, percentiles=PERCENTILES)
    (folder / "jobs.yaml").write_text(jobs)
    run: list[str | Path] = [os.environ["WEIRSTAT"], "run", folder / "jobs.yaml"]

    produce(brokers, data.topic, path)
    replicas = [subprocess.Popen([*run, "--exit-at-end"], stderr=subprocess.PIPE, text=True) for _ in range(2)]
    logs = [replica.communicate(timeout=600)[1] for replica in replicas]
    assert all(replica.returncode == 0 for replica in replicas), logs
    assert all("partitions=3" in log for log in logs), "the replicas did not share the work"

    kafka, file = {}, {}
    for job in SUMMARIES + GATES:
        messages = consume(brokers, f"{data.topic}.{job}")
        kafka[job] = [value for _, value in messages] if job in GATES else list(dict(messages).values())
        lines = subprocess.run([*run, "--job", job, "--input", path], capture_output=True, check=True).stdout
        file[job] = [json.loads(line) for line in lines.splitlines()]
    compare_runs(kafka, file)
    results = sum(len(file[job]) for job in SUMMARIES)
    print(f"{data.topic}: {results} results agree between Kafka and the file; {compare_with_duckdb(db, file, denied)}")
    print(f"{data.topic}: {compare_quantiles(db, file)}; {compare_depth(db, file['depth'] + kafka['depth'])}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, broker(Path(scratch) / "kafka") as brokers:
        for data in DATA_SETS:
            check(data, Path(sys.argv[1]).resolve() / data.file, brokers, Path(scratch))


if __name__ == "__main__":
    main()
