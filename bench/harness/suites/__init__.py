"""The suites, in the order in which they run."""

from . import backfill, files, live, ordered, questions, services, spam_filter

SUITES = {
    "kafka": backfill.kafka,
    "files": files.formats,
    "shapes": files.shapes,
    "stress": backfill.stress,
    "filter": spam_filter.run,
    "ordered": ordered.compare,
    "services": services.on_files,
    "services-kafka": services.on_kafka,
    "questions": questions.run,
    "live": live.run,
    "scaling": backfill.scaling,
}

CASES = tuple(dict.fromkeys((*backfill.CASES, *files.CASES, *ordered.CASES, *live.CASES, *services.CASES)))
