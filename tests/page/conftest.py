"""Chromium, and weirstat serving the jobs of jobs.yaml on made-up records."""

import contextlib
import json
import os
import random
import re
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

HERE = Path(__file__).parent
TOKEN = "open-sesame"
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;\'</b>'
LONG = 18446744073709551617

expect.set_options(timeout=20_000)


def records() -> Iterator[str]:
    """Ten minutes with 600 records each, and then one to reject."""
    rng = random.Random(1)
    for number in range(6000):
        x = rng.choice([10, 50, 90]) + rng.gauss(0, 3)
        page = MARKUP if number % 2 else f"/page/{number % 6}"
        yield json.dumps(
            {
                "ts": 1767261600 + number // 10,
                "user": f"u{number}",
                "site": MARKUP if number % 3 else "plain",
                "page": page,
                "bytes": number % 600,
                "x": x,
                "y": x + rng.gauss(0, 3),
                "kind": MARKUP if x > 70 else "low",
                "basket": [page, "tea"],
                "id": LONG if number == 5999 else 0,
            }
        )
    yield MARKUP


def is_ready(url: str) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), opener.open(f"{url}/readyz", timeout=5):
        return True
    return False


@contextlib.contextmanager
def serving(folder: Path, *arguments: str | Path, **variables: str) -> Iterator[str]:
    """Runs weirstat on a free port, and gives its address once it is ready."""
    log, variables = folder / "log", {"WEIRSTAT_HTTP__LISTEN": "127.0.0.1:0", **variables}
    command, deadline = [os.environ["WEIRSTAT"], *arguments], time.monotonic() + 60
    with log.open("w") as errors:
        process = subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=errors)
    try:
        while not ((found := re.search(r"http://127[\d.]+:\d+", log.read_text())) and is_ready(found[0])):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield found[0]
    finally:
        process.kill()
        process.wait()


def serving_records(folder: Path, **variables: str) -> contextlib.AbstractContextManager[str]:
    (folder / "in.jsonl").write_text("\n".join(records()))
    return serving(folder, "run", HERE / "jobs.yaml", "--input", folder / "in.jsonl", "--serve", **variables)


@pytest.fixture(scope="session")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with serving_records(tmp_path_factory.mktemp("site")) as url:
        yield url


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails its test on a script's error, a breach of the content policy, or a request to a second address."""
    faults, hosts = [], set()
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
    # The browser also logs each refusal by the API, which some tests ask for.
    assert [fault for fault in faults if not fault.startswith("Failed to load")] == []
    assert len(hosts) == 1
