"""Runs one query in DuckDB, on all cores, and prints each row as a JSON array: run_duckdb.py SQL."""

import json
import sys

import duckdb


def main(query: str) -> None:
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("SET enable_progress_bar = false")
    for row in database.execute(query).fetchall():
        print(json.dumps(row))


if __name__ == "__main__":
    main(sys.argv[1])
