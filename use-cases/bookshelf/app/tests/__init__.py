"""The tests run against a new database and a stand-in for book-metadata."""

import json
import os
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class Metadata(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path != "/editions":
            return self.send_error(404)
        edition = {"id": "e1", "publisher": "Lantern Press", "pages": 200}
        return self.reply(dict.fromkeys(parse_qs(url.query)["isbns"][0].split(","), edition))

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply([{"id": review["id"], "receipt": f"r{review['id']}"} for review in sent])

    def reply(self, answer):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Metadata)
threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["METADATA_URL"] = f"http://127.0.0.1:{server.server_port}"
os.environ["DATA_DIR"] = tempfile.mkdtemp()
