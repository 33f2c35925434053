"""A patch that is known from the start goes through CI while the stack waits."""

import pytest

from tests.driver import MEND, agent, edit, patch

EARLY = "run before the page"
COUNTED = '"sh", "-c", "echo CI ran; $0 -m unittest discover -s tests", "{python}"'


def ci_of(forge, record):
    """What each attempt's CI said, and how often its command ran on a change."""
    said = [it["detail"] for it in forge.events(record) if it["kind"] == "ci"]
    return said, (forge.run_folder(record) / "logs/ci.log").read_text().count("CI ran")


@pytest.fixture
def counted(shop):
    edit(shop / "stack.toml", '"{python}", "-m", "unittest", "discover", "-s", "tests"', COUNTED)
    return shop


@pytest.mark.sandbox
@pytest.mark.extended
def test_each_change_is_tested_once_and_only_a_patch_early(installed, forge, counted, tmp_path):
    (said,), times = ci_of(forge, forge.json("e2e", counted, expect=0))
    assert EARLY in said and times == 1
    forge("up", counted, expect=0)
    (said,), times = ci_of(forge, forge.json("incident", counted, expect=0))
    assert EARLY in said and times == 1

    broken = patch(tmp_path, "server.py", "import ", "import no_such_module, ")
    record = forge.json("incident", counted, "--patch", broken, "--attempts", 2, expect=1)
    assert record["verdict"] == "rejected" and ci_of(forge, record)[1] == 2
    assert "deploying" not in [it["kind"] for it in forge.events(record)]

    record = forge.json("incident", counted, *agent(f"{MEND}; submit"), expect=0)
    (said,), times = ci_of(forge, record)
    assert EARLY not in said and times == 1


@pytest.mark.sandbox
@pytest.mark.extended
def test_ci_that_names_a_service_has_its_own_and_need_not_wait(installed, forge, counted):
    edit(counted / "stack.toml", "[ci]", '[ci]\nenv = { STOCK_URL = "{url:stock}" }')
    (said,), times = ci_of(forge, forge.json("e2e", counted, expect=0))
    assert EARLY in said and times == 1
