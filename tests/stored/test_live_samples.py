"""One live fix with no probe, as stored before the ending `unverified` existed, and since."""

import shutil
from pathlib import Path

import pytest

from forge.drill.api import verify_run
from forge.incident.ladder.rungs import was_checked
from forge.remediation import SkillRegistry
from forge.watch.intake.store import Store


@pytest.mark.parametrize(
    ("sample", "verdict", "state"),
    [("earlier", "passed", "mended"), ("unverified", "unverified", "unverified")],
)
def test_it_is_graded_as_it_was_and_its_skill_is_unchecked(tmp_path, sample, verdict, state):
    shutil.copytree(Path(__file__).parent / "v5-live" / sample, tmp_path, dirs_exist_ok=True)
    (run,) = map(verify_run, tmp_path.glob("runs/*"))
    (incident,) = Store(tmp_path / "incidents.sqlite").listed()
    assert (run.verdict, incident.state, incident.run_id) == (verdict, state, run.run_id)
    (skill,) = SkillRegistry(tmp_path / "skills").all()
    assert run.learned == [skill.id] and not was_checked(skill)
