"""Stand-in HTTP servers on loopback, scripted by a function."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: dict | None

    @property
    def text(self):
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else content[-1]["text"]


@dataclass
class Response:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", **message):
    choice = {
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
    }
    return Response({"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}})


@contextmanager
def serving(script):
    """Serve `script(request)`, which gives a Response or the text of a chat completion."""

    class Handler(BaseHTTPRequestHandler):
        # A WebSocket client takes no other, even for a refusal.
        protocol_version = "HTTP/1.1"

        def answer(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            form = headers.get("content-type", "").startswith("multipart/")
            request = Request(self.path, headers, sent if form else json.loads(sent or "null"))
            server.requests.append(request)
            response = script(request)
            response = completion(response) if isinstance(response, str) else response
            body = response.body
            is_json = isinstance(body, dict | list)
            body = json.dumps(body) if is_json else body
            self.send_response(response.status)
            kind = {"Content-Type": "application/json" if is_json else "text/html"}
            kind["Connection"] = "close"
            for name, value in (kind | response.headers).items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body] if isinstance(body, str | bytes) else body:
                self.wfile.write(chunk.encode() if isinstance(chunk, str) else chunk)

        def handle(self):
            with suppress(ConnectionError):  # A client that timed out has hung up.
                super().handle()

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    server.origin = f"http://127.0.0.1:{server.server_port}"
    server.url = f"{server.origin}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
