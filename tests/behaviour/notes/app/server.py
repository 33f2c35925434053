"""Notes behind a login, with random ids and times. Each new note is mailed."""

import json
import os
import secrets
import sqlite3
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, build_opener

import settings

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS logins (token TEXT PRIMARY KEY, user TEXT NOT NULL, until REAL, off);
CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, user TEXT, text TEXT NOT NULL, at REAL);
CREATE TABLE IF NOT EXISTS invoices (id INTEGER PRIMARY KEY, payer TEXT, cents INTEGER);
"""
opener = build_opener()
footer = {"until": 0}


def sql(query, *values):
    database = sqlite3.connect(os.environ["DATA"] + "/notes.db", 10, isolation_level=None)
    try:
        database.row_factory = sqlite3.Row
        database.execute("PRAGMA synchronous = OFF")
        return [dict(row) for row in database.execute(query, values)]
    finally:
        database.close()


def mail(note):
    opener.open(Request(os.environ["MAILER_URL"] + "/mails", json.dumps(note).encode())).close()


def answer(method, path, token, body):
    if path == "/health":
        return 200, {}
    if path == "/login":
        token, until = secrets.token_hex(), time.time() + 3600
        sql("INSERT INTO logins VALUES (?, ?, ?, 0)", token, str(body.get("user")), until)
        return 200, {"token": token}
    if time.monotonic() > footer["until"]:
        opener.open(os.environ["MAILER_URL"] + "/footer").close()
        footer["until"] = time.monotonic() + 600
    valid = "SELECT user FROM logins WHERE NOT off AND until > ? AND token = ?"
    logins = sql(valid, time.time(), token)
    if not logins:
        return 401, {"error": "log in"}
    user = logins[0]["user"]
    if (method, path) == ("POST", "/notes"):
        if not isinstance(text := body.get("text"), str):
            return 400, {"error": "no text"}
        time.sleep(0 if settings.QUICK else 0.4)
        query = "INSERT INTO notes (user, text, at) VALUES (?, ?, ?) RETURNING id"
        (made,) = sql(query, user, text, time.time())
        mail({"to": user, "note": made["id"]})
        return 201, made
    if path.startswith("/notes/"):
        found = sql("SELECT * FROM notes WHERE id = ? AND user = ?", path[7:], user)
        return (200, found[0]) if found else (404, {})
    if path == "/invoices":
        return 200, sql("SELECT id, cents FROM invoices WHERE payer = ?", user)
    return 404, {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, body = answer(self.command, self.path, self.headers.get("X-Token", ""), sent)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    new = not os.access(os.environ["DATA"] + "/notes.db", os.F_OK)
    # Held open, so that the log is not written back at each request.
    (held := sqlite3.connect(os.environ["DATA"] + "/notes.db")).executescript(SCHEMA)
    for number in range(60 * new):
        sql("INSERT INTO invoices VALUES (?, ?, ?)", number, ["ada", "bo", "cy"][number % 3], 100)
    # start
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
