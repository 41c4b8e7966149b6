"""Feeds an AggregatingMergeTree from ClickHouse's Kafka engine: run_clickhouse.py JOB BROKERS TOPIC RECORDS NAME."""

import sys
import tempfile
from typing import NamedTuple

from chdb.session import Session  # type: ignore[import-not-found, import-untyped, unused-ignore]


class Job(NamedTuple):
    columns: str  # Undeclared columns are not decoded.
    key: str
    states: str
    answer: str


JOBS = {
    "distinct": Job(
        "country LowCardinality(String), user String",
        "country",
        ", uniqCombinedState(16)(user) AS users",
        "uniqCombinedMerge(16)(users) FROM summary GROUP BY start, key",
    ),
    "window": Job(
        "country LowCardinality(String), bytes Int64",
        "country",
        ", sumSimpleState(bytes) AS total, minSimpleState(bytes) AS least, maxSimpleState(bytes) AS most",
        "sum(n), sum(total), min(least), max(most) FROM summary GROUP BY start, key",
    ),
    "top": Job(
        "page String",
        "page",
        "",
        "sum(n) AS hits FROM summary GROUP BY start, key ORDER BY start, hits DESC LIMIT 10 BY start",
    ),
}


def main(job: Job, brokers: str, topic: str, records: int, name: str) -> None:
    fold = f"""
        SELECT toStartOfMinute(time) AS start, {job.key}::String AS key, sumSimpleState(1::UInt64) AS n {job.states}
        FROM clicks GROUP BY start, key"""
    with tempfile.TemporaryDirectory() as directory, Session(directory) as clickhouse:
        clickhouse.query("SET stream_like_engine_allow_direct_select = 1, output_format_json_quote_64bit_integers = 0")
        clickhouse.query(f"""
            CREATE TABLE clicks (time DateTime64(3, 'UTC'), {job.columns})
            ENGINE = Kafka('{brokers}', '{topic}', '{name}', 'JSONEachRow')
            SETTINGS kafka_commit_on_select = 1, kafka_flush_interval_ms = 2000, date_time_input_format = 'best_effort'
            """)
        clickhouse.query(f"CREATE TABLE summary ENGINE = AggregatingMergeTree ORDER BY (start, key) EMPTY AS {fold}")
        # Embedded, a materialized view never starts to consume, so this loop does its work.
        while int(str(clickhouse.query("SELECT sum(n) FROM summary", "CSV"))) < records:
            clickhouse.query(f"INSERT INTO summary {fold}")
        print(
            clickhouse.query(f"SELECT toUnixTimestamp(start) * 1000, key, {job.answer}", "JSONCompactEachRow"), end=""
        )


if __name__ == "__main__":
    main(JOBS[sys.argv[1]], sys.argv[2], sys.argv[3], int(sys.argv[4]), sys.argv[5])
