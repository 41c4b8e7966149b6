"""What every system is asked."""

from dataclasses import dataclass

JOBS = ("distinct", "window", "top")
TOP = 10


@dataclass(frozen=True)
class Window:
    """In seconds."""

    size: int = 60
    every: int | None = None

    @property
    def checked_every(self) -> int:
        """Exact answers for every sliding window would take hours, so only six in each `size` are checked."""
        return self.size // 6 if self.every else self.size


@dataclass(frozen=True)
class Question:
    job: str
    window: Window = Window()
    schema: str | None = None  # The name of its file in bench/jobs, if the input is not JSON.
    sheds: bool = False
