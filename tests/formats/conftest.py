import socket
import subprocess
from collections.abc import Iterator
from typing import Any

import orders
import pytest
from confluent_kafka.admin import AdminClient
from registry import Registry


@pytest.fixture(scope="session")
def order(tmp_path_factory: pytest.TempPathFactory) -> Any:
    return orders.compile_protobuf(tmp_path_factory.mktemp("protobuf"))


@pytest.fixture
def registry() -> Iterator[Registry]:
    registry = Registry()
    yield registry
    registry.close()


@pytest.fixture(scope="session")
def brokers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    def is_free(port: int) -> bool:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                return False
        return True

    port = next(port for port in range(20_500, 21_000, 2) if is_free(port) and is_free(port + 1))
    with subprocess.Popen([orders.ROOT / "scripts/kafka.sh", tmp_path_factory.mktemp("kafka"), str(port)]) as broker:
        try:
            AdminClient({"bootstrap.servers": f"127.0.0.1:{port}", "log_level": 0}).list_topics(timeout=180)
            yield f"127.0.0.1:{port}"
        finally:
            broker.kill()
