"""The suites, in the order in which they run."""

from . import backfill, files, live, ordered, spam_filter

SUITES = {
    "kafka": backfill.kafka,
    "files": files.formats,
    "shapes": files.shapes,
    "stress": backfill.stress,
    "filter": spam_filter.run,
    "ordered": ordered.compare,
    "live": live.run,
    "scaling": backfill.scaling,
}

CASES = (*backfill.CASES, *files.CASES, *ordered.CASES, *live.CASES)
