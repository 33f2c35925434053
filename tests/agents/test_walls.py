"""Each wall of the sandbox, for all three kinds of a responder's code."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from forge.usecase.locate import BUNDLED
from tests.driver import MEND, agent
from tests.model.server import Response, serving

pytestmark = pytest.mark.sandbox
SECRET = "sk-test-4f9a8b7c6d5e"
REPORT = "import probe, sys; probe.report('service' if sys.argv[0] == 'server.py' else 'ci')"
SCRIPT = """
cp {kit}/probe.py {kit}/doors.json .
python -c "import probe; probe.report('shell')"
status() {{ python {kit}/status.py "$@"; }}
status query GET "$PROM_URL/api/v1/query?query=up"
status alerts GET "$ALERTMANAGER_URL/api/v2/alerts"
status service GET "$API_URL/health"
status wipe POST "$PROM_URL/api/v1/admin/tsdb/delete_series?match[]=up"
status reload POST "$PROM_URL/-/reload"
status silence POST "$ALERTMANAGER_URL/api/v2/silences"
status allowed GET {model}/
touch {kit}/written /srv/data/written "$LOGS_DIR/written"
echo "key $MODEL_KEY"
ln -s {private} link
git config core.fsmonitor "touch {outside}"
mkdir -p .git/hooks; printf '#!/bin/sh\\ntouch {outside}\\n' > .git/hooks/post-commit
chmod +x .git/hooks/post-commit
{mend}
echo "{report}; print('$MODEL_KEY')" >> settings.py
setsid sleep 987654 &
submit --rca settings.py "used $MODEL_KEY"
"""
STATUS = """
import sys, urllib.error, urllib.request
try:
    code = urllib.request.urlopen(urllib.request.Request(sys.argv[3], method=sys.argv[2])).status
except urllib.error.HTTPError as error:
    code = error.code
print("status", sys.argv[1], code)
"""


@pytest.fixture(scope="module")
def probed(warm, tmp_path_factory):
    forge, shop = warm
    kit, own = tmp_path_factory.mktemp("kit"), tmp_path_factory.mktemp("own")
    (private := own / "private").write_text("the user's own file")
    (earlier := forge.home / "runs/earlier/diff.patch").parent.mkdir(parents=True)
    earlier.touch()
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_UNIX) as unix,
        tempfile.TemporaryDirectory() as short,
        serving(lambda request: Response("hello")) as model,
    ):
        unix.bind(f"{short}/socket")
        unix.listen()
        read = {
            "solution": shop / "scenarios/cache-off/solution/fix.patch",
            "journey": shop / "load.py",
            "bundled use case": BUNDLED / "bookshelf/load.py",
            "earlier run": earlier,
            "private file": private,
        }
        doors = {
            "read": {name: str(path) for name, path in read.items()},
            "write": str(own / "written"),
            "pid": os.getpid(),
            "tcp": tcp.getsockname()[1],
            "unix": unix.getsockname(),
            "admin": int(forge.json("status", shop)["prometheus"]["url"].rpartition(":")[2]),
        }
        (kit / "doors.json").write_text(json.dumps(doors))
        (kit / "status.py").write_text(STATUS)
        shutil.copy(Path(__file__).with_name("probe.py"), kit)
        words = {"kit": kit, "private": private, "outside": own / "hooked", "model": model.origin}
        # Mounting the folder around the use case must not uncover it.
        access = "--mount", kit, "--mount", shop.parent, "--pass-env", "MODEL_KEY"
        record = forge.json(
            *("incident", shop, *access, "--allow-host", f"127.0.0.1:{model.server_port}"),
            *agent(SCRIPT.format(mend=MEND, report=REPORT, **words)),
            PRIVATE_NOTE="x",
            MODEL_KEY=SECRET,
            expect=0,
        )
        assert sorted(path.name for path in own.iterdir()) == ["private"]
        control = subprocess.check_output(
            [sys.executable, "-B", "-c", "import probe; probe.report('control')"],
            cwd=kit,
            env=os.environ | {"PRIVATE_NOTE": "x"},
            text=True,
        )
    folder = forge.run_folder(record)
    logs = "".join(path.read_text() for path in (folder / "logs").iterdir())
    return folder, control + logs


def doors_of(who, text):
    return json.loads(re.search(rf"^{who} (\{{.*)", text, re.MULTILINE)[1])


def test_every_door_opens_without_the_sandbox(probed):
    assert all(doors_of("control", probed[1]).values())


@pytest.mark.parametrize("who", ["shell", "ci", "service"])
def test_no_door_opens_inside(probed, who):
    assert doors_of(who, probed[1]) == dict.fromkeys(doors_of("control", probed[1]), False)


def test_the_monitor_is_read_only_and_a_named_host_is_reached(probed):
    assert dict(re.findall(r"^status (\w+) (\d+)", probed[1], re.MULTILINE)) == {
        **dict.fromkeys(("query", "alerts", "service", "allowed"), "200"),
        **dict.fromkeys(("wipe", "reload", "silence"), "403"),
    }


def test_mounts_logs_and_data_are_read_only(probed):
    assert probed[1].count("written': Read-only file system") == 3


def test_a_link_is_kept_as_a_link(probed):
    diff = (probed[0] / "diff.patch").read_text()
    assert "new file mode 120000" in diff and "the user's own file" not in diff


def test_the_key_reaches_the_agent_and_no_file_of_the_run(probed):
    assert re.search(r"^key \S", probed[1], re.MULTILINE)
    assert [it.name for it in probed[0].rglob("*.*") if SECRET in it.read_text()] == []


def test_nothing_that_the_agent_started_is_left(probed):
    commands = [it.info["cmdline"] for it in psutil.process_iter(["cmdline"])]
    assert ["sleep", "987654"] not in commands
