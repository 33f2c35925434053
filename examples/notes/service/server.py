"""Keeps notes: POST /notes stores one, and GET /notes/ID gives it back."""

import os
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

answers: Counter[int] = Counter()
one_at_a_time = threading.Lock()


def query(sql: str, *values: str) -> tuple[object, ...] | None:
    with one_at_a_time, closing(sqlite3.connect(os.environ["DATABASE"])) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT)")
        return database.execute(sql, values).fetchone()


def add(text: str) -> tuple[object, ...] | None:
    return query(f"INSERT INTO notes (text) VALUES ('{text}') RETURNING id")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/metrics":
            counts = (f'answers_total{{code="{it}"}} {answers[it]}\n' for it in (200, 201, 500))
            self.answer(200, "".join(counts), counted=False)
        elif self.path == "/":
            self.answer(200, "notes")
        elif note := query("SELECT text FROM notes WHERE id = ?", self.path.split("/")[-1]):
            self.answer(200, note[0])
        else:
            self.answer(404, "no such note")

    def do_POST(self) -> None:
        try:
            (id,) = add(self.rfile.read(int(self.headers["Content-Length"])).decode())
        except sqlite3.Error as error:
            self.log_error("cannot store a note: %s", error)
            self.answer(500, "sorry")
        else:
            self.answer(201, id)

    def answer(self, code: int, body: object, counted: bool = True) -> None:
        answers[code] += counted
        self.send_response(code)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(str(body).encode())


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
