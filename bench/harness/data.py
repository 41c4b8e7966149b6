"""The benchmark's inputs: generated workloads, the Wikipedia edits and the filter's list."""

import gzip
from dataclasses import dataclass
from pathlib import Path

from .broker import Broker
from .paths import BENCH, cached, fingerprint
from .process import run
from .programs import Tool, duckdb

LISTED_KEYS = 10_000_000

# Part of every file's and topic's name, so that an edited generator never meets old data.
_GENERATOR = fingerprint(
    *((BENCH / "tool" / "src" / f"{module}.rs").read_text() for module in ("clicks", "shape", "encoding", "generate"))
)


@dataclass(frozen=True)
class Fields:
    """The path of each field that jobs use. The time is always in `time`."""

    group: str = "country"
    user: str = "user"
    page: str = "page"
    amount: str = "bytes"


_NESTED = Fields("client.geo.country", "client.user", "request.page", "response.bytes")


@dataclass(frozen=True)
class File:
    path: Path
    records: int
    fields: Fields

    @property
    def record_bytes(self) -> int:
        """The size without line ends, which is that of the same records in a topic."""
        return self.path.stat().st_size - self.records

    def warm(self) -> None:
        """Brings the file into the page cache, so that its first reader is not the one to pay."""
        with self.path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


@dataclass(frozen=True)
class Workload:
    """Options of the tool's generator: `population` changes the records, `producer` only how a topic holds them."""

    records: int
    shape: str = "standard"
    population: tuple[str, ...] = ()
    producer: tuple[str, ...] = ()
    encoding: str | None = None

    @property
    def _options(self) -> tuple[str | int, ...]:
        encoding = ("--encoding", self.encoding) if self.encoding else ()
        return ("--records", self.records, "--shape", self.shape, *self.population, *encoding)

    def _name(self, *more: str) -> str:
        return f"{self.shape}-{self.records}-{fingerprint(_GENERATOR, self._options, *more)}"

    def file(self, tool: Tool) -> File:
        suffix = self.encoding or ("csv" if self.shape == "csv" else "jsonl")
        path = cached(f"{self._name()}.{suffix}", lambda path: run(tool("write", path, *self._options)))
        return File(path, self.records, _NESTED if self.shape == "nested" else Fields())

    def topic(self, broker: Broker) -> str:
        topic = f"bench-{self._name(*self.producer)}"
        run(broker.command("produce", topic, *self._options, *self.producer))
        return topic


def wikipedia(source: Path, records: int) -> File:
    """Apache Druid's sample of Wikipedia edits, repeated to about this many records."""
    edits = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    edits = edits.rstrip() + b"\n"
    lines = edits.count(b"\n")
    copies = max(records // lines, 1)

    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines([edits] * copies)

    path = cached(f"wikipedia-{copies}-{fingerprint(edits)}.jsonl", write)
    return File(path, lines * copies, Fields(group="channel", amount="added"))


def allow_list() -> Path:
    """Users with even numbers, so half of the records pass. Most of those listed never appear."""
    keys = f"SELECT 'user-' || 2 * range FROM range({LISTED_KEYS})"
    return cached(f"allow-{LISTED_KEYS}.txt", lambda path: run(duckdb(f"COPY ({keys}) TO '{path}' (HEADER false)")))
