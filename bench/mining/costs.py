"""What each service costs on a file, against a plain count of the same records."""

import json
import random
from collections.abc import Iterator, Mapping

from .bench import Bench, Row, verdict

RECORDS = 1_000_000
BASKET = 8
ALLOWED = 10

_POINT = ["x0", "x1", "x2", "x3"]
_JOIN = {
    "inputs": {name: {"topic": "records"} for name in "abc"},
    "match": "a.user = b.user and b.page = c.page",
    "sum": "c.x0",
}
# Each with the units that a record is for it: a basket's items, or the inputs that read it.
JOBS: list[tuple[str, Mapping[str, object], int]] = [
    ("cluster, 4 fields, k 10", {"service": "cluster", "fields": _POINT, "k": 10}, 1),
    ("itemsets, support 1%, per item", {"service": "itemsets", "field": "items", "support": 0.01}, BASKET),
    ("itemsets, support 0.1%, per item", {"service": "itemsets", "field": "items", "support": 0.001}, BASKET),
    ("moments, 3 inputs and a sum, per input", {"service": "moments", **_JOIN}, 3),
    ("classify, 5 features", {"service": "classify", "features": [*_POINT, "country"], "label": "label"}, 1),
]


def compare(bench: Bench) -> Iterator[Row]:
    path, draw = bench.scratch / "input.jsonl", random.Random(0)
    with path.open("w") as file:
        file.writelines(f"{json.dumps(_record(draw), separators=(',', ':'))}\n" for _ in range(RECORDS))
    _, count = bench.job({"service": "window", "aggregates": {"n": "count(*)"}}, path, runs=3)
    for name, settings, units in JOBS:
        each = bench.job(settings, path, runs=3)[1] / units
        yield {
            "Job": name,
            "CPU, ns": f"{each / RECORDS * 1e9:.0f}",
            "A count's": f"{count / RECORDS * 1e9:.0f}",
            "At most 10 counts": f"{each / count:.1f}, {verdict(each <= ALLOWED * count)}",
        }


def _record(draw: random.Random) -> dict[str, object]:
    def skewed(kinds: int) -> int:
        return int(kinds ** draw.random())

    blob, country = draw.randrange(16), skewed(30)
    point = [round(draw.gauss(4 * (blob >> axis & 1), 1), 3) for axis in range(len(_POINT))]
    return {
        **dict(zip(_POINT, point, strict=True)),
        "user": f"u{draw.randrange(500_000)}",
        "page": f"/p/{skewed(100_000)}",
        "country": f"c{country}",
        "items": [f"sku{skewed(10_000)}" for _ in range(BASKET)],
        "label": (point[0] + point[1] > country % 5 + 2) ^ (draw.random() < 0.05),
    }
