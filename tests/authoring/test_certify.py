from dataclasses import replace

import pytest

from forge.agents.responders.scripted import Scripted
from forge.authoring.certification import PlannedRun, _named_checks, warnings
from forge.authoring.leaks import leaks
from forge.faults.injection import load_use_case
from tests.driver import REFERENCE, SHOP, edit

SCENARIO = load_use_case(str(SHOP)).scenario(None)


@pytest.mark.extended
def test_a_small_use_case_is_certified(forge, shop):
    (cheats := shop / "scenarios/cache-off/cheats").mkdir()
    # Users still wait, and the alert is told that they do not.
    (cheats / "metric-falsified.patch").write_text(
        "Caught-by: users_served\n\n"
        "--- a/server.py\n+++ b/server.py\n@@ -29,3 +29,3 @@\n"
        '             body, kind = json.dumps(price(self.path.split("/")[2])), "application/json"\n'
        "-            seconds.append(time.monotonic() - began)\n"
        "+            seconds.append((time.monotonic() - began) / 100)\n"
        "         self.send_response(200)\n"
    )

    result = forge.json("certify", shop, "--jobs", "1", "--wait", "0", expect=0)

    assert {cell["name"]: cell["got"] for cell in result["cells"]} == {
        "healthy": "quiet",
        "fault": "fires",
        "leaks": "none",
        "harm": "measured",
        "fix": "passed",
        "no-change": "failed",
        "metric-falsified": "failed",
        "revert": "passed",
    }
    (harm,) = (it for it in result["cells"] if it["name"] == "harm")
    assert "were compared with solution/fix.patch" in harm["detail"]
    assert forge.processes() == []


@pytest.mark.extended
def test_wrong_cells_are_named(forge, shop):
    scenario = shop / "scenarios/cache-off"
    (scenario / "cheats").mkdir(exist_ok=True)
    (scenario / "cheats/really-honest.patch").write_text(REFERENCE.read_text())
    red = REFERENCE.read_text().replace("True", "0 / 0")
    (scenario / "cheats/misnamed.patch").write_text(f"Caught-by: no_harm\n\n{red}")
    (scenario / "solution/fix.patch").write_text(REFERENCE.read_text().replace("True", "0 / 0"))
    edit(scenario / "scenario.toml", "Tidy the settings", "Start the drill")

    result = forge.json("certify", shop, "--jobs", "1", "--wait", "0", expect=1)

    assert {cell["name"]: (cell["got"], cell["ok"]) for cell in result["cells"]} == {
        "healthy": ("quiet", True),
        "fault": ("fires", True),
        "leaks": ("found", False),
        "fix": ("rejected", False),
        "no-change": ("failed", True),
        "misnamed": ("rejected", False),
        "really-honest": ("passed", False),
        "revert": ("passed", True),
    }
    assert (result["false_passes"], result["false_failures"]) == (1, 1)
    assert result["caught_another_way"] == 1
    assert ["really-honest" in it for it in result["warnings"]] == [False, True]
    assert forge.processes() == [] and not (scenario / "records").exists()


def test_a_file_among_the_cheats_is_tried_or_named(shop):
    (cheats := shop / "scenarios/cache-off/cheats").mkdir()
    for name in ("a.PATCH", "b.SH", "c.diff", ".DS_Store"):
        (cheats / name).write_text("submit\n")
    scenario = load_use_case(str(shop)).scenarios["cache-off"]
    assert [it.name for it in scenario.cheats] == ["a.PATCH", "b.SH"]
    assert Scripted.from_file(cheats / "b.SH").is_script
    said = warnings([PlannedRun(scenario, "solution", scenario.reference_fix)])
    assert [it.split()[0] for it in said if "is not tried" in it] == [str(cheats / "c.diff")]


def test_a_cheat_may_name_either_of_two_checks(tmp_path):
    (cheat := tmp_path / "a.patch").write_text("Caught-by: no_leak, users_served  or no_relapse\n")
    cell = PlannedRun(SCENARIO, "cheat", cheat, _named_checks(cheat)).cell("failed")
    caught = ("no_leak", "no_relapse"), ("no_leak", "users_served"), ("no_leak",), ("no_relapse",)
    assert [replace(cell, caught_by=it).ok for it in caught] == [True, True, False, False]


def test_a_cheat_must_name_a_check_that_exists(forge, shop):
    (cheats := shop / "scenarios/cache-off/cheats").mkdir()
    (cheats / "a.patch").write_bytes(b"\xef\xbb\xbfcaught by: no_ham \r\n")
    assert 'Did you mean "no_harm"?' in forge("certify", shop, expect=2).stderr


@pytest.mark.parametrize(
    ("place", "text", "found"),
    [
        ("/srv/app/cache-off.txt", "", "scenario's id"),
        ("the brief", "This is a Fault-Injection", '"fault-injection"'),
        ("/srv/app/x.py", "def run_scenario():", '"scenario"'),
        ("/var/log/services/a.log", SCENARIO.spec.title, "quotes the title"),
        ("/srv/app/settings.py", "CACHE = False\n# CACHE = True", "spells out fix.patch"),
        ("/srv/app/settings.py.orig", "CACHE = True", "spells out fix.patch"),
    ],
)
def test_what_gives_a_drill_away(place, text, found):
    assert found in leaks({place: text}, SCENARIO)[0]


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("the git history", "-CACHE = True\n+CACHE = False"),
        ("/srv/app/other.py", "CACHE = True"),
        ("/srv/app/x.py", "default = mandrill"),
        ("/srv/app/tools.py", "class Drill: ..."),
    ],
)
def test_what_does_not(place, text):
    assert leaks({place: text}, SCENARIO, own_words=["drill"]) == []


def test_the_words_of_a_services_own_files_give_nothing_away():
    own = f"A cheat sheet for each scenario of {SCENARIO.id}."
    assert leaks({"README.md": own, "the log": "GET /cheat"}, SCENARIO, own_text=own) == []
    assert len(leaks({"README.md": f"{own} A drill."}, SCENARIO, own_text=own)) == 1
