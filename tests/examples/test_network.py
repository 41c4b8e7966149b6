"""Holds each answer of examples/network against exact SQL. $WEIRSTAT is the binary."""

import json
import os
import subprocess
from pathlib import Path

import duckdb
import pytest

JOBS = Path(__file__).parents[2] / "examples/network/jobs.yaml"
WEIRSTAT = os.environ["WEIRSTAT"]


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "flows.jsonl"
    path.write_bytes(subprocess.check_output([WEIRSTAT, "generate", "network", "--count", "200000"]))
    duckdb.execute("create table flows as select *, row_number() over () as line from read_json(?)", [str(path)])
    return path


@pytest.fixture(scope="module")
def outputs(flows):
    jobs = ["active-fraction", "top-talkers", "sessions", "session-bytes", "busy-addresses", "long-sessions", "spikes"]
    routes = [f"--output=weirstat.{job}={flows.parent / job}" for job in jobs]
    subprocess.run([WEIRSTAT, "run", JOBS, "--input", flows, *routes], stdout=subprocess.DEVNULL, check=True)
    return {job: [json.loads(line) for line in (flows.parent / job).read_text().splitlines()] for job in jobs}


def sql(query):
    return duckdb.execute(query).fetchall()


def test_bytes_between_a_pair(flows):
    pair = "source = '10.0.0.1' and destination = '192.0.2.1'"
    command, settings = [WEIRSTAT, "run", JOBS, "--input", flows, "--serve"], {"WEIRSTAT_HTTP__LISTEN": "127.0.0.1:0"}
    with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        try:
            address = next(line.split("http://")[1].split("/")[0] for line in run.stderr if "/metrics" in line)
            while subprocess.run([WEIRSTAT, "probe", address], capture_output=True, check=False).returncode:
                assert run.poll() is None
            answer = subprocess.check_output(
                [WEIRSTAT, "ask", "pair-bytes", "--where", pair, "--url", f"http://{address}"]
            )
        finally:
            run.kill()
    assert [(json.loads(answer)["result"]["bytes"],)] == sql(f"select sum(bytes) from flows where {pair}")


def test_the_fraction_of_addresses_that_are_active(outputs):
    [(active,)] = sql("select count(distinct source) from flows where source like '10.0.%'")
    [found] = outputs["active-fraction"]
    assert found["lower"] <= active / 2048 <= found["upper"] < 1


def test_the_top_100_by_traffic(outputs):
    items = outputs["top-talkers"][0]["result"]["items"]
    exact = sql("select source, sum(bytes) as bytes from flows group by 1 order by 2 desc, 1 limit 100")
    assert [(item["key"], item["estimate"]) for item in items] == exact


def test_mean_duration_and_sessions_over_1000_bytes(outputs):
    [(mean, large)] = sql("select avg(seconds), count(*) filter (bytes > 1000) from flows")
    assert outputs["sessions"][0]["result"] == {"mean_seconds": pytest.approx(mean, rel=1e-9), "over_1000_bytes": large}


def test_median_bytes(outputs):
    [(exact,)] = sql("select quantile_disc(bytes, 0.5) from flows")
    [median] = outputs["session-bytes"][0]["result"]["quantiles"]
    assert median["lower"] <= exact <= median["upper"]
    assert median["estimate"] == pytest.approx(exact, rel=0.01)


def test_addresses_in_over_1000_sessions(outputs):
    exact = sql("select source, count(*) from flows group by 1 having count(*) > 1000 order by 1")
    assert len(exact) > 1
    assert [(it["group"]["source"], it["result"]["sessions"]) for it in outputs["busy-addresses"]] == exact


def above_the_usual(rows, group, value, order, times):
    before = f"over (partition by {group} order by {order} rows between 100 preceding and 1 preceding)"
    judged = f"select *, quantile_disc({value}, 0.5) {before} as usual, count(*) {before} as known from {rows}"
    return sql(f"select {group}, {value}, usual from ({judged}) where known >= 10 and {value} > {times} * usual")


def test_sessions_that_last_over_twice_the_usual(outputs):
    exact = above_the_usual("flows", "port", "seconds", "line", 2)
    assert exact
    assert sorted((it["record"]["port"], it["value"], it["usual"]) for it in outputs["long-sessions"]) == sorted(exact)


def test_spikes_find_the_flood(outputs):
    windows = "(select source, epoch_ms(time::timestamp) // 2000 as step, sum(bytes) as bytes from flows group by 1, 2)"
    exact = above_the_usual(windows, "source", "bytes", "step", 50)
    assert sorted((it["source"], it["bytes"], it["usual"]) for it in outputs["spikes"]) == sorted(exact)
    assert "203.0.113.66" in {it["source"] for it in outputs["spikes"]}
