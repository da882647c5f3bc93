"""Serving the page on loopback. A browser asks for what it lacks, so a slow one gets less and holds up nothing."""

import base64
import hashlib
import json
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Any, Protocol

from hebbfuse.core.errors import HebbfuseError

LOOPBACK = "127.0.0.1"
# Another site can point its own name at loopback. Any port passes, since an SSH tunnel may change it.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
ROWS_PATH = re.compile(r"/rows\?from=([0-9]{1,15})")
SCRIPTS = ("drawing", "quadrotor", "vehicle", "traces", "tables", "state", "feeds", "main")  # each may use those before
STOPPING_S = 0.05


class Source(Protocol):
    """What a page shows. Both answers hold the `id` of the view that they belong to."""

    def about(self) -> dict[str, Any]:
        """What stays the same from row to row."""

    def rows(self, first: int) -> dict[str, Any]:
        """Attitudes from the one with this number on."""


@contextmanager
def serve(source: Source, port: int | None = None) -> Iterator[str]:
    """Serve in the background, and yield the page's URL. By default the port is any free one."""
    try:
        server = _Server(source, port or 0)
    except OSError as error:
        raise HebbfuseError(
            f"cannot serve on port {port} ({error.strerror}); name another, or leave out --web-port to take a free one"
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(STOPPING_S,), daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_address[1]}/"
        finally:
            server.stopped = True
            server.shutdown()


def _joined_page() -> tuple[bytes, str]:
    """The page with its style and scripts inside, and a policy that lets nothing else load or run."""

    def text(name: str) -> str:
        return (files(__package__) / "page" / name).read_text(encoding="utf-8")

    def digest(content: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"

    style, script = text("style.css"), "\n".join(text(f"{name}.js") for name in SCRIPTS)
    page = text("index.html").replace("</style>", f"{style}</style>").replace("</script>", f"{script}</script>")
    policy = (
        f"default-src 'none'; script-src {digest(script)}; style-src {digest(style)}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    )
    return page.encode(), policy


class _Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would let two servers share a port
    request_queue_size = 64
    stopped = False

    def __init__(self, source: Source, port: int) -> None:
        self.source = source
        self.page, self.policy = _joined_page()
        super().__init__((LOOPBACK, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    """Its base refuses every method but GET."""

    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def do_GET(self) -> None:
        if self.server.stopped:  # a connection may outlast its server
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
        elif not self._is_own():
            self.send_error(HTTPStatus.FORBIDDEN, explain=f"Open this page at {LOOPBACK} or localhost")
        elif self.path.partition("?")[0] == "/":
            self._send("text/html; charset=utf-8", self.server.page)
        elif self.path == "/about":
            self._send_json(self.server.source.about())
        elif match := ROWS_PATH.fullmatch(self.path):
            self._send_json(self.server.source.rows(int(match[1])))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _is_own(self) -> bool:
        """Whether the page itself asks, or its user. A link that opens a tab tells the linking site nothing."""
        header = self.headers.get
        host = header("Host", "")
        opened = header("Sec-Fetch-Site", "none") in ("none", "same-origin") or header("Sec-Fetch-Dest") == "document"
        return bool(OWN_HOST.fullmatch(host)) and header("Origin") in (None, f"http://{host}") and opened

    def _send_json(self, value: dict[str, Any]) -> None:
        self._send("application/json", json.dumps(value, separators=(",", ":")).encode())

    def _send(self, kind: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def end_headers(self) -> None:
        self.send_header("Content-Security-Policy", self.server.policy)
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal belongs to the command."""
