import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from forge import home
from tests.driver import MEND, REFERENCE, copy_shop, until

pytestmark = [pytest.mark.extended, pytest.mark.timeout(900)]
FILE = """\
use_case = "shop"
repeats = 3
retries = 5
[responders.mine]
runner = "ladder"
memory = true
agent_cmd = "./agent/main.sh"
mount = "agent"
pass_env = "MY_TOKEN"
[responders.red]
patch = "red.patch"
"""


def running_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if f"{folder}/forge-worker-" in " ".join([*process.cmdline(), process.cwd()]):
                found.append(process)
    return found


def test_a_campaign_outlives_a_node_and_needs_no_shared_disk(forge, tmp_path):
    own, private = tmp_path / "own", tmp_path / "private"
    for folder in (own / "agent", tmp_path / "seen", private):
        folder.mkdir(parents=True)
    copy_shop(own)
    (own / "campaign.toml").write_text(FILE)
    (own / "red.patch").write_text(REFERENCE.read_text().replace("True", "0 / 0"))
    (own / "agent/main.sh").write_text(f'#!/bin/sh\ntest "$MY_TOKEN" && {MEND} && submit\n')
    (own / "agent/main.sh").chmod(0o755)
    (private / "ray_bootstrap_config.yaml").write_text("{}")
    alone = ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]
    argv = [*alone, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable]
    # Short, since the paths of Ray's sockets start with it.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        env = forge.env | {
            "HOME": str(private),
            "XDG_CACHE_HOME": str(home.cache().parent),
            "TMPDIR": scratch,
            "PATH": f"{forge.env['PATH']}:/usr/sbin:/sbin",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_worker_niceness": "0",
        }
        done = subprocess.run(
            [*argv, "-m", "tests.campaign.two_nodes", tmp_path],
            env=env,
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0 and done.stdout.startswith("{"), done.stdout + done.stderr
        until(lambda: not running_in(scratch) and not list(Path(scratch).glob("forge-worker-*")))

    report = json.loads(done.stdout)
    mine, red = report["responders"].values()
    assert (mine["runs"], mine["passed"], red["runs"], red["verdicts"]["rejected"]) == (3, 3, 3, 3)
    assert sum("worker was lost" in run["reason"] for run in report["runs"]) == 1
    passed = [own / "out/runs" / it["run_id"] for it in report["runs"] if it["verdict"] == "passed"]
    assert all((run / "diff.patch").exists() and (run / "logs/ci.log").exists() for run in passed)
    records = [json.loads((run / "record.json").read_text()) for run in passed]
    assert [record["attempts"][-1]["tier"] for record in records] == [2, 1, 1]
    assert forge.json("campaign", "verify", own / "out", expect=0)["unjudged"] == 0
