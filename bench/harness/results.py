"""What the benchmark finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from .process import Usage

SYSTEMS = {
    "floor": "Read-only floor",
    "copy": "Transactional copy",
    "serde": "serde_json loop",
    "weirstat": "weirstat",
    "java": "Java consumer",
    "flink": "Flink DataStream",
    "flink-sql": "Flink SQL",
    "streams": "Kafka Streams",
    "clickhouse": "ClickHouse",
    "duckdb": "DuckDB",
}


class Metric(Enum):
    CPU = "CPU ns a record"
    TIMES = "Times a count"
    WALL = "Wall s"
    MEMORY = "Peak MiB"
    ERROR = "Error %"
    TRAFFIC = "Internal bytes % of input"
    START_UP = "Start-up CPU s taken off"
    MEDIAN = "Median ms"
    P99 = "p99 ms"
    SLOWEST = "Slowest ms"
    RATE = "Records a second"
    OUTSIDE = "% outside bounds"
    IDLE_CPU = "% of a core"
    IDLE_MEMORY = "Resident MiB"


# None stands for a figure that could not be measured.
Figures = Mapping[Metric, float | None]


@dataclass(frozen=True)
class Row:
    suite: str
    case: str
    job: str  # Empty for a baseline that all of a case's jobs share.
    system: str
    figures: Figures = field(default_factory=dict)
    problem: str = ""


def cost(usage: Usage, records: int) -> Figures:
    return {
        Metric.CPU: usage.cpu_seconds * 1e9 / records,
        Metric.WALL: usage.wall_seconds,
        Metric.MEMORY: usage.peak_mib,
    }


def number(value: float | None) -> str:
    """Three significant digits, or a whole number."""
    if value is None:
        return ""
    return (
        f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1e-3 else f"{value:.6f}".rstrip("0").rstrip(".")
    )
