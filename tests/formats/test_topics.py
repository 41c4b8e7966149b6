"""Topics that Confluent's serializers write, on Apache Kafka."""

import json
import os
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orders
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from orders import SUMMARY, Headers, Json, Serialize
from registry import Registry

EVENTS = orders.events(600)
IN_HEADER = {"schema.id.serializer": header_schema_id_serializer}
PASSWORD = "007: p@ss/word"


class Site:
    """One test's topic, and the job `j` on it."""

    def __init__(self, brokers: str, folder: Path) -> None:
        self.kafka, self.folder, self.topic = {"bootstrap.servers": brokers}, folder, folder.name
        self.log = folder / "log"
        self.sent: list[tuple[bytes, bytes, Headers]] = []
        admin = AdminClient(self.kafka)
        admin.create_topics([NewTopic(self.topic, 1)])[self.topic].result()

    def produce(self, serializers: list[Serialize], events: list[Json]) -> None:
        producer = Producer(self.kafka)
        for index, event in enumerate(events):
            headers: Headers = [("trace", b"%d" % index)]
            key, value = b"key", serializers[index % len(serializers)](event, headers)
            producer.produce(self.topic, value, key, headers=headers)
            self.sent.append((key, value, headers))
        assert producer.flush(120) == 0

    @contextmanager
    def running(self, job: Json, settings: Json, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
        kafka = {"brokers": self.kafka["bootstrap.servers"], "name_prefix": self.topic}
        path = orders.job_file(
            self.folder, job, settings | {"topic": self.topic}, kafka=kafka, http={"listen": "127.0.0.1:0"}
        )
        command = [orders.WEIRSTAT, "run", path, "--exit-at-end"]
        with self.log.open("w") as log, subprocess.Popen(command, stderr=log, env=os.environ | variables) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, job: Json, settings: Json, **variables: str) -> None:
        with self.running(job, settings, **variables) as process:
            assert process.wait(120) == 0, self.log.read_text()

    def read(self, ending: str = "") -> list[Message]:
        consumer = Consumer(self.kafka | {"group.id": "test", "enable.partition.eof": True})
        name = f"{self.topic}.j{ending}"
        left = list(consumer.list_topics(name, 60).topics[name].partitions)
        consumer.assign([TopicPartition(name, partition, OFFSET_BEGINNING) for partition in left])
        messages = []
        while left:
            message = consumer.poll(120)
            assert message is not None
            if message.error():
                left.remove(message.partition())
            else:
                messages.append(message)
        consumer.close()
        return messages

    def assert_summary(self, events: list[Json], rejects: int = 0) -> None:
        def answers(results: list[Json]) -> Json:
            return {json.dumps([it["window"], it["group"]]): (it["events"], it["result"]) for it in results}

        results = [json.loads(message.value()) for message in self.read()]
        assert answers(results) == answers(orders.summary_of_json(self.folder, events))
        assert len(self.read(".rejects")) == rejects

    def wait(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while not holds():
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.1)


@pytest.fixture
def site(brokers: str, tmp_path: Path) -> Site:
    return Site(brokers, tmp_path)


def every_kind(registry: Registry, topic: str, order: Any) -> list[Serialize]:
    client = SchemaRegistryClient({"url": registry.url})
    evolved = json.loads((orders.SCHEMAS / "order.avsc").read_text())
    evolved["fields"] = [{"name": "added", "type": "string", "default": "x"}, *reversed(evolved["fields"])]
    framing = b"\0" + registry.register("json", {"schema": "{}", "schemaType": "JSON"})["id"].to_bytes(4)
    return [
        orders.avro(client, topic),
        orders.avro(client, topic, json.dumps(evolved)),
        orders.avro(client, topic, **IN_HEADER),
        orders.protobuf(client, topic, order),
        orders.protobuf(client, topic, order, **IN_HEADER),
        lambda event, _: framing + json.dumps(orders.as_json(event), ensure_ascii=False).encode(),
    ]


def test_each_record_is_read_by_its_own_schema(site: Site, registry: Registry, order: Any) -> None:
    site.produce(every_kind(registry, site.topic, order), EVENTS)
    site.produce([lambda *_: b"\0\0\0\x01\0unknown"] * 19 + [lambda *_: b"unframed"], EVENTS[:20])
    registry.requests.clear()
    site.run(SUMMARY, {"registry": registry.url})
    site.assert_summary(EVENTS, rejects=20)
    assert len(registry.requests) < 20


def test_a_registry_may_hold_protobuf_as_text(site: Site, registry: Registry, order: Any) -> None:
    """Confluent's does, and needs no reference for the types that it has built in."""
    site.produce([orders.protobuf(SchemaRegistryClient({"url": registry.url}), site.topic, order)], EVENTS)
    registry.subjects["shop/place.proto"][0]["schema"] = (orders.SCHEMAS / "shop/place.proto").read_text()
    registry.schemas[-1]["schema"] = (orders.SCHEMAS / "shop/order.proto").read_text()
    registry.schemas[-1]["references"] = [{"name": "shop/place.proto", "subject": "shop/place.proto", "version": 1}]
    site.run(SUMMARY, {"format": "protobuf", "registry": {"url": registry.url}})
    site.assert_summary(EVENTS)


def test_a_schema_file_does_without_the_registry(site: Site, registry: Registry, order: Any) -> None:
    site.produce(every_kind(registry, site.topic, order)[3:5], EVENTS)
    site.run(SUMMARY, {"schema": str(orders.SCHEMAS / "shop/order.proto")})
    site.assert_summary(EVENTS)


def test_records_pass_through_byte_for_byte(site: Site, registry: Registry, order: Any) -> None:
    site.produce(every_kind(registry, site.topic, order), EVENTS)
    site.run({"service": "filter", "where": "gift"}, {"registry": registry.url})
    passed = [(it.key(), it.value(), [h for h in it.headers() if h[0] != "weirstat-time"]) for it in site.read()]
    assert passed == [sent for sent, event in zip(site.sent, EVENTS, strict=True) if event["gift"]]


def test_a_registry_that_is_down_pauses_the_job(site: Site, registry: Registry, order: Any) -> None:
    site.produce(every_kind(registry, site.topic, order), EVENTS)
    outages = [(503, {}), (404, {"error_code": 404}), (401, {}), (200, {"hello": "proxy"})]
    registry.outage = outages[0]
    with site.running(SUMMARY, {"registry": registry.url.replace("//", "//ann:hunter2@")}) as process:
        for registry.outage in outages:
            registry.requests.clear()
            site.wait(lambda: len(registry.requests) > 0)
            assert process.poll() is None
        registry.outage = None
        assert process.wait(120) == 0
    site.assert_summary(EVENTS)
    assert "status 503" in site.log.read_text() and "hunter2" not in site.log.read_text()


def test_a_login_and_certificates(site: Site, registry: Registry, order: Any) -> None:
    site.produce(every_kind(registry, site.topic, order), EVENTS)
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{make} {files}".split(), cwd=site.folder, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=site.folder / "cert.pem")
    tls.load_cert_chain(site.folder / "cert.pem", site.folder / "key.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    guarded = Registry(f"ann:{PASSWORD}", tls)
    guarded.schemas, guarded.subjects = registry.schemas, registry.subjects
    settings = {"url": guarded.url, "username": "ann", "certificate_file": "cert.pem", "key_file": "key.pem"}

    with site.running(SUMMARY, {"registry": settings | {"password": PASSWORD}}):
        site.wait(lambda: "certificate" in site.log.read_text())
    assert guarded.requests == []

    settings["ca_file"] = "cert.pem"
    (site.folder / "password").write_text("wrong\n")
    with site.running(SUMMARY, {"registry": settings | {"password_file": "password"}}) as process:
        site.wait(lambda: "refused the login" in site.log.read_text())
        (site.folder / "password").write_text(f"{PASSWORD}\n")
        assert process.wait(120) == 0
    site.assert_summary(EVENTS)

    site.produce(every_kind(registry, site.topic, order), EVENTS[:6])
    site.run(SUMMARY, {"registry": settings}, WEIRSTAT_JOBS__J__INPUT__REGISTRY__PASSWORD=PASSWORD)
    assert len(site.read(".rejects")) == 0 and PASSWORD not in site.log.read_text()
    guarded.close()
