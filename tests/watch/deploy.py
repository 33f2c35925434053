"""The till team's deploy script. The files hold-VERB and fail-VERB make it wait, or fail."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

folder, port, verb, checkout, commit = Path(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]


def listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


with (folder / "deploys").open("a") as deploys:
    deploys.write(f"{verb}\n")
until(lambda: not (folder / f"hold-{verb}").exists())
if (folder / f"fail-{verb}").exists():
    sys.exit("the cluster said no")
(release := folder / "release").mkdir(exist_ok=True)
for name in ("server.py", "settings.py"):
    (release / name).write_bytes(
        subprocess.check_output(["git", "-C", checkout, "show", f"{commit}:{name}"])
    )
with suppress(OSError):
    os.kill(int((folder / "pid").read_text()), signal.SIGKILL)
until(lambda: not listening())
with (folder / "service.log").open("a") as log:
    command = [sys.executable, "-S", "-B", "-u", "server.py", str(port)]
    server = subprocess.Popen(command, cwd=release, stdout=log, stderr=log, start_new_session=True)
(folder / "pid").write_text(str(server.pid))
until(listening)
(folder / "revision").write_text(commit)
