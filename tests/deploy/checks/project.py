"""The project's files and programs."""

import os
import subprocess
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[3]
CHART = ROOT / "helm"

Json = Any


def load(path: Path) -> Json:
    return yaml.safe_load(path.read_text())


def run(*command: str | Path, stdin: str = "") -> str:
    """Gives the command's output, or raises RuntimeError with its complaints."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def weirstat(*arguments: str | Path) -> str:
    return run(os.environ["WEIRSTAT"], *arguments)


def rules() -> list[Json]:
    return [rule for group in load(CHART / "rules/weirstat.yaml")["groups"] for rule in group["rules"]]
