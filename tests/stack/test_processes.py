import json
import os
import subprocess

import psutil

from forge.stack.processes import Child, Launch, stop_all
from tests.driver import until


def test_stopping_takes_a_descendant_that_left_its_session(tmp_path):
    script = "setsid sh -c 'echo $$ > pid; exec sleep 60' & exit"
    Child(tmp_path / "registry", Launch(["sh", "-c", script], os.environ, tmp_path)).popen.wait()
    until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
    daemon = psutil.Process(int((tmp_path / "pid").read_text()))
    stop_all(tmp_path / "registry")
    assert not daemon.is_running() or daemon.status() == psutil.STATUS_ZOMBIE


def test_a_reused_pid_is_left_alone(tmp_path):
    with subprocess.Popen(["sleep", "60"]) as stranger:
        stale = {"pid": stranger.pid, "started": 1.0, "tag": "f" * 32}
        (tmp_path / "entry.json").write_text(json.dumps(stale))
        stop_all(tmp_path)
        assert stranger.poll() is None
        stranger.kill()
