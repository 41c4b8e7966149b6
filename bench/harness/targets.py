"""What weirstat should achieve, and whether it did."""

from collections.abc import Iterator
from dataclasses import dataclass

from .results import SYSTEMS, Metric, Row


@dataclass(frozen=True)
class Target:
    """A limit on one of weirstat's figures, or on its ratio to that of another system or case."""

    suite: str
    metric: Metric
    limit: float
    versus: str | None = None
    case: str | None = None  # None is every case of the suite.
    aim: float | None = None  # A stricter limit that is hoped for.

    def describe(self) -> str:
        return f"{self.metric.value} / {SYSTEMS.get(self.versus, self.versus)}" if self.versus else self.metric.value

    def verdict(self, measured: float) -> str:
        if measured > self.limit:
            return "**missed**"
        return f"met; aim of {self.aim} missed" if self.aim and measured > self.aim else "met"


# How many times a plain count each job of jobs/services.yaml may cost on a file.
_SYNOPSES = "window sliding decaying distinct history heavy-hitters moments join-size quantiles equal-depth equal-width"
_MORE = "wavelet reservoir distinct-sample fraction filter"
_ORDERED = "last-1000 each-last-ten each-last-million sessions dedup outliers join pattern sensors"
TIMES_A_COUNT = {
    name: limit
    for names, limit in ((_SYNOPSES, 3), (_MORE, 3), (_ORDERED, 6), ("cluster classify", 10))
    for name in names.split()
}

TARGETS = (
    Target("kafka", Metric.CPU, 2.2, "floor"),
    Target("kafka", Metric.CPU, 1 / 2, "java"),
    Target("kafka", Metric.CPU, 1 / 4, "flink"),
    Target("kafka", Metric.CPU, 1 / 6, "flink-sql"),
    Target("kafka", Metric.CPU, 1 / 8, "streams"),
    Target("kafka", Metric.CPU, 1 / 8, "clickhouse"),
    Target("kafka", Metric.MEMORY, 100),
    Target("kafka", Metric.TRAFFIC, 2),
    Target("files", Metric.CPU, 1 / 2, "duckdb", case="json"),
    Target("files", Metric.WALL, 1 / 2, "duckdb", case="json"),
    Target("files", Metric.CPU, 1, "duckdb", case="csv"),
    Target("shapes", Metric.CPU, 1, "duckdb", aim=1 / 2),
    Target("shapes", Metric.CPU, 1.1, "serde", case="shuffled"),
    # These have no limit of their own. That of the standard workload shows which is worst.
    Target("stress", Metric.CPU, 2.2, "floor"),
    Target("filter", Metric.CPU, 1.5, "copy"),
    Target("ordered", Metric.CPU, 1 / 3, "flink-sql"),
    *(Target("services", Metric.TIMES, limit, case=name) for name, limit in TIMES_A_COUNT.items()),
    *(Target("encodings", Metric.CPU, 1, "json", case=name) for name in ("avro", "protobuf")),
    Target("overload", Metric.OUTSIDE, 5),
    Target("start-up", Metric.MEDIAN, 20),
    Target("questions", Metric.MEDIAN, 100),
    Target("live", Metric.P99, 250, case="latency"),
    Target("live", Metric.SLOWEST, 1000, case="window-delay"),
    Target("live", Metric.TRAFFIC, 10),
    Target("live", Metric.IDLE_CPU, 1),
    Target("live", Metric.IDLE_MEMORY, 30),
    Target("scaling", Metric.CPU, 1.2, "1-replica", case="8-replicas"),
    Target("scaling", Metric.WALL, 1, "1-replica", case="2-threads"),
)


def measured(rows: list[Row]) -> Iterator[tuple[Target, Row, float]]:
    """Each target for which the rows hold the figures, once for each job and case."""
    for target in TARGETS:
        suite = [row for row in rows if row.suite == target.suite]
        for row in suite:
            if row.system == "weirstat" and target.case in (None, row.case):
                figure, base = row.figures.get(target.metric), _base(target, row, suite)
                if figure is not None and base:
                    yield target, row, figure / base


def _base(target: Target, ours: Row, suite: list[Row]) -> float | None:
    if target.versus is None:
        return 1
    wanted = (target.versus, ours.case) if target.versus in SYSTEMS else (ours.system, target.versus)
    matches = (row for row in suite if (row.system, row.case) == wanted and row.job in ("", ours.job))
    return next((row.figures.get(target.metric) for row in matches), None)
