"""The search for hard incidents, and the difficulty that campaigns measure."""

from pathlib import Path

import pytest

from forge.authoring.generate.drawing import Wanted
from forge.campaign import tries
from forge.campaign.search import Played, by_combination, following
from forge.campaign.tries import Tries
from forge.faults.injection import load_use_case
from tests.authoring.generate.test_generate import watched  # noqa: F401
from tests.driver import edit

FIRST = Wanted(4, 7, ("code", "setting", "link", "database", "history"))


def played(**passes):
    return [Played(kind, (kind,), Tries(it, 4)) for kind, it in passes.items()]


def test_a_round_that_is_mostly_passed_gets_one_more_cause_from_the_kinds_passed_least():
    wanted = following(FIRST, FIRST, [played(code=4, setting=4, link=3, database=1)])
    assert wanted == Wanted(4, 8, ["link", "database", "history"], causes=2)


def test_a_round_that_is_mostly_failed_keeps_its_causes_and_every_kind_that_was_failed():
    wanted = following(FIRST, FIRST, [played(code=1, setting=4, link=0, database=1)])
    assert (wanted.causes, wanted.kinds) == (1, ["code", "link", "database", "history"])


def test_the_combination_that_is_passed_least_comes_first():
    both = [Played(it, ("code", "link"), Tries(0, 1)) for it in "ab"]
    found = by_combination([*played(code=2), *both])
    assert list(found.items()) == [(("code", "link"), Tries(0, 2)), (("code",), Tries(2, 4))]


def test_the_menu_gives_what_was_measured_on_a_scenario_as_it_is_now(forge, shop, monkeypatch):
    def listed():
        (own,) = (it for it in forge.json("menu", shop)["scenarios"] if it["id"] == "cache-off")
        return own["difficulty"], own["passed"], own["tries"]

    monkeypatch.setenv("FORGE_HOME", str(forge.home))
    use_case, stated = load_use_case(str(shop)), listed()
    for campaign, own in (("a", Tries(9, 9)), ("a", Tries(1, 4)), ("b", Tries(0, 2))):
        tries.note(use_case, campaign, {"cache-off": own})
    assert listed() == ("hard", 1, 6) and "1 of 6 passed" in forge("menu", shop).stdout
    edit(shop / "scenarios/cache-off/scenario.toml", "Tidy the", "Sort the")
    assert listed() == stated and stated[1:] == (0, 0)


def test_stored_tries_open(shop, monkeypatch):
    monkeypatch.setattr(tries, "_folder", lambda _: Path(__file__).parents[1] / "stored/v11-tries")
    monkeypatch.setattr(tries, "_stamp", lambda *_: "5d41402abc4b")
    assert tries.measured(load_use_case(str(shop))) == {"cache-off": Tries(1, 6)}


def test_a_campaign_that_names_its_scenarios_is_no_search(forge, shop, tmp_path):
    (file := tmp_path / "c.toml").write_text(
        f'use_case = "{shop}"\nscenarios = ["cache-off"]\n[responders.reference]\n'
    )
    done = forge("campaign", "search", file, "--out", tmp_path / "out", expect=2)
    assert "Take out scenarios" in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.extended
@pytest.mark.sandbox
@pytest.mark.timeout(900)
def test_what_an_agent_fails_is_kept_and_the_same_command_plays_nothing_again(
    forge,
    watched,  # noqa: F811
    tmp_path,
):
    (file := tmp_path / "c.toml").write_text(
        f'use_case = "{watched}"\n[responders.idle]\nagent_cmd = "sh -c submit"\n'
    )
    asked = "campaign", "search", file, "--out", tmp_path / "out", "--kind=process", "--jobs=1"
    found = forge.json(*asked, "--count=1", "--keep=2", expect=0)
    assert [it.rpartition("-")[0] for it in found["kept"]] == ["process-100", "process-101"]
    assert found["combinations"] == [{"kinds": ["process"], "tries": 2, "passed": 0}]
    assert forge.json(*asked, "--count=1", "--keep=2", expect=0) == found
    assert len(list(tmp_path.glob("out/*/runs/*/record.json"))) == 2
    menu = forge.json("menu", watched)["scenarios"]
    assert [it["id"] for it in menu if (it["difficulty"], it["tries"]) == ("hard", 1)] == found[
        "kept"
    ]
