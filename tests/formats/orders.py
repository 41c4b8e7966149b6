"""The same events in every format, written by Confluent's serializers, and jobs that use all their fields."""

import base64
import importlib
import json
import os
import random
import subprocess
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import confluent_kafka
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

Json = dict[str, Any]
Headers = list[tuple[str, Any]]
#: Gives an event's bytes, and adds to its headers.
Serialize = Callable[[Json, Headers], bytes]

ROOT = Path(__file__).resolve().parents[2]
SCHEMAS = Path(__file__).resolve().parent / "schemas"
WEIRSTAT = os.path.abspath(os.environ.get("WEIRSTAT", ROOT / "target/debug/weirstat"))

SUMMARY: Json = {
    "service": "window",
    "window": {"size": "1h"},
    "where": "NOT gift OR rating > 2",
    "group_by": ["status", "place.city", "tags[1]", "extra.ok"],
    "aggregates": {
        "n": "count(*)",
        "ids": "sum(id)",
        "price": "max(price)",
        "weight": "min(weight)",
        "north": "max(place.position[1])",
        "a": "sum(counts.a)",
        "user": "last(user)",
        "at": "first(at)",
        "code": "last(code)",
        "place": "last(place)",
        "tags": "first(tags)",
    },
}


def events(count: int) -> list[Json]:
    choice, start = random.Random(1).choice, datetime(2026, 1, 1, tzinfo=UTC)
    return [
        {
            "id": choice([0, -n, 2**53 + n]),
            "at": start + timedelta(seconds=17 * n, microseconds=choice([0, 250_000, 7])),
            "user": choice(["", "Köln", 'a "b"\n']),
            "status": choice(["NEW", "PAID"]),
            "price": Decimal(choice([0, 5, -129, 1999 * n])).scaleb(-2),
            "weight": choice([0.0, 0.1, -2.5]),
            "gift": choice([True, False]),
            "rating": choice([None, 0, 5]),
            "place": choice([None, {"city": "", "position": []}, {"city": "Oslo", "position": [10.75, n + 0.5]}]),
            "tags": choice([[], ["a"], ["a", "b", "c"]]),
            "counts": choice([{}, {"a": 0}, {"b": 1, "a": -n}]),
            "code": choice([b"", b"\x00\xff"]),
            "extra": choice([{}, {"ok": True, "none": None}, {"ok": "yes", "x": 1.5}]),
        }
        for n in range(count)
    ]


def as_json(event: Json) -> Json:
    at = event["at"].strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + "Z"
    return event | {"at": at, "price": float(event["price"]), "code": base64.b64encode(event["code"]).decode()}


def avro_schema() -> Json:
    """With the type that it refers to put in its place."""
    place = (SCHEMAS / "place.avsc").read_text()
    return dict(json.loads((SCHEMAS / "order.avsc").read_text().replace('"shop.Place"', place)))


def avro(client: SchemaRegistryClient, topic: str, text: str | None = None, **settings: Any) -> Serialize:
    client.register_schema("shop/place", Schema((SCHEMAS / "place.avsc").read_text(), "AVRO"))
    references = [SchemaReference("shop.Place", "shop/place", 1)]
    schema = Schema(text or (SCHEMAS / "order.avsc").read_text(), "AVRO", references)
    return with_context(AvroSerializer(client, schema, conf=settings), topic, lambda event: event)


def compile_protobuf(folder: Path) -> Any:
    """The class of an order. Confluent's package holds its decimal type only as a descriptor."""
    decimal = importlib.import_module("confluent_kafka.schema_registry.confluent.type.decimal_pb2").DESCRIPTOR
    files = importlib.import_module("google.protobuf.descriptor_pb2").FileDescriptorSet()
    for name in ["struct", "timestamp", "wrappers"]:
        importlib.import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR.CopyToProto(files.file.add())
    decimal.CopyToProto(files.file.add())
    (folder / "known").write_bytes(files.SerializeToString())
    options = [f"-I{SCHEMAS}", f"--descriptor_set_in={folder / 'known'}", f"--python_out={folder}"]
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", *options, "shop/order.proto", "shop/place.proto"], check=True
    )
    sys.path.append(str(folder))
    for name in ["confluent", "confluent.type", "confluent.type.decimal_pb2"]:
        sys.modules[name] = sys.modules[f"{confluent_kafka.__name__}.schema_registry.{name}"]
    return importlib.import_module("shop.order_pb2").Events.Order


def as_message(order: Any, event: Json) -> Any:
    price = {"value": int(event["price"].scaleb(2)).to_bytes(4, signed=True), "scale": 2}
    return order(**event | {"price": price, "rating": None if event["rating"] is None else {"value": event["rating"]}})


def protobuf(client: SchemaRegistryClient, topic: str, order: Any, **settings: Any) -> Serialize:
    return with_context(ProtobufSerializer(order, client, settings), topic, lambda event: as_message(order, event))


def with_context(serializer: Any, topic: str, convert: Callable[[Json], Any]) -> Serialize:
    return lambda event, headers: serializer(convert(event), SerializationContext(topic, MessageField.VALUE, headers))


def job_file(folder: Path, job: Json, settings: Json, **root: Any) -> str:
    path = folder / "jobs.yaml"
    path.write_text(json.dumps(root | {"jobs": {"j": job | {"input": {"topic": "t", "time": "at"} | settings}}}))
    return str(path)


def run(folder: Path, job: Json, settings: Json, name: str, content: bytes) -> subprocess.CompletedProcess[str]:
    (folder / name).write_bytes(content)
    command = [WEIRSTAT, "run", job_file(folder, job, settings), "--input", name]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)


def outputs(ran: subprocess.CompletedProcess[str]) -> list[Json]:
    assert (ran.returncode, ran.stderr) == (0, "")
    return [json.loads(line) for line in ran.stdout.splitlines()]


def summary_of_json(folder: Path, given: list[Json]) -> list[Json]:
    content = "\n".join(json.dumps(as_json(event), ensure_ascii=False) for event in given)
    return outputs(run(folder, SUMMARY, {}, "in.jsonl", content.encode()))
