"""Facts that change with the story."""

import json

import pytest

from forge.assets import ContinuityAuditor, Shot
from tests.assets.studio import looking, saved

TIMELINE = "## Timeline\n1. The wedding\n2. The fire: the mill burns\n3. The funeral\n"


@pytest.fixture
def auditor(tmp_path):
    def auditor(lines):
        (tmp_path / "lore.md").write_text(f"## Character: Ilsa\n{lines}\n\n{TIMELINE}")
        return ContinuityAuditor(tmp_path / "lore.md")

    return auditor


def settled(auditor, prompt="Ilsa", **columns):
    return [it.wording for it in auditor.canon(prompt, columns=columns).settled]


@pytest.mark.parametrize(
    "lines",
    [
        "- Hair: short, black (long in flashbacks)",
        "- **Hair:** short, black; long during the flashbacks",
        "- Hair: short, black\n- **Hair (flashback):** long",
        "| Trait | Value |\n|-|-|\n| Hair | short, black |\n| Hair (in flashbacks) | long |",
    ],
)
def test_a_flashback_keeps_its_long_hair(auditor, new_loop, lines):
    loop, prompt = new_loop(lore=auditor(lines).lore), "Ilsa with long black hair"
    then = loop.remediate(Shot("then", prompt, columns={"when": "flashback"}))
    assert (then.status, loop.renderer.prompts) == ("passed", [prompt])
    now = loop.remediate(Shot("now", prompt))
    assert (now.status, loop.renderer.prompts) == ("needs_human_review", [prompt])
    assert "flashback" in now.attempts[0].audit.mismatch_report
    assert settled(loop.auditor, when="flashback") == ["long black hair"]


@pytest.mark.parametrize(
    ("condition", "columns", "holds"),
    [
        ("from episode 4", {"episode": "3"}, False),
        ("from episode 4", {"episode": 4.0}, True),
        ("from episode 4", {"ep": "S01E10"}, True),
        ("from episode 4", {"when": "\uff45pisode 5"}, True),
        ("from episode 4", {"episode": "5.0"}, True),
        ("from episode 4", {"episode": "n/a"}, None),
        ("from episode 4", {"episode": 5, "when": "flashback"}, None),
        ("from episode 4", {"episode": 3, "when": "flashback"}, False),
        ("from episode 4", {"scene": "9"}, None),
        ("from episode 4", {}, None),
        ("episode 4 onwards", {"episode": "7"}, True),
        ("from Act Two", {"act": "1"}, False),
        ("after scene 12", {"scene": "12"}, False),
        ("after scene 12", {"scene": "13A"}, True),
        ("until chapter 3", {"chapter": "3"}, True),
        ("before chapter 3", {"chapter": "3"}, False),
        ("episodes 4-6", {"episode": "5"}, True),
        ("from episode 4 to 6", {"episode": "7"}, False),
        ("episodes 2 and 5", {"episode": "5"}, True),
        ("from episode 4 until episode 6", {"episode": "7"}, False),
        ("from season 2 episode 4", {"season": "3", "episode": "1"}, True),
        ("from season 2 episode 4", {"season": "1", "episode": "9"}, False),
        ("after the fire", {"scene": "the funeral"}, True),
        ("after the fire", {"scene": "Fire"}, False),
        ("from the fire", {"when": "the fire"}, True),
        ("after the fire", {"when": "after the fire"}, True),
        ("after the fire", {"when": "before the fire"}, False),
        ("after the fire", {"scene": "a picnic"}, None),
        ("at the funeral", {"when": "a year after the funeral"}, False),
        ("at the funeral", {"scene": "funeral"}, True),
        ("at the funeral", {}, False),
    ],
)
def test_a_condition_holds_by_the_shots_columns(auditor, condition, columns, holds):
    found = settled(auditor(f"- Hair: black\n- Hair ({condition}): white"), **columns)
    assert found == {True: ["white hair"], False: ["black hair"], None: []}[holds]


@pytest.mark.parametrize(
    "line",
    ["Hair (default): black", "Hair: black (in ringlets)", "Hair: black (from her mother)"],
)
def test_not_every_bracket_is_a_condition(auditor, line):
    assert settled(auditor(f"- {line}")) == ["black hair"]


def test_the_latest_change_wins_in_whatever_order_they_are_written(auditor):
    ilsa = auditor("- Hair (from episode 10): bald\n- Hair: black, grey from episode 4")
    found = [settled(ilsa, episode=number) for number in (1, 4, 10)]
    assert found == [["black hair"], ["grey hair"], ["bald hair"]]
    verdict = ilsa.inspect(
        None, wrong := "Ilsa with red hair", ilsa.canon(wrong, columns={"ep": 5})
    )
    assert verdict.audit.remediation_prompt == "Ilsa with grey hair"


def test_a_flashback_in_a_late_episode_may_have_the_early_colour(auditor):
    ilsa = auditor("- Hair: short, black (long in flashbacks)\n- Hair (from episode 4): white")
    assert settled(ilsa, episode=5, when="flashback") == ["long hair"]
    assert settled(ilsa, episode=5) == ["short white hair"]


def test_a_scar_is_a_fault_before_she_gets_it(auditor):
    ilsa, prompt = auditor("- Scar: left cheek (after the fire)"), "Ilsa with a scar"
    for scene, right in (("wedding", False), ("funeral", True)):
        canon = ilsa.canon(prompt, columns={"scene": scene})
        assert ilsa.inspect(None, prompt, canon).audit.is_consistent is right


def test_json_has_conditions_and_a_timeline_too(tmp_path):
    ilsa = {"name": "Ilsa", "hair": "black", "hair (after the fire)": "white"}
    lore = {"characters": [ilsa], "timeline": ["the fire", "the funeral"]}
    (tmp_path / "lore.json").write_text(json.dumps(lore))
    assert settled(ContinuityAuditor(tmp_path / "lore.json"), scene="funeral") == ["white hair"]


def test_words_in_a_prompt_settle_no_condition_without_a_model(auditor, configure, tmp_path):
    facts = [
        {"thing": "sweater", "colour": "yellow", "outfit": True},
        {"thing": "dress", "colour": "black", "outfit": True, "when": "at the funeral"},
    ]
    file = {"facts_version": 1, "entities": [{"name": "Ilsa", "facts": facts}]}
    (tmp_path / "lore.facts.yaml").write_text(json.dumps(file))
    configure(vision=looking)
    ilsa, later = auditor("- Eyes: green"), "Ilsa in a yellow sweater, a year after the funeral"
    for prompt in (later, "Ilsa in a black dress at the funeral"):
        seen = ilsa.inspect(saved(tmp_path / "a.png"), prompt, ilsa.canon(prompt))
        assert seen.audit.is_consistent and 'if it is "at the funeral"' in seen.notes[-1]
        assert seen.unchecked_facts == ("Ilsa: yellow sweater", "Ilsa: black dress")
    wrong = ilsa.audit_asset(None, "Ilsa in a red dress at the funeral")
    assert (wrong.is_consistent, wrong.remediation_prompt) == (False, None)
