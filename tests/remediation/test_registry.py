import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forge.errors import BadInput
from forge.remediation import Skill, SkillRegistry
from forge.remediation.skill import dump_skill, load_skill

SAMPLES = Path(__file__).parent / "samples"
STARTER = Skill(id="starter", kind="test", match={"a": "1"}, fix="start")


def test_the_first_format_opens():
    (skill,) = SkillRegistry(SAMPLES).find("incident", {"alertname": "ShopLatencyHigh"})
    assert (skill.confidence, skill.fix.splitlines()[-1]) == (0.75, "+CACHE = True")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text(), st.text())
@example("---\n--- a/x\r\n \n\ttab \n```\n\\ No newline", "a\n---\nb\x85c")
@example("latin-1 \udce9\n", "no")
def test_any_fix_and_any_label_round_trip(tmp_path_factory, fix, text):
    skill = Skill.new("test", text, {"label": text}, fix, {"cause": text})
    path = tmp_path_factory.getbasetemp() / f"{skill.id}.md"
    path.write_bytes(dump_skill(skill))
    assert load_skill(path) == skill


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
    ],
)
def test_a_broken_file_is_named_and_can_be_forgotten(own_home, old, new, words):
    (own_home / "skills").mkdir()
    text = (SAMPLES / "skill-v1.md").read_text().replace(old, new)
    (own_home / "skills" / "broken.md").write_text(text)
    with pytest.raises(BadInput, match=f"broken.md.*{words}"):
        SkillRegistry().all()
    assert SkillRegistry().forget("broken") == "broken"
