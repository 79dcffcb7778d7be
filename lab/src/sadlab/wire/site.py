"""Serves a folder of pages to the private network's exits."""

import itertools
import socket
import sys
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sadlab.errors import LabError

DEFAULT_PAGES = Path(__file__).with_name("pages.txt")


def read_pages(listing: Path, root: Path) -> list[str]:
    """The paths in `listing`, each checked to be a file under `root`."""
    pages = []
    lines = listing.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, page in enumerate(map(str.strip, lines), 1):
        if not page or page.startswith("#"):
            continue
        if Path(page).is_absolute() or ".." in Path(page).parts or not (root / page).is_file():
            raise LabError(
                f"{listing}, line {number}: {page!r} is not a file under {root}; "
                "docs/performance.md says how to unpack the pages"
            )
        if page in pages:
            raise LabError(f"{listing}, line {number}: {page!r} is listed twice")
        pages.append(page)
    if len(pages) < 2:
        raise LabError(f"{listing}: an attacker needs at least two pages to tell apart")
    return pages


class Site(ThreadingHTTPServer):
    """One client's web server. It serves until the process ends."""

    request_queue_size = 64

    def __init__(self, root: Path) -> None:
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=str(root)))
        self._connections: list[socket.socket] = []
        self._hosts = itertools.count()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def fresh_url(self, page: str) -> str:
        """On a host that the browser has never seen, so it has nothing cached or connected."""
        return f"http://{next(self._hosts):06}.pages.test:{self.server_port}/{quote(page)}"

    def hang_up(self) -> None:
        """As leaving a page does. Left open, its connections would time out in a later visit."""
        while self._connections:
            with suppress(OSError):
                self._connections.pop().shutdown(socket.SHUT_RDWR)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.append(request)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # Head and body leave together, as from a real server.
    wbufsize = 1 << 16

    def end_headers(self) -> None:
        # A resource from another site would never come, and the load would hang.
        self.send_header("Content-Security-Policy", "default-src 'self' 'unsafe-inline' data:")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
