"""The programs that the benchmark runs, built when first needed."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .paths import BENCH, CACHE, ROOT
from .process import Command


@cache
def cargo_binary(package: str) -> Path:
    subprocess.run(["cargo", "build", "--release", "--package", package], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / package


@cache
def _class_path() -> str:
    subprocess.run(["mvn", "-B", "-q", "compile"], cwd=BENCH / "peers", stdout=sys.stderr, check=True)
    return f"{CACHE}/peers/classes:{CACHE}/peers/dependency/*"


def java(main_class: str, scratch: Path) -> Command:
    return [
        "java",
        "-Xmx2g",
        "-XX:+UseParallelGC",  # The collector that spends the least CPU.
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        f"-Djava.io.tmpdir={scratch}",
        *("-cp", _class_path(), f"weirstat.bench.{main_class}"),
    ]


def python(script: str) -> Command:
    return [sys.executable, BENCH / "peers" / script]


def duckdb(query: str) -> Command:
    return [*python("run_duckdb.py"), query]


@dataclass(frozen=True)
class Tool:
    """The Rust program in bench/tool."""

    path: Path

    def __call__(self, *arguments: str | int | Path) -> Command:
        return [self.path, *arguments]
