"""With --json, every exit prints one document."""

import json
import signal

import pytest

from tests.driver import SHOP, Forge, edit


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["e2e", "nowhere", "--json"], "no use case"),
        (["e2e", "nowhere", "JSON=1"], "no use case"),
        (["e2e", "--json"], "USE_CASE"),
        (["e2e", SHOP, "--json", "--attempts", "many"], "--attempts"),
        (["e2e", SHOP, "--json", "--no-such-flag"], "--no-such-flag"),
        (["no-such-command", "--json"], "no-such-command"),
        (["arm", SHOP, "--json"], "is down"),
        (["review", "show", "nothing", "--json"], "no review entry"),
        (["lessons", "log", "--json"], "--id"),
        (["lessons", "update", "--json", "--no-such-flag"], "--no-such-flag"),
    ],
)
def test_bad_input(tmp_path, words, said):
    done = Forge(tmp_path)(*words, expect=2)
    document = json.loads(done.stdout)
    assert said in document.pop("error") and said in done.stderr
    assert document == {"ok": False, "exit_code": 2}


def test_without_the_flag_nothing_goes_there(tmp_path):
    assert Forge(tmp_path)("e2e", "nowhere", "JSON=0", expect=2).stdout == ""


@pytest.mark.extended
def test_a_service_that_never_gets_ready_while_arming(forge, shop):
    edit(shop / "scenarios/cache-off/fault.patch", "+CACHE = False", "+CACHE = exit(7)")
    forge("up", shop, expect=0)
    for verb in ("arm", "incident"):
        patch = ["--patch", "/dev/null"] * (verb == "incident")
        document = forge.json(verb, shop, *patch, expect=2)
        assert document["verdict"] == "aborted" and "did not start" in document["error"]


@pytest.mark.extended
def test_an_interrupted_run(forge, shop):
    child = forge.start("e2e", shop, "--json")
    forge.await_event("baseline")
    child.send_signal(signal.SIGINT)
    document = json.loads(child.communicate()[0])
    assert (document["exit_code"], document["verdict"]) == (child.returncode, "aborted")
