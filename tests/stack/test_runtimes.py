"""What both runtimes must do, on one small stack: a web service and the store behind it."""

import json
import os
import threading
from dataclasses import replace

import pytest

from forge.errors import CannotJudge
from forge.faults.injection import load_use_case
from forge.incident.ci.gate import CiGate
from forge.processes.table import ProcessTable
from forge.stack import http, processes
from forge.stack.addresses import Addresses
from forge.stack.git import history
from forge.stack.git.repository import Repository
from forge.stack.install.environment import Environment
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout
from forge.stack.monitor.usage import UsageMeter
from forge.stack.ports import Ports
from forge.stack.runtimes.compose.project import Project
from forge.stack.runtimes.hosting import runtime_for
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.stack.runtimes.services import Services
from forge.stack.sandbox.bubblewrap import bubblewrap

pytestmark = pytest.mark.sandbox
SECRET = "pa$$word-${HOME}-é"
STACK = """
[workspace]
source = "app"
protected = ["tests"]

[services.web]
depends_on = ["store"]
prepare = [["sh", "-c", 'echo prepared >> "$0/steps"', "{data}"]]
command = ["{python}", "server.py"]
env = { ADDRESS = "{host}:{port}", DATA = "{data}", STORE = "{url:store}", KEY = "{env:KEY}" }
ready = ["{python}", "-c", "import socket; socket.create_connection(('localhost', {port}))"]
ready_timeout_seconds = 20
port = 8000

[services.store]
third_party = true
source = "store"
init = [["sh", "-c", 'echo init >> "$0/steps"', "{data}"]]
command = ["{python}", "server.py"]
env = { ADDRESS = "{host}:{port}", DATA = "{data}" }
ready = "tcp"
seed = [["{python}", "-c", "import urllib.request as u; u.urlopen('{url:store}/add/seed')"]]
port = 9000

[compose]
file = "compose.yml"
env = { BASE = "@BASE@" }

[ci]
services = ["store"]
commands = [["{python}", "tests/check.py", "{url:store}"]]

[load]
service = "web"
journey = "load.py"
rate = 1
slo_seconds = 1

[monitor]
rules = ["rules.yml"]
"""
SERVER = """
import json, os, sys, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

steps, started = Path(os.environ["DATA"], "steps"), os.urandom(8).hex()
store = os.environ.get("STORE")
print("key", os.environ.get("KEY"), flush=True)
if store:
    urllib.request.urlopen(store)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/add/"):
            steps.write_text(steps.read_text() + self.path[5:] + "\\n")
        self.send_response(200)
        self.end_headers()
        seen = {"steps": steps.read_text().split(), "started": started, "env": dict(os.environ)}
        self.wfile.write(json.dumps(seen | {"version": Path("version").read_text()}).encode())


host, port = os.environ["ADDRESS"].split(":")
HTTPServer((host, int(port)), Handler).serve_forever()
"""
CHECK = """
import json, sys, urllib.request
assert json.load(urllib.request.urlopen(sys.argv[1] + "/add/ci"))["steps"] == ["init", "seed", "ci"]
assert open("version").read() != "red", "the version is red"
"""
FILES = {
    "app/server.py": SERVER,
    "app/version": "1",
    "app/tests/check.py": CHECK,
    "app/.dockerignore": "tests\n",
    "store/server.py": SERVER,
    "store/version": "store",
    "Dockerfile": 'ARG BASE\nFROM $BASE\nWORKDIR /code\nCMD ["python3", "server.py"]\nCOPY . .\n',
    "compose.yml": """
services:
  web: {build: {context: app, dockerfile: ../Dockerfile, args: [BASE]}}
  store: {build: {context: store, dockerfile: ../Dockerfile, args: [BASE]}}
""",
    "load.py": "",
    "rules.yml": "",
}


class Stack:
    def __init__(self, use_case, layout, launcher):
        self.use_case, self.layout, self.launcher = use_case, layout, launcher
        self.repository = Repository(layout.origin)
        self.healthy = Release(self.repository, self.repository.resolve())
        self.runtime = runtime_for(use_case.spec, layout, launcher)
        places = layout.processes, layout.logs
        self.services = Services(self.runtime, launcher.addresses, *places, threading.Event())

    def start(self, release=None, names=("web", "store"), between=lambda: None):
        self.services.stop(names)
        between()
        self.services.start(self.services.build(names, release or self.healthy))

    def ask(self, name, path="/"):
        return json.loads(http.request(self.launcher.addresses.services[name], path).body)

    def changed(self, files):
        edits = {name: text.encode() for name, text in files.items()}
        tree = self.repository.with_files(self.healthy.commit, edits)
        return Release(self.repository, self.repository.commit(tree, None, "A change"))

    def ci(self, release, spec=None):
        places = self.layout.run / "ci", self.layout.processes
        gate = CiGate(spec or self.use_case.spec, self.launcher, self.repository, *places)
        return gate.run(release.commit, self.layout.live / "ci.log")


@pytest.fixture(
    scope="module", params=["processes", pytest.param("compose", marks=pytest.mark.containers)]
)
def built(request, tmp_path_factory, installed):
    folder, composed = tmp_path_factory.mktemp("runtime"), request.param == "compose"
    base = request.getfixturevalue("docker_daemon") if composed else ""
    for name, text in (FILES | {"stack.toml": STACK.replace("@BASE@", base)}).items():
        (folder / "case" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "case" / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch, Ports() as ports:
        patch.setenv("FORGE_HOME", str(folder / "home"))
        patch.setenv("KEY", SECRET)
        use_case = load_use_case(str(folder / "case"))
        layout, environment = Layout.of(use_case.location), Environment.of(use_case)
        history.build_origin(use_case, layout.origin)
        environment.build(print)
        at, project = Addresses.allocate(use_case.spec, ports), composed and Project.of(use_case)
        sandbox = bubblewrap(use_case.folder)
        launcher = Launcher.of(use_case, sandbox, at, project or None)
        made = Stack(use_case, layout, launcher)
        try:
            yield made
        finally:
            processes.stop_all(layout.processes)
            made.runtime.close()


@pytest.fixture
def stack(built):
    built.start(between=built.services.renew_data)
    return built


def test_new_data_is_initialised_and_seeded_and_each_service_has_its_own(stack):
    assert stack.ask("store")["steps"] == ["init", "seed"]
    assert stack.ask("web")["steps"] == ["prepared"]
    assert stack.services.dead() == []


def test_a_secret_arrives_whole_and_is_masked_in_the_log(stack):
    env = stack.ask("web")["env"]
    assert env["KEY"] == SECRET
    assert "FORGE_HOME" not in env and "FORGE_HOME" in os.environ
    assert "key [secret]\n" in (stack.layout.logs / "web.log").read_text()


def test_ci_has_a_store_of_its_own_and_gives_a_red_test_s_output(stack):
    assert stack.ci(stack.healthy).ok
    red = stack.ci(stack.changed({"version": "red"}))
    assert not red.ok and "the version is red" in red.output
    assert stack.ask("store")["steps"] == ["init", "seed"]


def test_a_services_usage_can_be_read(stack):
    meter = UsageMeter(bridged=not stack.launcher.project)
    child = stack.services._running["web", 1]
    meter.follow({"web": (child, child.descendants(ProcessTable()))})
    descriptors, threads, megabytes = meter.read()["web"]
    assert 3 < descriptors < 50 and 0 < threads < 10 and 3 < megabytes < 100


def test_ci_reports_which_tests_passed(stack):
    case = "unittest.FunctionTestCase(print).run(unittest.TestResult())"
    commands = [["{python}", "-c", f"import unittest; {case}"]]
    ci = stack.use_case.spec.ci.model_copy(update={"commands": commands, "services": []})
    result = stack.ci(stack.healthy, stack.use_case.spec.model_copy(update={"ci": ci}))
    assert result.passed == {"print": 1}


def test_a_missing_program_is_no_fault_of_the_change(stack):
    ci = stack.use_case.spec.ci.model_copy(
        update={"commands": [["no-such-runner"]], "services": []}
    )
    with pytest.raises(CannotJudge, match="no-such-runner"):
        stack.ci(stack.healthy, stack.use_case.spec.model_copy(update={"ci": ci}))


def test_a_docker_that_is_gone_is_no_fault_of_the_change(stack, tmp_path, monkeypatch):
    assert stack.runtime.trouble() is None
    if project := stack.launcher.project:
        monkeypatch.setitem(project.engine.env, "DOCKER_HOST", f"unix://{tmp_path}/s")
        assert "Docker does not answer" in stack.runtime.trouble()
        with pytest.raises(CannotJudge):
            stack.ci(stack.healthy)


def test_a_deploy_swaps_one_service_and_a_roll_back_undoes_code_and_data(stack, tmp_path):
    store = stack.ask("store", "/add/before")
    stack.services.save_data(tmp_path / "copy")
    stack.start(replace(stack.changed({"version": "2"}), env={"web": {"MODE": "{port}"}}), ["web"])
    web = stack.ask("web")
    assert (web["version"], web["steps"]) == ("2", ["prepared", "prepared"])
    assert web["env"]["ADDRESS"].endswith(":" + web["env"]["MODE"])
    assert stack.ask("store", "/add/after")["started"] == store["started"]
    stack.ask("web", "/add/after")

    stack.start(between=lambda: stack.runtime.load_data(tmp_path / "copy"))
    web = stack.ask("web")
    assert (web["version"], web["steps"]) == ("1", ["prepared", "prepared"])
    assert stack.ask("store")["steps"] == ["init", "seed", "before"]


def test_a_service_that_exits_is_named_with_its_log_and_counts_as_dead(stack):
    with pytest.raises(WillNotStart, match=r"(?s)web did not start: it exited with code 3.*broken"):
        stack.start(stack.changed({"server.py": "print('broken'); raise SystemExit(3)"}), ["web"])
    assert stack.services.dead() == ["web"]


def test_the_next_run_has_new_data_and_stopping_closes_the_ports(stack):
    stack.ask("store", "/add/old")
    stack.start(between=stack.services.renew_data)
    assert stack.ask("store")["steps"] == ["init", "seed"]
    assert stack.ask("web")["steps"] == ["prepared"]
    stack.services.stop(["web", "store"])
    for name in ("web", "store"):
        with pytest.raises(ConnectionRefusedError):
            stack.ask(name)
