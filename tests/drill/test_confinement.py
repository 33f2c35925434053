"""What a responder's code can reach and use up, beyond the walls of its sandbox."""

# lesson: ci-reached-the-stack

import json

import psutil
import pytest

from forge.drill import Stack
from tests.driver import MEND, agent, edit, until

pytestmark = pytest.mark.sandbox
CALLS_THE_STACK = """
import os, socket, unittest, urllib.request

class Reach(unittest.TestCase):
    def test_only_a_copy(self):
        urllib.request.urlopen(os.environ["STOCK_URL"] + "/health")
        for port in {ports}:
            self.assertNotIn(str(port), os.environ["STOCK_URL"] + os.environ["API_URL"])
            self.assertRaises(OSError, socket.create_connection, ("127.0.0.1", port))
"""
DEEP = "import os; os.chdir('/tmp'); [(os.mkdir('d'), os.chdir('d')) for _ in range(1200)]"


@pytest.mark.extended
def test_ci_gets_a_copy_of_what_it_names_and_a_deep_folder_spoils_no_verdict(forge, shop):
    named = 'env = { STOCK_URL = "{url:stock}", API_URL = "{url:shop-api}" }'
    edit(shop / "stack.toml", "[ci]", f"[ci]\n{named}")
    services = forge.json("up", shop, expect=0, FORGE_MODEL_KEY="kept-4-forge")["services"]
    assert not any("FORGE_MODEL_KEY" in it.environ() for it in forge.processes())
    ports = [int(it["url"].rpartition(":")[2]) for it in services.values()]
    deepen = f'python -c "{DEEP}"'
    script = f"""
        {MEND}; {deepen}
        cat >> settings.py <<'END'
import subprocess, sys
subprocess.run([sys.executable, "-c", "{DEEP}"], stderr=subprocess.DEVNULL)
END
        cat > tests/test_reach.py <<'END'{CALLS_THE_STACK.format(ports=ports)}END
        submit
    """
    record = forge.json("incident", shop, *agent(script), expect=0)
    assert "Ran 2 tests" in (forge.run_folder(record) / "logs/ci.log").read_text()
    assert forge.json("down", shop, expect=0)["state"] == "down"
    assert forge.processes() == [] and not list(forge.home.glob(".forge/stacks/*/live"))


@pytest.mark.extended
def test_an_agent_a_test_and_a_fix_are_each_held_to_the_disk_limit(forge, shop):
    edit(shop / "stack.toml", "[workspace]", "[workspace]\ndisk_mb = 100")
    forge("up", shop, expect=0)
    fill = "for n in 1 2 3 4; do head -c 40000000 /dev/zero > /tmp/$n; done; sleep 20"
    in_code = f"import os; {{}} and os.system({fill!r} + ' &' * ('PORT' in os.environ))"
    for when, verdict in (("", "failed"), ("True", "rejected"), ("'PORT' in os.environ", "failed")):
        code = in_code.format(when)
        script = f"{MEND}; cat >> settings.py <<'END'\n{code}\nEND\nsubmit" if when else fill
        record = forge.json("incident", shop, *agent(script), "--soak", 3, expect=1)
        logs = "".join(it.read_text() for it in forge.run_folder(record).glob("logs/*"))
        assert record["verdict"] == verdict and "100 MB of disk" in json.dumps(record) + logs


@pytest.mark.extended
def test_a_programs_shell_runs_nothing_more_once_the_disk_is_used_up(forge, shop, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(forge.home))
    edit(shop / "stack.toml", "[workspace]", "[workspace]\ndisk_mb = 100")
    with Stack(shop) as stack, stack.incident() as incident:
        done = [incident.shell(f"fallocate -l 40M ~/{name}") for name in "abcd"]
    assert [it.exit_code for it in done] == [0, 0, 137, 137] and "not run" in done[3].stopped


def test_a_skill_is_not_run_unconfined_unless_that_is_asked_for(forge, shop, tmp_path):
    (broken := tmp_path / "bin/bwrap").parent.mkdir()
    broken.write_text("#!/bin/sh\necho No permissions to create a new namespace >&2; exit 1\n")
    broken.chmod(0o755)
    path = f"{broken.parent}:{forge.env['PATH']}"
    said = forge("e2e", shop, "--runner", "ladder", PATH=path, expect=2).stderr
    assert "needs the sandbox" in said and "--no-sandbox" in said and forge.runs() == []


@pytest.mark.extended
def test_the_stacks_of_a_killed_certification_stop_and_status_never_hides_them(forge, shop):
    certify = forge.start("certify", shop, "--jobs", 1)
    until(lambda: list(forge.home.glob("runs/certify/*/timeline.jsonl")))
    assert forge.json("status", shop)["further_stacks"] == 1
    assert "A stack is up" in forge("status", shop).stdout
    psutil.Process(certify.pid).kill()
    certify.wait()

    assert forge.json("status", shop)["further_stacks"] == 0 and forge.processes() == []
    records = list(forge.home.glob("runs/certify/*/record.json"))
    assert json.loads(max(records).read_text())["verdict"] == "error"
