"""The Kafka broker, and what the benchmark does with its topics."""

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .paths import ROOT
from .process import Command, Process, free_port, run
from .programs import Tool


@dataclass(frozen=True)
class Broker:
    address: str
    log_dir: Path | None
    tool: Tool

    def command(self, verb: str, topic: str, *arguments: str | int) -> Command:
        return self.tool(verb, "--brokers", self.address, "--topic", topic, *arguments)

    def create(self, topic: str) -> str:
        run(self.command("create", topic))
        return topic

    def count(self, topic: str) -> int:
        return int(json.loads(run(self.command("floor", topic))[1])["records"])

    def latest(self, topic: str) -> str:
        return run(self.command("latest", topic))[1]

    def values(self, topic: str) -> str:
        return run(self.command("values", topic))[1]


@contextmanager
def start_broker(directory: Path, tool: Tool) -> Iterator[Broker]:
    port = free_port()

    def listening() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with Process([ROOT / "scripts" / "kafka.sh", directory, port]) as kafka:
        kafka.wait_until(listening)
        yield Broker(f"127.0.0.1:{port}", directory / "data", tool)


class Traffic:
    """Counts the bytes written to some topics during a `with` block, from the broker's segment files.

    Trimming and compaction remove or shrink segments, so each counts at the largest size seen.
    """

    def __init__(self, broker: Broker, topics: list[str]) -> None:
        self._log_dir = broker.log_dir
        self._topics = topics
        self._sizes: dict[Path, int] = {}
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._watcher.join()

    def percent_of(self, input_bytes: int) -> float | None:
        """None if the topics' files were not found."""
        return 100 * sum(self._sizes.values()) / input_bytes if self._sizes else None

    def _watch(self) -> None:
        done = False
        while self._log_dir and not done:
            done = self._done.wait(1)
            for topic in self._topics:
                # A deleted segment lingers for a minute as NAME.log.deleted.
                for segment in self._log_dir.glob(f"{topic}-*/*.log*"):
                    name = segment.with_name(segment.name.partition(".")[0])
                    with suppress(FileNotFoundError):
                        self._sizes[name] = max(self._sizes.get(name, 0), segment.stat().st_size)
