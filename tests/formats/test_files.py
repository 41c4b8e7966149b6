"""Files that other libraries write give what the same events do as JSON."""

import io
import json
import uuid
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastavro
import orders
import pytest
from google.protobuf import proto
from orders import SUMMARY, Json, outputs, run

EVENTS = orders.events(1500)
PASS = {"service": "filter", "where": "true"}


def container(schema: Json, records: list[Json], codec: str = "null") -> bytes:
    out = io.BytesIO()
    fastavro.writer(out, schema, records, codec, sync_interval=4000)
    return out.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_an_avro_container(tmp_path: Path, codec: str) -> None:
    content = container(orders.avro_schema(), EVENTS, codec)
    assert outputs(run(tmp_path, SUMMARY, {}, "in.avro", content)) == orders.summary_of_json(tmp_path, EVENTS)
    assert outputs(run(tmp_path, PASS, {}, "unnamed", content)) == [orders.as_json(event) for event in EVENTS]


def test_a_damaged_container_gives_no_result(tmp_path: Path) -> None:
    content = container(orders.avro_schema(), EVENTS, "snappy")
    for damaged, cause in [
        (content[:-30], "cut short"),
        (content[:-1] + bytes([content[-1] ^ 1]), "marker"),
        (content[:-17] + bytes([content[-17] ^ 1]) + content[-16:], "checksum"),
        (container(orders.avro_schema(), EVENTS, "bzip2"), "its codec is bzip2"),
        (b"{}", "not an Avro container"),
    ]:
        ran = run(tmp_path, SUMMARY, {}, "in.avro", damaged)
        assert (ran.returncode, ran.stdout) == (1, "") and cause in ran.stderr


def test_avro_types_read_as_json_would_hold_them(tmp_path: Path) -> None:
    def logical(base: str, name: str, /, **more: Any) -> Json:
        return {"type": base, "logicalType": name, **more}

    part = {"type": "record", "name": "Part", "fields": [{"name": "n", "type": "int"}]}
    huge, name = "-" + "1234567890" * 5 + ".123", "123e4567-e89b-12d3-a456-426614174000"
    cases = [
        (logical("long", "timestamp-millis"), 1767261600250, "2026-01-01T10:00:00.25Z"),
        (logical("long", "timestamp-millis"), -1, "1969-12-31T23:59:59.999Z"),
        (logical("long", "timestamp-millis"), 32503680000000, "3000-01-01T00:00:00Z"),
        (logical("long", "timestamp-millis"), 253402300799000, "9999-12-31T23:59:59Z"),
        (logical("long", "timestamp-nanos"), 1767261600000000001, "2026-01-01T10:00:00.000000001Z"),
        (logical("long", "local-timestamp-micros"), datetime(2026, 1, 1, 10), "2026-01-01T10:00:00"),
        (logical("int", "date"), date(2026, 1, 31), "2026-01-31"),
        (logical("int", "date"), date(9999, 12, 31), "9999-12-31"),
        (logical("int", "time-millis"), time(10, 5, 1), "10:05:01"),
        (logical("string", "uuid"), name, name),
        (logical("fixed", "uuid", name="Id", size=16), uuid.UUID(name).bytes, name),
        (logical("bytes", "decimal", precision=60, scale=3), Decimal(huge), Decimal(huge)),
        (logical("bytes", "decimal", precision=9), Decimal(128), 128),
        (logical("fixed", "decimal", name="D", size=8, precision=9, scale=4), Decimal("-0.0012"), Decimal("-0.0012")),
        (logical("long", "unheard-of"), 5, 5),
        ("double", float("-inf"), "-Infinity"),
        ("double", 1e25, Decimal("1e25")),
        (part, {"n": 1}, {"n": 1}),
        ("Part", {"n": 2}, {"n": 2}),
    ]
    fields = [{"name": f"f{index}", "type": case[0]} for index, case in enumerate(cases)]
    record, expected = ({f"f{index}": case[at] for index, case in enumerate(cases)} for at in (1, 2))
    content = container({"type": "record", "name": "All", "fields": fields}, [record])
    for job in [PASS, PASS | {"select": {name: name for name in record}}]:
        ran = run(tmp_path, job, {"time": "f0"}, "in.avro", content)
        assert json.loads(ran.stdout, parse_float=Decimal) == expected


def test_a_protobuf_file(tmp_path: Path, order: Any) -> None:
    out = io.BytesIO()
    for event in EVENTS:
        proto.serialize_length_prefixed(orders.as_message(order, event), out)
    schema = {"schema": str(orders.SCHEMAS / "shop/order.proto")}
    assert "set `message`" in run(tmp_path, SUMMARY, schema, "in.pb", out.getvalue()).stderr
    schema["message"] = "Order"
    assert outputs(run(tmp_path, SUMMARY, schema, "in.pb", out.getvalue())) == orders.summary_of_json(tmp_path, EVENTS)
    assert outputs(run(tmp_path, PASS, schema, "in.pb", out.getvalue())) == [orders.as_json(event) for event in EVENTS]
