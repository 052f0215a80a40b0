"""The small loopback HTTP server behind the REST stand-ins."""

import json
import socket
import ssl
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """Still percent-encoded."""
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    """Keys are in lower case."""
    body: bytes = b""


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, document: object, status: int = 200) -> "Response":
        return cls(status, json.dumps(document).encode())


Handler = Callable[[Request], Response]


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def _answer(self) -> None:
        url = urlsplit(self.path)
        request = Request(
            self.command,
            url.path,
            dict(parse_qsl(url.query)),
            {key.lower(): value for key, value in self.headers.items()},
            self.rfile.read(int(self.headers.get("Content-Length") or 0)),
        )
        try:
            response = self.server.handler(request)
        except Exception as error:
            traceback.print_exc()
            response = Response.json({"error": {"code": 500, "message": repr(error)}}, 500)
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        for key, value in response.headers.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _answer

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    """Serves from a thread until closed. Closing also ends connections that are kept alive."""

    def __init__(self, handler: Handler, *, port: int = 0, tls: ssl.SSLContext | None = None):
        super().__init__((LOOPBACK, port), _Connection)
        self.handler = handler
        self.address = f"{LOOPBACK}:{self.server_address[1]}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self._tls = tls
        self._open: set[socket.socket] = set()
        self._closing = False
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def server_bind(self) -> None:
        # HTTPServer's own version looks the host's name up in DNS.
        TCPServer.server_bind(self)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):
            if self._tls:
                request = self._tls.wrap_socket(request, server_side=True)
            self._open.add(request)
            try:
                super().finish_request(request, client_address)
            finally:
                self._open.discard(request)
                request.close()

    def close(self) -> None:
        self._closing = True
        with suppress(OSError), socket.create_connection((LOOPBACK, self.server_address[1])):
            self._accepting.join()
        self.server_close()
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        """`serve_forever` polls, which takes a core once there are a hundred clusters."""
        while not self._closing:
            self.handle_request()
