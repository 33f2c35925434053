"""A till with customers of its own."""

import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import settings

counts = {"sales": 0, "errors": 0}


def price(cents):
    return cents / settings.CENTS


def customers():
    while True:
        try:
            price(250)
            counts["sales"] += 1
        except ZeroDivisionError as error:
            counts["errors"] += 1
            print(f"sale failed: {error}")
        time.sleep(0.1)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = "".join(f"till_{name}_total {count}\n" for name, count in counts.items())
        body += f"till_drawer_stuck {Path('../stuck').exists():d}\n"
        if self.path == "/price":
            body = str(settings.CENTS and price(250))
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    threading.Thread(target=customers, daemon=True).start()
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
