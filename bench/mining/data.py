# mypy: disable-error-code="import-not-found,import-untyped"
"""Labelled records: real ones, and those of the standard generators."""

import csv
import gzip
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from river import datasets
from sklearn.datasets import load_breast_cancer, load_digits

Features = dict[str, float | str]


@dataclass(frozen=True)
class Stream:
    name: str
    # A missing feature is left out.
    records: list[tuple[Features, str]]

    def features(self) -> list[str]:
        return list(dict.fromkeys(name for features, _ in self.records for name in features))

    def rows(self) -> Iterator[list[float | str | None]]:
        names = self.features()
        return ([*map(features.get, names), label] for features, label in self.records)


def numbered(name: str, records: Iterable[tuple[Iterable[float | str | None], object]]) -> Stream:
    def named(values: Iterable[float | str | None]) -> Features:
        return {f"x{at}": value for at, value in enumerate(values) if value is not None}

    return Stream(name, [(named(values), str(label)) for values, label in records])


def sea(variants: Sequence[int], each: int, seed: int) -> Stream:
    """So many records of each concept in turn, with a tenth of the labels flipped."""
    parts = (datasets.synth.SEA(variant, noise=0.1, seed=seed + at).take(each) for at, variant in enumerate(variants))
    records = (([round(value, 4) for value in x.values()], y) for part in parts for x, y in part)
    return numbered(f"SEA {', '.join(map(str, variants))}", records)


def agrawal(functions: Sequence[int], each: int, seed: int) -> Stream:
    def values(x: dict[str, float]) -> list[float | str]:
        return [f"c{value}" if name in ("elevel", "car", "zipcode") else round(value, 2) for name, value in x.items()]

    parts = (
        datasets.synth.Agrawal(function, seed=seed + at, perturbation=0.05).take(each)
        for at, function in enumerate(functions)
    )
    records = ((values(x), y) for part in parts for x, y in part)
    return numbered(f"Agrawal {', '.join(map(str, functions))}", records)


def real(folder: Path | None) -> Iterator[Stream]:
    for name, load in (("breast cancer", load_breast_cancer), ("digits", load_digits)):
        points, labels = load(return_X_y=True)
        yield numbered(name, zip(points.tolist(), labels, strict=True))
    for bundled in (datasets.Phishing(), datasets.ImageSegments(), datasets.Bananas(), datasets.Shuttle()):
        yield numbered(type(bundled).__name__, ((x.values(), y) for x, y in bundled))
    if folder is None:
        return

    columns = ("temp", "dewp", "humid", "wind_dir", "wind_speed", "pressure", "origin")
    weather = _table(folder / "nycflights13-weather.csv.gz")
    yield numbered("weather", (([_cell(row[name]) for name in columns], float(row["visib"]) < 10) for row in weather))

    columns = ("dep_delay", "air_time", "distance", "hour", "carrier", "origin", "dest")
    landed = (row for row in _table(folder / "nycflights13-flights.csv.gz") if row["arr_delay"] != "NA")
    late = (([_cell(row[name]) for name in columns], int(row["arr_delay"]) > 15) for row in landed)
    yield numbered("flights", islice(late, 100_000))

    def edit(row: dict[str, Any]) -> list[float | str | None]:
        categories = (row["channel"], row["namespace"], row["isNew"], row["isMinor"], row["countryIsoCode"])
        return [row["added"], row["deleted"], *(None if name is None else str(name) for name in categories)]

    with gzip.open(folder / "wikiticker-2015-09-12-sampled.json.gz", "rt", encoding="utf-8") as lines:
        yield numbered("edits", ((edit(row), row["isRobot"]) for row in map(json.loads, lines)))


def _table(path: Path) -> Iterator[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        yield from csv.DictReader(file)


def _cell(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return None if text == "NA" else text
