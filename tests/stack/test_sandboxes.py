"""What both sandboxes must do, tried on files and servers that each test sets up."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from forge.stack import http, processes
from forge.stack.addresses import Addresses
from forge.stack.install.environment import NO_NEEDS, Environment
from forge.stack.launcher import Launcher
from forge.stack.monitor import views
from forge.stack.ports import Ports, is_open
from forge.stack.processes import Child
from forge.stack.sandbox import bridge
from forge.stack.sandbox.bubblewrap import bubblewrap
from forge.stack.sandbox.docker import Docker
from forge.stack.sandbox.policy import Mount, Policy, to_hide
from tests.driver import until

pytestmark = pytest.mark.sandbox
PROBE = Path(__file__).parents[1] / "agents/probe.py"
TICK = "while :; do echo tick >> ticks; sleep 0.02; done"


class Room:
    def __init__(self, launcher, folder):
        self.launcher, self.folder, self.log = launcher, folder, folder / "log"
        self.app, self.registry = folder / "app", folder / "registry"
        self.app.mkdir()

    def launch(self, *argv, **policy):
        whole = self.launcher.with_dependencies(Policy(self.app, self.folder / "scratch", **policy))
        return replace(self.launcher.sandbox.launch(whole, argv), disk=whole.disk)

    def start(self, *argv, **policy):
        return Child.logged(self.registry, self.launch(*argv, **policy), self.log)

    def run(self, *argv, **policy):
        self.log.unlink(missing_ok=True)
        return self.start(*argv, **policy).finish(60), self.log.read_text()

    def ticking(self):
        before = (self.app / "ticks").read_text()
        time.sleep(0.3)
        return (self.app / "ticks").read_text() != before


@pytest.fixture(params=["bubblewrap", pytest.param("docker", marks=pytest.mark.containers)])
def room(request, tmp_path, monkeypatch, installed):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path / "home"))
    (hidden := tmp_path / "kit, with a comma/solutions").mkdir(parents=True)
    (hidden / "fix.patch").write_text("the answer")
    environment = Environment(tmp_path / "venv", NO_NEEDS)
    if request.param == "docker":
        monkeypatch.setenv("FORGE_SANDBOX_IMAGE", request.getfixturevalue("docker_daemon"))
        sandbox = Docker.prepared(environment, to_hide(hidden), print)
    else:
        environment.build(print)
        sandbox = bubblewrap(hidden)
    made = Room(Launcher(sandbox, environment, Addresses({}, {}, 0, 0, 0, 0, 0)), tmp_path)
    yield made
    processes.stop_all(made.registry)


@contextmanager
def serving(answer):
    with Ports() as ports:
        server = views.serve(port := ports.take(), answer)
        yield port
        threading.Thread(target=server.shutdown, daemon=True).start()


def test_input_output_environment_and_exit_code_pass_through(room):
    script = 'cat > "$HOME/in"; cat "$HOME/in"; echo "$PWD $WORDS" >&2; python -c "exit(7)"'
    launch = room.launch("bash", "-c", script, env={"WORDS": "two\nlines $PATH"})
    (room.folder / "input").write_text("the brief\n")
    with (room.folder / "input").open() as stdin:
        assert Child.logged(room.registry, launch, room.log, stdin=stdin).finish(60) == 7
    assert sorted(room.log.read_text().splitlines()) == ["/srv/app two", "lines $PATH", "the brief"]


def test_a_command_cannot_pass_its_failure_off_as_the_sandbox_s(room):
    assert room.run("sh", "-c", f"exit {bridge.NO_SANDBOX}") == (1, "")
    assert room.run("no-such-program") == (127, "no-such-program: No such file or directory\n")


def test_no_door_opens(room, monkeypatch):
    monkeypatch.setenv("PRIVATE_NOTE", "x")
    kit, private = room.folder / "kit, with a comma", room.folder / "private"
    private.touch()
    (room.app / "probe.py").write_bytes(PROBE.read_bytes())
    monkeypatch.chdir(room.folder)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(f"\0{os.urandom(8).hex()}")
        unix.listen()
        doors = {
            "read": {"private": str(private), "masked": str(kit / "solutions/fix.patch")},
            "write": str(kit / "written"),
            "pid": os.getpid(),
            "unix": unix.getsockname().decode(),
            **dict.fromkeys(("tcp", "admin"), tcp.getsockname()[1]),
        }
        (room.app / "doors.json").write_text(json.dumps(doors))
        report = ["-c", "import probe; probe.report('')"]
        inside = room.run("python", *report, mounts=[Mount.in_place(kit)])[1]
        outside = subprocess.check_output([sys.executable, *report], cwd=room.app)
    assert all(json.loads(outside).values())
    assert json.loads(inside) == dict.fromkeys(json.loads(outside), False)


def test_it_has_no_capability_and_writes_only_to_its_own_folders(room):
    script = "grep CapEff /proc/self/status; touch /tmp/a ~/a a && echo own; touch /a /opt/venv/a"
    _, said = room.run("sh", "-c", script)
    assert "CapEff:\t0000000000000000" in said and "own" in said
    assert said.count("Read-only file system") == 2


def test_a_vendored_folder_is_in_the_workspace_and_read_only(room):
    (modules := room.folder / "node_modules").mkdir()
    (modules / "index.js").write_text("left-pad\n")
    room.launcher = replace(room.launcher, vendored=[modules])
    _, said = room.run("sh", "-c", "cat node_modules/index.js; touch node_modules/a")
    assert "left-pad" in said and "Read-only file system" in said


def test_chosen_ports_carry_large_replies_both_ways(room):
    large = os.urandom(3 << 20)
    fetch = "import sys, urllib.request as u; u.urlretrieve(sys.argv[1], 'fetched')"
    with serving(lambda *_: http.HttpReply(200, large, "text/plain")) as reached, Ports() as ports:
        port = ports.take()
        script = (
            f'python -c "{fetch}" http://127.0.0.1:{reached}/ && exec python -m http.server {port}'
        )
        room.start("sh", "-c", script, reaches=[reached], listens=[port])
        until(lambda: is_open(port))
        # A client that reads nothing holds up nobody else.
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            stalled.sendall(b"GET /fetched HTTP/1.0\r\n\r\n")
            assert all(http.request(port, "/fetched", timeout=30).body == large for _ in range(3))


def test_all_of_it_can_be_paused_and_then_stopped_by_another_process(room):
    child = room.start("sh", "-c", f"(trap '' TERM; {TICK}) & wait")
    until((room.app / "ticks").exists)
    with child.identity.paused():
        assert not room.ticking()
    until(room.ticking)
    processes.stop_all(room.registry)
    assert not room.ticking()


def test_a_polite_stop_reaches_the_command(room):
    child = room.start("sh", "-c", f"trap 'echo farewell > said; exit' TERM; {TICK}")
    until((room.app / "ticks").exists)
    child.stop(grace=10)
    assert (room.app / "said").read_text() == "farewell\n"


def test_it_ends_when_what_holds_it_is_killed(room):
    child = room.start("sh", "-c", TICK)
    until((room.app / "ticks").exists)
    psutil.Process(child.popen.pid).kill()
    until(lambda: not room.ticking(), 20)


def test_it_is_held_to_a_memory_limit(room):
    grow = "import time; time.sleep(1); held = b'x' * (300 << 20); time.sleep(30)"
    child = room.start("python", "-c", grow)
    outcome = child.finish(25, lambda: child.over_limits(100))
    assert outcome in ("used over its limit of 100 MB of memory", 128 + 9)


@pytest.mark.parametrize(
    "fill",
    [
        "head -c 9000000 /dev/zero > /tmp/$n",
        "mkdir -p ~/$n; head -c 9000000 /dev/zero > ~/$n/file; chmod 0 ~/$n",
        "head -c 9000000 /dev/zero > $n; sleep 30 < $n & sleep 0.05; rm $n",
        "head -c 9000000 /dev/zero > /dev/shm/$n",
    ],
)
def test_it_is_held_to_a_limit_on_disk(room, fill):
    if room.launcher.sandbox.name == "docker" and ("shm" in fill or "rm" in fill):
        pytest.skip("Docker gives /dev/shm 64 MB, and a container's open files are its own")
    room.launcher = replace(room.launcher, disk_mb=20)
    child = room.start("sh", "-c", f"for n in a b c; do {fill}; done; sleep 30")
    assert "limit of 20 MB of disk" in child.finish(25, lambda: child.over_limits(100))


def test_no_one_file_outgrows_that_limit_and_nothing_is_written_to_memory(room):
    room.launcher = replace(room.launcher, disk_mb=20)
    kit = room.folder / "kit, with a comma"
    script = f"head -c 30000000 /dev/zero > large; touch '{kit}/solutions/a'"
    script += "; touch /dev/a" * (room.launcher.sandbox.name != "docker")
    _, said = room.run("sh", "-c", script, mounts=[Mount.in_place(kit)])
    assert (room.app / "large").stat().st_size == 20 << 20
    assert said.count("Read-only file system") == script.count("touch")


def test_it_is_held_to_a_number_of_processes(room):
    if room.launcher.sandbox.name == "docker":
        assert "8192" in room.run("sh", "-c", "cat /sys/fs/cgroup/pids.max /sys/fs/*/*/pids.max")[1]
        return
    child = room.start("bash", "-c", "for n in {1..1100}; do sleep 60 & done; wait")
    assert "limit of 1,000 processes" in child.finish(60, lambda: child.over_limits(4096))
    assert child.identity.family() == []


def test_a_second_command_leaves_the_files_of_the_first_alone(room):
    # Postgres once read an empty /etc/hosts, while its ready check was being started.
    first = room.run("stat", "--format=%y", "/etc/passwd")
    assert first[0] == 0 and room.run("stat", "--format=%y", "/etc/passwd") == first
