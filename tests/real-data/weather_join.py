"""Joins the flights to the weather of their hour: from the files, as a backfill through Kafka, and in DuckDB.

Usage: weather_join.py FOLDER, with $WEIRSTAT the binary. The folder holds two tables of nycflights13 (CC0).
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import duckdb
from check import Json, broker, consume, produce

FILES = {"flights": "nycflights13-flights.csv.gz", "weather": "nycflights13-weather.csv.gz"}
JOBS = """
kafka: {{ brokers: "{brokers}" }}
http: {{ listen: "127.0.0.1:0" }}
jobs:
  joined:
    service: join
    inputs:
      f: {{ topic: flights, key: origin, time: time_hour }}
      w: {{ topic: weather, key: origin, time: time_hour }}
    within: 0s
    memory: 1GiB
    select: {{ flight: f.flight, origin: w.origin, hour: w.time_hour }}
"""


def tally(rows: list[Json]) -> Counter[tuple[str, ...]]:
    return Counter(tuple(map(str, row.values())) for row in rows)


def main() -> None:
    paths = {topic: Path(sys.argv[1]).resolve() / name for topic, name in FILES.items()}
    table = "read_csv(?, all_varchar = true)"
    query = f"select flight, origin, time_hour from {table} f join {table} w using (origin, time_hour)"
    exact = Counter(duckdb.execute(query, list(map(str, paths.values()))).fetchall())
    with tempfile.TemporaryDirectory() as scratch, broker(Path(scratch) / "kafka") as brokers:
        (Path(scratch) / "jobs.yaml").write_text(JOBS.format(brokers=brokers))
        run = [os.environ["WEIRSTAT"], "run", f"{scratch}/jobs.yaml"]
        inputs = [f"--input={topic}={path}" for topic, path in paths.items()]
        lines = subprocess.run([*run, *inputs], stdout=subprocess.PIPE, check=True).stdout.splitlines()
        assert tally([json.loads(line) for line in lines]) == exact, f"{len(lines)} rows from the files"
        for topic, path in paths.items():
            produce(brokers, topic, path)
        subprocess.run([*run, "--exit-at-end"], check=True, timeout=600)
        rows = [row for _, row in consume(brokers, "weirstat.joined")]
        assert tally(rows) == exact, f"{len(rows)} rows through Kafka"
    print(f"flights and weather: the same {exact.total()} rows from the files, through Kafka and in DuckDB")


if __name__ == "__main__":
    main()
