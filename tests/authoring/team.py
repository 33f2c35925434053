"""A team's repository, with an outage in its past."""

import subprocess

SERVER = """\
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from greeting import greet


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = greet(None)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())


ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
TEST = """\
import unittest

from greeting import greet


class Greeting(unittest.TestCase):
    def test_it(self):
        self.assertIn("Hello", greet({}))
"""
BROKEN = 'def greet(name):\n    return "Hello, " + name.title()\n'
MENDED = 'def greet(name):\n    return "Hello, " + (name or "stranger").title()\n'


class Team:
    def __init__(self, root, service="."):
        self.root, self.service = root, root / service
        self.service.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=Web Team", "-c", "user.email=web@example.com"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True).strip()

    def commit(self, message, files):
        for name, text in files.items():
            (path := self.service / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
            self.git("add", "--force", "--", path)
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def live_through_an_outage(self):
        """Returns the commit that ended it."""
        first = {"server.py": SERVER, "greeting.py": 'def greet(name):\n    return "Hello"\n'}
        first |= {"tests/test_named.py": TEST.format('"ada"'), ".env": "TOKEN=once-committed\n"}
        self.commit("Greet visitors", first)
        self.commit("Stop tracking the settings", {".env": None})
        self.commit("Greet people by name", {"greeting.py": BROKEN})
        fixed = {"greeting.py": MENDED, "tests/test_anonymous.py": TEST.format(None)}
        fix = self.commit("Greet visitors who give no name\n\nNone has no title().", fixed)
        self.commit("Write the post-mortem", {"POSTMORTEM.md": "An anonymous visitor broke it.\n"})
        (self.service / ".env").write_text("TOKEN=never-committed\n")
        return fix
