"""A stack that is up while Forge is upgraded, or while its home is moved."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.driver import Forge, copy_shop, edit, until

RELEASE = "d3f41a4"


def test_a_stack_of_another_version_is_named_and_can_be_stopped(forge, shop):
    forge("up", shop, expect=0)
    (file,) = forge.home.glob(".forge/stacks/*/live/supervisor.json")
    edit(file, '"build"', '"other"')
    assert "Another version" in forge("status", shop, expect=2).stderr
    forge("down", shop, expect=0)
    assert forge.processes() == []


@pytest.mark.extended
@pytest.mark.parametrize("verb", ["down", "up"])
def test_an_incident_that_the_release_armed(forge, shop, tmp_path, verb):
    root = Path(__file__).parents[2]
    archive = subprocess.check_output(["git", "-C", root, "archive", RELEASE, "src"])
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive, check=True)
    for step in ("up", "arm"):
        forge(step, shop, expect=0, PYTHONPATH=str(tmp_path / "src"))
    old = forge.processes()
    assert forge.matching("forge.stack.daemon")
    forge(verb, shop, expect=0)
    assert not set(old) & set(forge.processes())
    assert forge.json("verify", shop, expect=3)["verdict"] == "aborted"


@pytest.mark.extended
def test_a_run_that_was_open_when_its_home_moved_gets_its_record(tmp_path, installed):
    with Forge(tmp_path / "a/home") as forge:
        shop = copy_shop(tmp_path / "a")
        forge("up", shop, expect=0)
        forge("arm", shop, expect=0)
        shutil.move(tmp_path / "a", tmp_path / "b")
    with Forge(tmp_path / "b/home") as moved:
        moved("down", tmp_path / "b/shop", expect=0)
        until(lambda: not moved.processes())
        (run,) = moved.runs()
        assert json.loads((run / "record.json").read_text())["verdict"] in ("aborted", "error")
