"""A loopback server that answers as OpenML does, and can misbehave."""

import hashlib
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.sax.saxutils import escape

import arff

ARFF = """@relation plants
@attribute height numeric
@attribute colour {red,grün}
@attribute note string
@attribute class {tall,short}
@data
200,red,'first one',tall
3,grün,second,short
?,?,?,short
180,red,second,tall
"""
NAMESPACE = 'xmlns:oml="http://openml.org/openml"'
SLOW_PIECES, SLOW_PAUSE_SECONDS = 25, 0.03


@dataclass
class Dataset:
    arff: str = ARFF
    fields: dict[str, str] = field(default_factory=lambda: {"default_target_attribute": "class"})
    fault: str | None = None
    n_faults: float = math.inf  # requests that meet the fault before it clears
    parquet: bytes | None = None

    def next_fault(self, *possible: str) -> str | None:
        if self.fault not in possible or self.n_faults <= 0:
            return None
        self.n_faults -= 1
        return self.fault


def elements(fields: dict) -> str:
    """A list repeats its element."""
    pairs = [(key, each) for key, value in fields.items() for each in (value if isinstance(value, list) else [value])]
    return "".join(f"<oml:{key}>{escape(str(value))}</oml:{key}>" for key, value in pairs)


class Server(ThreadingHTTPServer):
    def __init__(self, datasets: dict[int, Dataset]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.datasets = datasets
        self.downloads: list[int] = []
        self.closing = threading.Event()
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/api/v1/xml"


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        data_id = int(self.path.rpartition("/")[2])
        dataset = self.server.datasets.get(data_id)
        with suppress(ConnectionError):
            if dataset is None:
                self.refuse(111, "Unknown dataset")
            elif self.path.startswith("/api/v1/xml/data/features/"):
                self.list_columns(dataset)
            elif self.path.startswith("/parquet/"):
                self.answer(*((200, dataset.parquet) if dataset.parquet else (503, b"down")))
            elif self.path.startswith("/api/v1/xml/data/"):
                self.describe(data_id, dataset)
            else:
                self.server.downloads.append(data_id)
                self.download(dataset)

    def describe(self, data_id: int, dataset: Dataset) -> None:
        fields = {
            "id": data_id,
            "name": "plants",
            "version": 1,
            "format": "ARFF",
            "url": f"{self.server.root}/download/{data_id}",
            "md5_checksum": hashlib.md5(dataset.arff.encode()).hexdigest(),
        } | dataset.fields
        if dataset.parquet is not None:
            fields["parquet_url"] = f"{self.server.root}/parquet/{data_id}"
        inner = elements(fields)
        match dataset.next_fault("silent", "private", "busy", "gateway", "login page"):
            case "silent":
                self.server.closing.wait()
            case "private":
                self.refuse(112, "No access granted")
            case "busy":
                self.refuse(107, "Database connection error")
            case "gateway":
                self.answer(502, b"<html><body>Bad gateway<hr></body></html>")
            case "login page":
                self.answer(200, b"<html><body>Please log in</body></html>")
            case _:
                self.answer(200, f"<oml:data_set_description {NAMESPACE}>{inner}</oml:data_set_description>".encode())

    def list_columns(self, dataset: Dataset) -> None:
        inner = ""
        for index, (name, kind) in enumerate(arff.loads(dataset.arff, return_type=arff.DENSE_GEN)["attributes"]):
            levels = kind if isinstance(kind, list) else []
            data_type = "nominal" if levels else "string" if kind == "STRING" else "numeric"
            fields = {"index": index, "name": name, "data_type": data_type, "nominal_value": levels}
            inner += f"<oml:feature>{elements(fields)}</oml:feature>"
        self.answer(200, f"<oml:data_features {NAMESPACE}>{inner}</oml:data_features>".encode())

    def download(self, dataset: Dataset) -> None:
        body = dataset.arff.encode()
        if dataset.next_fault("down"):
            return self.answer(503, b"down")
        self.begin(200, len(body))
        match dataset.next_fault("cut", "stall", "corrupt", "slow"):
            case "cut":
                self.wfile.write(body[:50])
            case "stall":
                self.wfile.write(body[:50])
                self.server.closing.wait()
            case "corrupt":
                self.wfile.write(body.replace(b"200", b"900"))
            case "slow":
                size = len(body) // SLOW_PIECES
                for start in range(0, len(body), size):
                    self.wfile.write(body[start : start + size])
                    self.server.closing.wait(SLOW_PAUSE_SECONDS)
            case _:
                self.wfile.write(body)

    def refuse(self, code: int, message: str) -> None:
        inner = f"<oml:code>{code}</oml:code><oml:message>{message}</oml:message>"
        self.answer(412, f"<oml:error {NAMESPACE}>{inner}</oml:error>".encode())

    def answer(self, status: int, body: bytes) -> None:
        self.begin(status, len(body))
        self.wfile.write(body)

    def begin(self, status: int, length: int) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the request log out of the test output."""


@contextmanager
def serving(datasets: dict[int, Dataset]) -> Iterator[Server]:
    with Server(datasets) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
