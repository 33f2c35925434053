"""A way to a service that lets through only HTTP requests which read."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from forge.stack.ports import LOOPBACK

MOST_BYTES, SECONDS = 16 << 20, 30
OF_THE_CONNECTION = ("connection", "content-length", "transfer-encoding", "upgrade")


def _passed_on(name: str) -> bool:
    return name.lower() not in OF_THE_CONNECTION and "method" not in name.lower()


@contextmanager
def reads_only(port: int) -> Iterator[int]:
    """Gives the port to call in its place."""

    class Handler(BaseHTTPRequestHandler):
        timeout = SECONDS

        def read(self) -> None:
            headers = {name: it for name, it in self.headers.items() if _passed_on(name)}
            try:
                with closing(HTTPConnection(LOOPBACK, port, timeout=SECONDS)) as service:
                    service.request(self.command, self.path, headers=headers)
                    reply = service.getresponse()
                    body = reply.read(MOST_BYTES)
            except (OSError, HTTPException, ValueError) as error:
                return self.send_error(502, explain=f"The service gave no answer: {error}")
            self.send_response_only(reply.status)
            for name, value in (it for it in reply.getheaders() if _passed_on(it[0])):
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.writelines([body])

        def refuse(self) -> None:
            self.send_error(403, explain="You may only read: GET and HEAD")

        do_GET = do_HEAD = read
        do_POST = do_PUT = do_PATCH = do_DELETE = refuse

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
