"""Exits with 1 if a system failed or gave a wrong answer. A missed target is only reported."""

import signal
import sys
from contextlib import ExitStack
from subprocess import CalledProcessError

from . import chart, options, report
from .bench import Bench
from .process import Failure
from .suites import CASES, SUITES


def main() -> int:
    chosen = options.parse(SUITES, CASES)
    # Unwind as for Ctrl-C, so that the broker is stopped and its data removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as resources:
        bench = Bench(chosen, resources)
        for suite in chosen.suites:
            SUITES[suite](bench)
    if not bench.rows:
        raise Failure("these suites have none of the chosen systems and cases")

    text = report.markdown(bench.rows, chosen.records)
    print(f"\n{text}")
    chosen.out.mkdir(parents=True, exist_ok=True)
    for name, content in (("report.md", text), ("chart.svg", chart.svg(bench.rows))):
        if content:
            (chosen.out / name).write_text(content)
            print(f"Wrote {chosen.out / name}", file=sys.stderr)
    return 1 if any(row.problem for row in bench.rows) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, CalledProcessError) as failure:
        sys.exit(f"bench/run: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
