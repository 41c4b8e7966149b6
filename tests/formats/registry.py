"""A schema registry on loopback: as much of Confluent's REST API as its serializers and weirstat use."""

import base64
import json
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

Json = dict[str, Any]


class Registry:
    def __init__(self, login: str | None = None, tls: ssl.SSLContext | None = None) -> None:
        self.schemas: list[Json] = []
        self.subjects: dict[str, list[Json]] = {}
        #: The status and body of every answer, while it is set.
        self.outage: tuple[int, Json] | None = None
        self.requests: list[str] = []
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                posted = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                registry.requests.append(self.path)
                if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                    status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
                else:
                    status, answer = registry.outage or registry.answer(self.path, json.loads(posted or "{}"))
                body = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def answer(self, path: str, posted: Json) -> tuple[int, Json]:
        match [unquote(part) for part in urlsplit(path).path.strip("/").split("/")]:
            case ["schemas", "ids" | "guids", name]:
                found = [it for it in self.schemas if name in (str(it["id"]), it["guid"])]
                return (200, found[0]) if found else (404, {"error_code": 40403, "message": "Schema not found"})
            case ["subjects", subject] | ["subjects", subject, "versions"] if posted:
                return 200, self.register(subject, posted)
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                return 200, self.subjects[subject][int(version) - 1]
        return 404, {"error_code": 40401, "message": "Subject not found"}

    def register(self, subject: str, posted: Json) -> Json:
        """Like the real one, it leaves out the type of an Avro schema."""
        schema = {
            key: posted[key] for key in ("schema", "schemaType", "references") if posted.get(key, "AVRO") != "AVRO"
        }
        versions = self.subjects.setdefault(subject, [])
        for version in versions:
            if version["schema"] == schema["schema"]:
                return version
        self.schemas.append(schema | {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4())})
        versions.append(self.schemas[-1] | {"subject": subject, "version": len(versions) + 1})
        return versions[-1]

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()
