"""Runs the suites, and prints a table for each."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.programs import cargo_binary

from . import clusters, costs, trees
from .bench import Bench, Row

SUITES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "clusters": clusters.compare,
    "accuracy": trees.accuracy,
    "speed": trees.speed,
    "costs": costs.compare,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/mining/run", description="Compare the mining services with peers.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    parser.add_argument("--data", type=Path, metavar="DIR", help="a folder of the real data that the README names")
    parser.add_argument("--weirstat", type=Path, metavar="PATH", help="use this binary instead of building one")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"{', '.join(sorted(unknown))} is not one of {', '.join(SUITES)}")

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.weirstat or cargo_binary("weirstat"), Path(scratch), options.data)
        for suite in options.suites or SUITES:
            print(f"\n## {suite}\n")
            for number, row in enumerate(SUITES[suite](bench)):
                if number == 0:
                    print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
                print(f"| {' | '.join(row.values())} |", flush=True)


main()
