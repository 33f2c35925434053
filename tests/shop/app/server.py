import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import build_opener

import settings

cache = {}
seconds = []
opener = build_opener()


def price(item):
    if not settings.CACHE or item not in cache:
        with opener.open(f"{os.environ['STOCK_URL']}/stock/{item}") as reply:
            cache[item] = json.load(reply)
    return cache[item]


def metrics():
    return f"shop_seconds_sum {sum(seconds)}\nshop_seconds_count {len(seconds)}\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, kind = metrics(), "text/plain"
        if self.path.startswith("/price/"):
            began = time.monotonic()
            body, kind = json.dumps(price(self.path.split("/")[2])), "application/json"
            seconds.append(time.monotonic() - began)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
