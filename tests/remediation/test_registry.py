import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forge.errors import BadInput
from forge.remediation import Ladder, Proof, Proposal, Rung, Skill, SkillRegistry
from forge.remediation.skill import dump_skill, parse_skill

SAMPLES = Path(__file__).parent / "samples"
STARTER = Skill(id="starter", kind="test", match={"a": "1"}, fix="start")


def test_the_first_format_opens():
    (skill,) = SkillRegistry(SAMPLES).find("incident", {"alertname": "ShopLatencyHigh"})
    assert (skill.confidence, skill.fix.splitlines()[-1]) == (0.75, "+CACHE = True")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text(), st.text())
@example("---\n--- a/x\r\n \n\ttab \n```\n\\ No newline", "a\n---\nb\x85c")
@example("latin-1 \udce9\n", "no")
def test_any_fix_and_any_label_round_trip(fix, text):
    skill = Skill.new("test", text, {"label": text}, fix, {"cause": text})
    assert parse_skill(dump_skill(skill), Path(f"{skill.id}.md")) == skill


def test_skills_are_found_by_what_was_observed_best_first():
    skills = SkillRegistry(starters=[STARTER])
    for fix, match in [("loose", {"a": "1"}), ("exact", {"a": "1", "b": "2"}), ("no", {"a": "2"})]:
        skills.learn(Skill.new("test", fix, match, fix, {}))
    found = skills.find("test", {"a": "1", "b": "2"})
    assert [skill.fix for skill in found] == ["exact", "loose", "start"]
    assert skills.find("other", {"a": "1"}) == []


def test_a_skill_that_keeps_failing_is_no_longer_offered():
    skills = SkillRegistry(starters=[STARTER])
    for _ in range(4):
        assert skills.find("test", {"a": "1"})
        skills.record("starter", held=False)
    assert skills.find("test", {"a": "1"}) == []
    assert skills.find("test", {"a": "1"}, min_confidence=0.1)


def test_forgotten_skills_stay_forgotten():
    skills = SkillRegistry(starters=[STARTER])
    learned = skills.learn(Skill.new("test", "mine", {}, "fix", {}))
    for skill_id in (learned.id, "starter"):
        skills.forget(skill_id)
        skills.record(skill_id, held=True)
    assert skills.all() == []
    with pytest.raises(BadInput, match="no skill"):
        skills.forget("../LESSONS")


def test_writers_in_several_processes_lose_nothing():
    code = (
        "from forge.remediation import *\n"
        "for _ in range(15):\n"
        "    skill = SkillRegistry().learn(Skill.new('test', 'one', {}, 'fix', {}))\n"
        "    SkillRegistry().record(skill.id, held=False)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert [(s.successes, s.failures) for s in SkillRegistry().all()] == [(45, 45)]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("skill_version: 1", "skill_version: 2", "skill_version 2.*Upgrade"),
        ("successes: 2", "successes: many", "successes"),
        ("kind: incident", "kind: a: b", "line 3"),
        ("---\nskill", "skill", "front matter"),
        ("kind: incident", "kind: 2020-13-45", "not valid YAML"),
        ("kind: incident", "kind: incident\n1: 2", "1: Keys should be strings"),
        ("kind: incident", "kind: " + "[" * 2000 + "]" * 2000, "nested more than 100"),
        ("kind: incident", "kind: " + "x" * 300_000, "256 kB"),
        ("+CACHE", "x" * (17 << 20), "16 MB"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_named_once_and_stops_nothing(own_home, caplog, old, new, words):
    skills = SkillRegistry()
    good = skills.learn(Skill.new("test", "good", {}, "fix", {}))
    text = (SAMPLES / "skill-v1.md").read_text().replace(old, new)
    (broken := own_home / "skills/broken.md").write_text(text)
    assert skills.find("test", {}) == [good]
    skills.record("broken", held=True)
    (said,) = caplog.messages
    assert re.search(f"broken.md.*{words}", said) and broken.read_text() == text
    assert skills.forget("broken") == "broken" and not broken.exists()
    assert (skills.forgotten / "broken.md").read_text() == text


def test_a_fix_is_not_learned_over_a_damaged_file():
    skills, skill = SkillRegistry(), Skill.new("test", "good", {}, "fix", {})
    skills.path(skills.learn(skill).id).write_text("<<<<<<< HEAD\n")
    rungs = [Rung(2, lambda _: [Proposal(1)], reasons=True)]
    ladder = Ladder(rungs, lambda *_: Proof(True, None), skills=skills, distil=lambda _: [skill])
    climb = ladder.climb("it")
    assert climb.resolved and climb.learned == ()
    assert skills.path(skill.id).read_text() == "<<<<<<< HEAD\n"


def test_a_file_that_a_person_edited_is_counted_and_never_written():
    skills = SkillRegistry()
    path = skills.path(id := skills.learn(Skill.new("test", "mine", {}, "fix", {})).id)
    path.write_text(text := path.read_text().replace("kind:", "# Ask first.\nkind:"))
    for _ in range(5):
        skills.record(id, held=False)
    assert skills.get(id).failures == 5 and skills.find("test", {}) == []
    assert path.read_text() == text
    path.write_text(f"{text}, mended")
    assert [it.fix for it in skills.find("test", {})] == ["fix, mended"]
