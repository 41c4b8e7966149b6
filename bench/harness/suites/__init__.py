"""The suites, in the order in which they run."""

from . import backfill, encodings, files, live, ordered, overload, questions, services, spam_filter

SUITES = {
    "kafka": backfill.kafka,
    "files": files.formats,
    "shapes": files.shapes,
    "encodings": encodings.run,
    "stress": backfill.stress,
    "filter": spam_filter.run,
    "ordered": ordered.compare,
    "services": services.on_files,
    "services-kafka": services.on_kafka,
    "questions": questions.run,
    "live": live.run,
    "overload": overload.run,
    "scaling": backfill.scaling,
}

_WITH_CASES = (backfill, files, encodings, ordered, live, overload, services)
CASES = tuple(dict.fromkeys(case for suite in _WITH_CASES for case in suite.CASES))
