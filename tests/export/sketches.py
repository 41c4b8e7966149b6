"""Checks that the distinct sketches which questions export load and union in Apache DataSketches.

run.sh runs it, with $WEIRSTAT the binary.
"""

import base64
import json
import os
import re
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from datasketches import hll_sketch, hll_union  # type: ignore[import-not-found]

JOBS = """
http: { listen: "127.0.0.1:0" }
jobs:
  users:
    service: distinct
    input: { topic: visits, time: ts }
    group_by: site
    field: user
    history: { 1h: 7d }
    output: none
"""
# Each is in another of the sketch's forms: exact, sparse and dense.
SITES = {"few": 100, "some": 2_000, "many": 200_000}
LG_K = 16
# Five standard errors of a sketch of that size.
TOLERANCE = 5 * 1.04 / 2 ** (LG_K / 2)
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Gives the server's address, once it has read the visits."""
    command = [os.path.abspath(os.environ["WEIRSTAT"]), "run", "jobs.yaml", "--input", "visits.jsonl", "--serve"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            line = server.stderr.readline()
            address = re.search(r"http://[^/]+", line)
            assert address, line
            while not is_ready(address[0]):
                assert server.poll() is None, server.stderr.read()
                time.sleep(0.1)
            yield address[0]
        finally:
            server.terminate()


def is_ready(address: str) -> bool:
    try:
        OPENER.open(f"{address}/readyz", timeout=60).close()
    except urllib.error.URLError:
        return False
    return True


def sketch_of(users: Iterable[int]) -> Any:
    sketch = hll_sketch(LG_K)
    for user in users:
        sketch.update(f"user-{user}")
    return sketch


def union(*sketches: Any) -> float:
    merged = hll_union(LG_K)
    for sketch in sketches:
        merged.update(sketch)
    return float(merged.get_estimate())


def assert_near(what: str, estimate: float, exact: int) -> None:
    print(f"{what}: {estimate:.0f} for {exact}")
    assert abs(estimate - exact) <= TOLERANCE * exact, what


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "jobs.yaml").write_text(JOBS)
        with (folder / "visits.jsonl").open("w") as visits:
            for site, count in SITES.items():
                for user in range(count):
                    visit = {"ts": 1_767_225_600 + user % 5 * 3600, "site": site, "user": f"user-{user}"}
                    print(json.dumps(visit), file=visits)
        with serving(folder) as address:
            results = json.load(OPENER.open(f"{address}/api/jobs/users/results?group_by=site&sketch=true", timeout=60))

    loaded = {it["group"]["site"]: hll_sketch.deserialize(base64.b64decode(it["sketch"])) for it in results}
    for site, count in SITES.items():
        assert_near(site, loaded[site].get_estimate(), count)
        assert_near(f"{site}, with the same users", union(loaded[site], sketch_of(range(count))), count)
        others = sketch_of(range(count // 2, 2 * count))
        assert_near(f"{site}, with as many more", union(loaded[site], others), 2 * count)
    assert_near("all sites", union(*loaded.values()), max(SITES.values()))


if __name__ == "__main__":
    main()
