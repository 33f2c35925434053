"""A real `forge watch`, and what a test asks of it."""

import json
import re
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from forge.remediation import Decision, ReviewQueue
from forge.stack import processes
from tests.driver import until
from tests.watch.production import ALERT, moment

LABELS = {"alertname": ALERT, "service": "till", "job": "till"}


def alert(status="firing", since=None, **labels):
    return {"status": status, "labels": LABELS | labels, "startsAt": since or moment(-3600)}


class Watcher:
    def __init__(self, forge, use_case, *options, listen="127.0.0.1:0", **env):
        self._forge, self._env = forge, forge.env | env
        self._argv = [
            sys.executable,
            "-m",
            "forge",
            "watch",
            use_case,
            "--listen",
            listen,
            *options,
        ]
        self._log = forge.home / "watch.log"
        self.queue = ReviewQueue(forge.home / ".forge/review")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        for registry in self._forge.home.glob(".forge/live/*/work/*/live/processes"):
            processes.stop_all(registry)
        print(self.log)
        assert "Traceback" not in self.log

    def start(self):
        before = len(self.log) if self._log.exists() else 0
        with self._log.open("ab") as log:
            self.child = subprocess.Popen(self._argv, env=self._env, stdout=log, stderr=log)

        def address():
            assert self.child.poll() is None, self.log
            return re.search(r"(http://\S+)/alerts", self.log[before:])

        self.url = until(address)[1]

    def kill(self):
        self.child.kill()
        self.child.wait()

    @property
    def log(self):
        return self._log.read_text()

    def request(self, path, body=None, **headers):
        if token := self._env.get("FORGE_WATCH_TOKEN"):
            headers.setdefault("Authorization", f"Bearer {token}")
        try:
            with urlopen(Request(self.url + path, body, headers)) as reply:
                return reply.status, reply.read().decode()
        except HTTPError as reply:
            return reply.code, reply.read().decode()

    def deliver(self, *alerts):
        status, said = self.request("/alerts", json.dumps({"alerts": alerts}).encode())
        assert status == 200, said
        return json.loads(said)

    def incidents(self):
        return json.loads(self.request("/incidents")[1])

    def reaches(self, *states, **wanted):
        """The newest such incident, once it is in one of these states."""

        def found():
            matching = [it for it in self.incidents() if wanted.items() <= it.items()]
            there = next((it for it in matching if it["state"] in states), None)
            assert there or not matching or any(it["open"] for it in matching), matching
            return there

        return until(found)

    def decide(self, incident, decision="accepted", note=""):
        self.queue.decide(incident["review_id"], Decision(decision), note)

    def record(self, incident):
        return json.loads((self._forge.run_folder(incident) / "record.json").read_text())
