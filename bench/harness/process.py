"""Starts programs and measures what they use. Linux only."""

import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

Command = Sequence[str | int | Path]

# Long enough for the slowest peer, so that only a hang reaches it.
TIME_LIMIT = 1200


class Failure(Exception):
    """A program failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float

    def less(self, start_up: Usage) -> Usage:
        cpu, wall = self.cpu_seconds - start_up.cpu_seconds, self.wall_seconds - start_up.wall_seconds
        return Usage(max(cpu, 0), max(wall, 0), self.peak_mib)


class Process:
    """A running program, which is stopped at the end of its `with` block."""

    def __init__(self, command: Command) -> None:
        self._words = [str(word) for word in command]
        self._stdout = tempfile.TemporaryFile()  # noqa: SIM115
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._started = time.monotonic()
        self._child = subprocess.Popen(self._words, stdin=subprocess.DEVNULL, stdout=self._stdout, stderr=self._stderr)
        self._watcher = threading.Thread(target=self._watch)
        self._watcher.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for end in (signal.SIGTERM, signal.SIGKILL):
            if self._watcher.is_alive():
                # Popen's own methods could reap the child before the watcher does.
                with suppress(ProcessLookupError):
                    os.kill(self._child.pid, end)
                self._watcher.join(15)
        self._stdout.close()
        self._stderr.close()

    def _watch(self) -> None:
        # rusage's own peak starts from the parent's size, so the kernel's high-water mark is sampled instead.
        peak, exited = (
            0.0,
            threading.Thread(target=os.waitid, args=(os.P_PID, self._child.pid, os.WEXITED | os.WNOWAIT)),
        )
        exited.start()
        while exited.is_alive():
            exited.join(0.01)
            peak = max(peak, self.memory_mib("VmHWM"))
        _, status, used = os.wait4(self._child.pid, 0)
        self._child.returncode = os.waitstatus_to_exitcode(status)
        self._usage = Usage(used.ru_utime + used.ru_stime, time.monotonic() - self._started, peak)

    def memory_mib(self, field: str = "VmRSS") -> float:
        found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self._child.pid}/status").read_text())
        return int(found[1]) / 1024 if found else 0

    def cpu_seconds(self) -> float:
        """User and system time so far."""
        self.check_running()
        fields = Path(f"/proc/{self._child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def wait(self) -> Usage:
        self._watcher.join(TIME_LIMIT)
        if self._watcher.is_alive():
            raise self._failure(f"still runs after {TIME_LIMIT} s")
        if self._child.returncode != 0:
            raise self._failure(f"exited with {self._child.returncode}")
        return self._usage

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while not ready():
            self.check_running()
            if time.monotonic() > deadline:
                raise self._failure("never became ready")
            time.sleep(0.1)

    def check_running(self) -> None:
        if not self._watcher.is_alive():
            raise self._failure(f"stopped early with {self._child.returncode}")

    def output(self) -> str:
        self.wait()
        self._stdout.seek(0)
        return self._stdout.read().decode()

    def _failure(self, what: str) -> Failure:
        self._stderr.seek(0)
        log = self._stderr.read()[-4000:].decode(errors="replace")
        return Failure(f"{Path(self._words[0]).name} {what}\n{shlex.join(self._words)}\n{log}")


def run(command: Command) -> tuple[Usage, str]:
    with Process(command) as process:
        return process.wait(), process.output()


def run_copies(command: Command, copies: int) -> Usage:
    """The CPU time of all copies, the wall time of the slowest and the memory of the largest."""
    with ExitStack() as stack:
        processes = [stack.enter_context(Process(command)) for _ in range(copies)]
        used = [process.wait() for process in processes]
    return Usage(sum(u.cpu_seconds for u in used), max(u.wall_seconds for u in used), max(u.peak_mib for u in used))


def free_port() -> int:
    """A free loopback port whose successor is free too, as a broker takes both."""
    while True:
        with socket.socket() as first, socket.socket() as second, suppress(OSError, OverflowError):
            first.bind(("127.0.0.1", 0))
            port: int = first.getsockname()[1]
            second.bind(("127.0.0.1", port + 1))
            return port
