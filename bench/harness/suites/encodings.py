"""The same records as JSON, Avro and Protobuf."""

from functools import partial

from .. import weirstat
from ..bench import Bench
from ..data import Workload
from ..question import Question
from ..results import Row

_SCHEMAS = {"json": None, "avro": "click.avsc", "protobuf": "click.proto"}
CASES = tuple(_SCHEMAS)


def run(bench: Bench) -> None:
    records = bench.options.records // 2
    for case, schema in _SCHEMAS.items():
        if not bench.wants(case, "weirstat"):
            continue
        workload = Workload(records, encoding=case if schema else None)
        plain, file, topic = Workload(records).file(bench.tool), workload.file(bench.tool), workload.topic(bench.broker)
        file.warm()
        bench.broker.count(topic)  # Warms the broker.
        for job in bench.options.jobs:
            question = Question(job, schema=schema)
            on_file = partial(weirstat.on_file, bench, question, plain, file)
            bench.measure(Row("encodings", case, f"{job} on a file", "weirstat"), on_file)
            on_kafka = partial(weirstat.on_kafka, bench, question, topic, plain)
            bench.measure(Row("encodings", case, f"{job} on Kafka", "weirstat"), on_kafka)
