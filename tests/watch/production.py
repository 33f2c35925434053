"""A service that Forge did not start: its repository, its deploy script, and a real monitor."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

from forge.stack import http
from forge.stack.install import programs
from forge.stack.ports import Ports
from tests.driver import until

TILL = Path(__file__).with_name("app")
ALERT = "TillErrors"
MEND = "sed -i s/0/100/ settings.py"
GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "Till Team" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "till@example.com" for role in ("AUTHOR", "COMMITTER")},
}
OFTEN = {"group_wait": "0s", "group_interval": "1s", "repeat_interval": "1s"}
UNHEARD = {"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]}
JOURNEY = """\
async def journey(http, rng):
    async with http.get("/price") as reply:
        assert await reply.text() == "2.5"
"""
STACK = """\
[workspace]
protected = ["tests"]

[ci]
commands = [["{python}", "-m", "unittest", "discover", "-s", "tests"]]

[live]
"""


def toml(table):
    """Lines of `key = value`. JSON writes strings, numbers and lists as TOML does."""
    return "".join(f"{key} = {json.dumps(it)}\n" for key, it in table.items() if it is not None)


class Servers:
    """Real servers on ports of their own, stopped at the end."""

    def __init__(self, folder):
        self.folder, self.ports, self._children = folder, Ports(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self._children:
            child.kill()
            child.wait()
        self.ports.__exit__()

    def start(self, program, port, config, *flags):
        (file := self.folder / f"{program.name}-{port}.yml").write_text(json.dumps(config))
        binary = program.require()
        cwd = program.folder if binary.is_relative_to(program.folder) else self.folder
        argv = [binary, f"--config.file={file}", f"--web.listen-address=127.0.0.1:{port}", *flags]
        with file.with_suffix(".log").open("wb") as log:
            self._children.append(subprocess.Popen(argv, cwd=cwd, stdout=log, stderr=log))
        return self._children[-1]

    def prometheus(self, port, rules, *flags, **config):
        (file := self.folder / f"rules-{port}.yml").write_text(
            json.dumps({"groups": [{"name": "all", "rules": rules}]})
        )
        every = {"scrape_interval": "250ms", "evaluation_interval": "250ms"}
        config = {"global": every | config.pop("shared", {}), "rule_files": [str(file)], **config}
        storage = f"--storage.tsdb.path={self.folder / f'data-{port}'}"
        resend = "--rules.alert.resend-delay=1s"
        return self.start(programs.PROMETHEUS, port, config, storage, resend, *flags)

    def alertmanager(self, port, config=UNHEARD):
        storage = f"--storage.path={self.folder / f'data-{port}'}"
        self.start(programs.ALERTMANAGER, port, config, storage, "--cluster.listen-address=")
        return Alertmanager(port, self.folder / f"{programs.ALERTMANAGER.name}-{port}.yml")


class Alertmanager:
    def __init__(self, port, file):
        self.port, self.file = port, file
        until(self._answers)

    def _answers(self):
        with suppress(OSError):
            return self.ask("status")

    def ask(self, path, body=None, method=None):
        sent, kind = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        reply = http.request(
            self.port, f"/api/v2/{path}", method or ("POST" if body else "GET"), sent, kind, 30
        )
        assert reply.status == 200, reply.body
        return json.loads(reply.body or "null")

    def configure(self, config):
        if self.file.read_text() != (text := json.dumps(config)):
            self.file.write_text(text)
            assert (reply := http.request(self.port, "/-/reload", "POST")).status == 200, reply.body

    def page(self, webhook, token):
        hook = {"url": webhook, "http_config": {"authorization": {"credentials": token}}}
        receivers = [{"name": "forge", "webhook_configs": [hook]}]
        self.configure({"route": {"receiver": "forge", **OFTEN}, "receivers": receivers})

    def silence(self, **labels):
        matchers = [{"name": name, "value": it, "isRegex": False} for name, it in labels.items()]
        when = {"startsAt": moment(-5), "endsAt": moment(3600)}
        self.ask("silences", {"matchers": matchers, "createdBy": "test", "comment": "-", **when})

    def lift(self):
        for it in (it for it in self.ask("silences") if it["status"]["state"] == "active"):
            self.ask(f"silence/{it['id']}", method="DELETE")


class Production(Servers):
    def __init__(self, folder):
        super().__init__(folder)
        self.repository, self.port = folder / "repository", self.ports.take()
        self.monitor = self.ports.take()
        self.alerts = self.alertmanager(self.ports.take())
        shutil.copytree(TILL, self.repository, ignore=shutil.ignore_patterns("__pycache__"))
        self.git("init", "--quiet", "--initial-branch=main")
        self.commit("Open the till")
        (self.repository / "settings.py").write_text("CENTS = 0\n")
        self.faulty = self.commit("Tidy the settings")
        self.deploy(self.faulty)
        labels = {"service": "till"}
        rules = [
            {"alert": ALERT, "expr": "rate(till_errors_total[2s]) > 0", "labels": labels},
            {"alert": "TillDrawer", "expr": "till_drawer_stuck > 0", "labels": labels},
            {"alert": "Elsewhere", "expr": "vector(1)", "labels": {"service": "other"}},
            # Another team's rule, which cannot be evaluated.
            {"alert": "Broken", "expr": '{__name__=~"till_.*_total"} * 1'},
        ]
        target = {"targets": [f"127.0.0.1:{self.port}"], "labels": labels}
        alertmanager = {"static_configs": [{"targets": [f"127.0.0.1:{self.alerts.port}"]}]}
        self.prometheus(
            self.monitor,
            rules,
            shared={"external_labels": {"cluster": "east"}},
            scrape_configs=[{"job_name": "till", "static_configs": [target]}],
            alerting={"alertmanagers": [alertmanager]},
        )

    def __exit__(self, *_):
        with suppress(OSError):
            os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
        super().__exit__()

    def git(self, *arguments):
        command = ["git", "-C", self.repository, *arguments]
        return subprocess.check_output(command, env=os.environ | GIT, text=True).strip()

    def commit(self, message):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def command(self, verb, checkout="{checkout}", commit="{commit}"):
        script = Path(__file__).with_name("deploy.py")
        words = [sys.executable, "-S", script, self.folder, self.port, verb, checkout, commit]
        return list(map(str, words))

    def deploy(self, commit):
        subprocess.run(self.command("by-hand", self.repository, commit), check=True)

    def reset(self):
        """The fault is deployed and firing, and nothing has been deployed by Forge."""
        for name in ("hold-*", "fail-*", "stuck"):
            for path in self.folder.glob(name):
                path.unlink()
        if self.revision != self.faulty:
            self.deploy(self.faulty)
        (self.folder / "deploys").write_text("")
        until(
            lambda: self.firing() == [ALERT] and self.alerts.ask(f"alerts?filter=alertname={ALERT}")
        )

    def firing(self):
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self.monitor}/api/v1/alerts") as reply:
            labels = (it["labels"] for it in json.load(reply)["data"]["alerts"])
            return sorted(it["alertname"] for it in labels if it.get("service") == "till")
        return []

    @property
    def revision(self):
        return (self.folder / "revision").read_text()

    @property
    def deploys(self):
        """The verbs of the deploy script's runs, as they began."""
        return (self.folder / "deploys").read_text().split()

    def checkout_state(self):
        files = (path for path in self.repository.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}

    def use_case(self, folder, tables="", **keys):
        live = {
            "repository": str(self.repository),
            "revision": ["cat", str(self.folder / "revision")],
            "logs": ["tail", "-n", "5", str(self.folder / "service.log")],
            "deploy": self.command("deploy"),
            "rollback": self.command("rollback"),
            "services": ["till"],
            "alive": "rate(till_sales_total[2s])",
            "interval_seconds": 0.75,
            "max_clear_seconds": 15,
            "sustained_clear_seconds": 1.5,
            "cooldown_seconds": 0,
        }
        server = f'\n[live.prometheus]\nurl = "http://127.0.0.1:{self.monitor}"\n'
        (folder := folder / "till").mkdir(exist_ok=True)
        if keys.get("probe"):
            load = {"url": f"http://127.0.0.1:{self.port}", "journey": "load.py"}
            tables += f"[live.load]\n{toml(load)}rate = 5\nslo_seconds = 4\n"
            (folder / "load.py").write_text(JOURNEY)
        (folder / "stack.toml").write_text(STACK + toml(live | keys) + server + tables)
        return folder


def moment(offset=0):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + offset))
