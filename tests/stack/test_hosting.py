"""Asking for what a use case or a machine does not have. No Docker is needed."""

import pytest

from tests.driver import Forge


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--runtime", "compos"], 'Did you mean "compose"?'),
        (["RUNTIME=compose"], "stack.toml has no [compose]"),
        (["--sandbox", "docker", "--no-sandbox"], "not both"),
    ],
)
def test_it_is_refused_before_anything_starts(tmp_path, shop, flags, message):
    with Forge(tmp_path / "home") as forge:
        assert message in forge("up", shop, *flags, expect=2).stderr
        assert forge.processes() == []


def test_doctor_says_that_docker_is_missing(tmp_path):
    with Forge(tmp_path / "home") as forge:
        nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/s"}
        found = forge.json("doctor", "bookshelf", "--runtime", "compose", expect=1, **nowhere)
    (check,) = (it for it in found["checks"] if it["name"] == "docker")
    assert not check["ok"] and "Docker" in check["detail"]
