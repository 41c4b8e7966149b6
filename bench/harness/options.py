"""The command line."""

import argparse
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from .paths import CACHE
from .question import JOBS
from .results import SYSTEMS


@dataclass(frozen=True)
class Options:
    suites: list[str]
    systems: list[str]
    jobs: list[str]
    cases: list[str]
    records: int
    runs: int
    seconds: int
    brokers: str | None
    log_dir: Path | None
    weirstat: Path | None
    tool: Path | None
    wikipedia: Path | None
    out: Path


def parse(suites: Collection[str], cases: Collection[str]) -> Options:
    parser = argparse.ArgumentParser(prog="bench/run", description="Compare weirstat with its peers.")
    add = parser.add_argument
    add("suites", nargs="*", type=_one_of(suites), metavar="SUITE", help=f"{', '.join(suites)} (default: all)")
    for flag, names in (("--systems", SYSTEMS), ("--jobs", JOBS), ("--cases", cases)):
        add(flag, type=_some_of(names), default=list(names), metavar="A,B", help=f"only some of: {', '.join(names)}")
    add("--records", type=_at_least(1000), default=10_000_000, metavar="N", help="default: %(default)s")
    add("--runs", type=_at_least(1), default=1, metavar="N", help="measure N times and keep the run of median CPU")
    add("--seconds", type=_at_least(4), default=10, metavar="N", help="of each live measurement (default: %(default)s)")
    add("--brokers", metavar="HOST:PORT", help="use this broker, and any data that an earlier run left on it")
    add("--log-dir", type=_existing, metavar="DIR", help="that broker's log.dirs, to count internal topics' bytes")
    add("--weirstat", type=_existing, metavar="PATH", help="use this binary instead of building one")
    add("--tool", type=_existing, metavar="PATH", help="use this weirstat-bench instead of building one")
    add("--wikipedia", type=_existing, metavar="PATH", help="Apache Druid's wikiticker sample, as one more shape")
    add("--out", type=Path, default=CACHE, metavar="DIR", help="for report.md and chart.svg (default: .cache/bench)")
    arguments = parser.parse_args()
    arguments.suites = arguments.suites or list(suites)
    return Options(**vars(arguments))


def _one_of(names: Collection[str]) -> Callable[[str], str]:
    def name(text: str) -> str:
        if text not in names:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(names)}")
        return text

    return name


def _some_of(names: Collection[str]) -> Callable[[str], list[str]]:
    return lambda text: [_one_of(names)(name) for name in text.split(",")]


def _at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return count


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return Path(text).resolve()
