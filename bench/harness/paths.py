"""Where things are, and how generated files are kept."""

import hashlib
from collections.abc import Callable
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
CACHE = ROOT / ".cache" / "bench"


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """A file that is written once, and is never seen half written."""
    path = CACHE / "data" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{name}.part")
        write(partial)
        partial.rename(path)
    return path
