"""The two ways to run where only Docker can confine, as on a Mac."""

import os
import pty
import subprocess
import sys

import pytest

from tests.containers.daemon import docker
from tests.driver import MEND, Forge, agent, copy_shop

pytestmark = pytest.mark.containers
FETCH = "import urllib.request as u; print('status', u.urlopen('$PROM_URL/-/ready').status)"
BOOKSHELF = f"""
python -c "{FETCH}"
python -m unittest discover -s tests -t . && git revert --no-edit HEAD
echo "# Not the reference fix, so it is rehearsed." >> bookshelf/cache.py && submit
"""


@pytest.fixture
def forge(tmp_path, docker_daemon, installed):
    before = docker("ps", "--all", "--quiet")
    with Forge(tmp_path / "home") as driver:
        driver.env |= dict.fromkeys(("FORGE_SANDBOX_IMAGE", "PYTHON_IMAGE"), docker_daemon)
        yield driver
    assert docker("ps", "--all", "--quiet") == before


def test_bookshelf_runs_in_containers_with_its_agent_in_another(forge):
    hosting = "--runtime", "compose", "--sandbox", "docker"
    record = forge.json("e2e", "bookshelf", *hosting, *agent(BOOKSHELF))
    assert record["verdict"] == "passed", record["reason"]
    assert (record["runtime"], record["confinement"]) == ("compose", "docker")
    assert "POST /books" in record["coverage"]["routes"]
    assert record["coverage"]["links"] == ["book-metadata"]
    assert "status 200" in (forge.run_folder(record) / "logs/responder.log").read_text()


def test_a_person_mends_a_stack_of_processes_at_a_terminal(forge, tmp_path):
    shop = copy_shop(tmp_path)
    assert forge.json("up", shop, "--sandbox", "docker", expect=0)["confinement"] == "docker"
    assert "without --sandbox bubblewrap" in forge("run", shop, "SANDBOX=bubblewrap").stderr
    forge("arm", shop, expect=0)
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command = ["setsid", "--ctty", sys.executable, "-m", "forge", "agent", shop]
    with subprocess.Popen(command, env=forge.env, **streams) as shell:
        screen = b""
        while b"on-call:/srv/app" not in screen:
            screen += os.read(keyboard, 4096)
        os.write(keyboard, f"test -t 0 && {MEND}; submit\n".encode())
        assert shell.wait(60) == 0
    record = forge.json("run", shop)
    assert (record["verdict"], record["confinement"]) == ("passed", "docker"), record["reason"]
