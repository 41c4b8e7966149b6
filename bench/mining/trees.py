# mypy: disable-error-code="import-not-found,import-untyped"
"""Test-then-train accuracy and speed, against River and MOA with their default settings."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.paths import CACHE
from harness.process import run
from river.tree import HoeffdingAdaptiveTreeClassifier, HoeffdingTreeClassifier

from . import data
from .bench import Bench, Row, verdict
from .data import Stream

SEED = 9000
MOA_VERSION = "2024.07.0"
# How many records each concept of a drifting stream lasts.
CONCEPT = 20_000


def accuracy(bench: Bench) -> Iterator[Row]:
    steady = [data.sea([0], 50_000, SEED), *(data.agrawal([function], 50_000, SEED) for function in (1, 3, 6))]
    for stream in (*data.real(bench.data), *steady):
        yield against_river(bench, stream, drifts_at=0)
    drifting = [data.agrawal(functions, CONCEPT, SEED) for functions in ([1, 3, 6], [8, 5, 0])]
    for stream in (data.sea([0, 2, 3], CONCEPT, SEED), *drifting):
        yield against_river(bench, stream, drifts_at=CONCEPT)


def against_river(bench: Bench, stream: Stream, drifts_at: int) -> Row:
    """A drifting stream is scored from its first drift, against the adaptive tree."""
    scored = len(stream.records) - drifts_at
    result, _ = _weirstat(bench, stream)
    right = result["accuracy"] * len(stream.records)
    if drifts_at:
        right -= _weirstat(bench, replace(stream, records=stream.records[:drifts_at]))[0]["accuracy"] * drifts_at
    peer = partial(HoeffdingAdaptiveTreeClassifier, seed=0) if drifts_at else HoeffdingTreeClassifier
    theirs = sum(_river(peer, stream)[0][drifts_at:])
    return {
        "Data": stream.name,
        "Records": f"{scored:,}",
        "weirstat": f"{right / scored:.2%}",
        "River": f"{theirs / scored:.2%}",
        "River's tree": "adaptive" if drifts_at else "Hoeffding",
        "Nodes": str(result["nodes"]),
        "Drifts": str(result["drifts"]),
        "Within a point": verdict((theirs - right) / scored <= 0.01),
    }


def speed(bench: Bench) -> Iterator[Row]:
    for generate, concept in ((data.sea, 0), (data.agrawal, 1)):
        stream = generate([concept], 1_000_000, SEED)
        ours = len(stream.records) / _weirstat(bench, stream, runs=3)[1]
        start_up = _moa_seconds(bench, replace(stream, records=stream.records[:100]))
        moa = len(stream.records) / (_moa_seconds(bench, stream) - start_up)
        right, seconds = _river(HoeffdingTreeClassifier, replace(stream, records=stream.records[:50_000]))
        river = len(right) / seconds
        yield {
            "Records per CPU-second": stream.name,
            "weirstat": f"{ours:,.0f}",
            "River": f"{river:,.0f}",
            "MOA": f"{moa:,.0f}",
            "50 times River": f"{ours / river:.0f}, {verdict(ours >= 50 * river)}",
            "Twice MOA": f"{ours / moa:.1f}, {verdict(ours >= 2 * moa)}",
        }


def _weirstat(bench: Bench, stream: Stream, runs: int = 1) -> tuple[Any, float]:
    features = stream.features()
    path = bench.write_csv([*features, "label"], stream.rows())
    return bench.job({"service": "classify", "features": features, "label": "label"}, path, runs)


def _river(plant: Callable[..., Any], stream: Stream) -> tuple[list[bool], float]:
    """Whether it had each record right, and the CPU time."""
    nominal = {name for features, _ in stream.records for name, value in features.items() if isinstance(value, str)}
    tree, right, started = plant(nominal_attributes=sorted(nominal) or None), [], time.process_time()
    for features, label in stream.records:
        right.append(tree.predict_one(features) == label)
        tree.learn_one(features, label)
    return right, time.process_time() - started


def _moa_seconds(bench: Bench, stream: Stream) -> float:
    """MOA is under the GPL, so it is only ever run as a separate program."""
    rows, path = list(stream.rows()), bench.scratch / "input.arff"
    with path.open("w") as file:
        print("@relation records", file=file)
        for at, name in enumerate([*stream.features(), "label"]):
            is_nominal = isinstance(rows[0][at], str)
            kind = f"{{{','.join(sorted({str(row[at]) for row in rows}))}}}" if is_nominal else "numeric"
            print(f"@attribute {name} {kind}", file=file)
        print("@data", file=file)
        file.writelines(f"{','.join(map(str, row))}\n" for row in rows)
    task = f"EvaluateInterleavedTestThenTrain -l trees.HoeffdingTree -s (ArffFileStream -f {path}) -f {len(rows)}"
    return run(["java", "-XX:+UseParallelGC", "-cp", _moa_jars() / "*", "moa.DoTask", task, "-S"])[0].cpu_seconds


def _moa_jars() -> Path:
    """Only what the tree needs of MOA's many dependencies."""
    folder = CACHE / "moa"
    for artifact in (f"nz.ac.waikato.cms.moa:moa:{MOA_VERSION}", "com.github.fracpete:sizeofag:1.1.0"):
        if not (folder / f"{'-'.join(artifact.split(':')[1:])}.jar").exists():
            copy = ["mvn", "-B", "-q", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
            subprocess.run(copy, stdout=sys.stderr, check=True)
    return folder
