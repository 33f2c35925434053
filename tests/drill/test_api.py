"""The Python API, on real servers."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from forge.drill import Stack, run_drill, verify_run
from forge.errors import BadInput, CannotJudge
from tests.driver import MEND, REFERENCE, SHOP, Forge, copy_shop, edit, until

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def home(tmp_path_factory, installed):
    with (
        Forge(tmp_path_factory.mktemp("api") / "home") as forge,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in os.environ.keys() - forge.env.keys():
            patch.delenv(name)
        patch.setenv("FORGE_HOME", str(forge.home))
        yield forge


@pytest.fixture(scope="module")
def stack(home):
    with Stack(copy_shop(home.home.parent)) as opened:
        yield opened


@pytest.mark.sandbox
def test_an_incident_from_the_page_to_the_verdict(stack, capfd, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: pytest.fail("a handler was installed"))
    assert stack.scenarios == ["cache-off"]
    with stack.incident("cache-off", agent="mine", env={"WORD": "hello"}) as incident:
        assert "ShopLatencyHigh" in incident.brief and "cache-off" not in incident.brief
        done = incident.shell("echo $WORD > /tmp/kept; git log --oneline; exit 3")
        assert done.exit_code == 3 and "Tidy the settings" in done.output
        slow = incident.shell("cat /tmp/kept; sleep 60", timeout=2)
        assert slow.exit_code == 124 and slow.stopped
        assert slow.output.startswith("hello") and "limit of 2 s" in slow.output
        assert incident.shell(f"test -e {SHOP}").exit_code == 1
        with pytest.raises(BadInput, match="already has an incident"), stack.incident():
            pass
        incident.shell(f"{MEND}; head -c 25M /dev/zero > stray")
        with pytest.raises(BadInput, match="20 MB"):
            incident.submit()
        incident.shell("rm stray")
        record = incident.submit("Turn the cache on", rca="It was off.")
        with pytest.raises(BadInput, match="has ended"):
            incident.shell("true")

    assert record.verdict == "passed" and record.score > 0.9
    assert all(check.ok for check in record.checks)
    assert record == incident.record == verify_run(record.folder) == verify_run(record.run_id)
    assert record.responder == {"runner": "python", "agent": "mine"}
    assert (record.folder / "rca.md").read_text() == "It was off."
    assert "git log --oneline" in (record.folder / "transcript.json").read_text()
    assert capfd.readouterr() == ("", "")
    edit(record.folder / "record.json", '"verdict": "passed"', '"verdict": "failed"')
    with pytest.raises(CannotJudge, match="does not match"):
        verify_run(record.folder)


@pytest.mark.sandbox
def test_leaving_without_a_submission_fails_and_by_an_exception_errs(stack):
    with stack.incident() as left:
        left.shell(MEND)
    with pytest.raises(OSError, match="my own"), stack.incident() as crashed:
        assert "False" in crashed.shell("cat settings.py").output
        raise OSError("my own bug")
    assert (left.record.verdict, crashed.record.verdict) == ("failed", "error")
    assert crashed.record.reason == "my own bug"


@pytest.mark.extended
def test_the_submit_command_that_the_brief_names_counts(stack):
    with stack.incident() as incident:
        assert incident.shell(f"{MEND}; submit From the shell").submitted
        assert "has been submitted" in incident.shell("git checkout .").output
    assert (incident.record.verdict, incident.record.attempts[0].note) == (
        "passed",
        "From the shell",
    )


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda stack: stack.run("cache-of"), "cache-off"),
        (lambda stack: stack.run(patch="nowhere.patch"), "nowhere.patch"),
        (lambda stack: stack.run(agent_command="true"), "agent_cmd"),
        (lambda stack: stack.incident(mount=SHOP / "missing").__enter__(), "no such file"),
        (lambda stack: Stack(SHOP).run(), "not up"),
        (lambda stack: run_drill("bookshlef"), "bookshelf"),
        (lambda stack: verify_run("nowhere"), "no run"),
    ],
)
@pytest.mark.sandbox
def test_a_mistake_is_named(stack, call, said):
    with pytest.raises(BadInput, match=said):
        call(stack)


@pytest.mark.extended
@pytest.mark.alone
def test_four_stacks_in_four_threads_leave_nothing_running(home, tmp_path):
    shop, before = copy_shop(tmp_path), set(psutil.Process().children())
    # Four cold starts at once are slow on two cores, and this is no test of speed.
    edit(
        shop / "scenarios/cache-off/scenario.toml", "max_clear_seconds = 4", "max_clear_seconds = 6"
    )

    def by_hand(command):
        with Stack(shop) as stack, stack.incident() as incident:
            incident.shell(command)
            return incident.submit()

    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(by_hand, it) for it in (MEND, "echo ] > server.py")]
        runs += [
            pool.submit(run_drill, shop, patch=REFERENCE),
            pool.submit(run_drill, shop, agent_cmd="true"),
        ]
    assert [it.result().verdict for it in runs] == ["passed", "rejected", "passed", "failed"]
    until(lambda: set(psutil.Process().children()) <= before, 10)


@pytest.mark.extended
def test_a_stack_does_not_outlive_a_program_that_is_killed(forge, shop):
    script = (
        "import sys; from forge.drill import Stack\n"
        "with Stack(sys.argv[1]) as stack, stack.incident() as it: it.shell('sleep 765')"
    )
    program = subprocess.Popen([sys.executable, "-c", script, shop], env=forge.env)

    def sleeping():
        found = psutil.process_iter(["cmdline"])
        return [it for it in found if it.info["cmdline"] == ["sleep", "765"]]

    try:
        until(sleeping)
    finally:
        program.kill()
        program.wait()
    until(lambda: not forge.processes() and not sleeping(), 20)
    forge("down", shop, expect=0)
    assert json.loads((forge.runs()[0] / "record.json").read_text())["verdict"] == "error"


@pytest.mark.extended
def test_the_example_runs(forge):
    example = ROOT / "examples/on_call.py"
    assert len(example.read_text().splitlines()) <= 20
    done = subprocess.run([sys.executable, example], env=forge.env, capture_output=True, text=True)
    assert "passed" in done.stdout and not done.stderr, done
    assert forge.processes() == []
