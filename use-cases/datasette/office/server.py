"""The survey office: it exports the trees, and says whose an API key is."""

import csv
import io
import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import register

DECIMAL_MARK = os.environ.get("DECIMAL_MARK", ".")
# The round trip to a directory in another building.
KEY_SECONDS = 0.15
PLANT = f"/plant/{register.key_for('staff', 0)}"
trees = list(register.TREES)


def export() -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["id", "species", "district", "height_m"])
    writer.writerows([*row, str(height).replace(".", DECIMAL_MARK)] for *row, height in trees)
    return text.getvalue()


def holder(key: str) -> str:
    time.sleep(KEY_SECONDS)
    role = register.role_of(key)
    return json.dumps({"holder": role and {"id": key.partition("-")[0], "role": role}})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/keys":
            if register.role_of(query.get("key", "")) == "unreadable":
                return self.send_error(503)
            body = holder(query.get("key", ""))
        elif url.path == PLANT:
            trees.append(register.sapling(len(trees)))
            body = json.dumps(trees[-1])
        elif url.path in ("/trees.csv", "/health"):
            body = export() if url.path == "/trees.csv" else "ok"
        else:
            return self.send_error(404)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())
        return None

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if (path := urlsplit(self.path).path) != PLANT:
            self.log_message("%s %s", path, code)


ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
