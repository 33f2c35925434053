"""A bundle that was made by hand, or by a release that left its secrets in."""

# lesson: secret-in-old-commits

from dataclasses import astuple

from forge.authoring.outage import add_scenario
from forge.authoring.starter import init
from forge.faults.injection import Injection
from forge.stack.git import history
from forge.stack.git.repository import Repository
from tests.authoring.team import Team
from tests.made_up import KEYS


def test_its_secrets_reach_no_responder_and_its_patches_still_apply(tmp_path):
    team, settings = Team(tmp_path / "shop"), f'KEY = "{KEYS["stripe"]}"\nRATE = {{}}\n'
    team.commit(f"Start with {KEYS['slack']}", {"old.txt": KEYS["github"]})
    faulty = team.commit("Charge", {"old.txt": None, "settings.py": settings.format(0)})
    fix = team.commit("Mend", {"settings.py": settings.format(1)})
    use_case = init(tmp_path / "case", team.root, "./run").use_case
    scenario = add_scenario(use_case, "outage", fix, "ErrorRateHigh").scenario
    scenario.reference_fix.write_text(team.git("diff", faulty, fix))
    team.git("checkout", "-q", faulty)
    team.git("bundle", "create", "-q", scenario.folder / "history.bundle", "HEAD")

    history.build_origin(use_case, tmp_path / "origin")
    repository = Repository.create(tmp_path / "drill", tmp_path / "origin")
    _, fixed = astuple(Injection.of(scenario).commit(repository))
    assert repository.read(fixed, "settings.py") == (use_case.source / "settings.py").read_bytes()
    repository.check_out(tmp_path / "given")
    given = Repository(tmp_path / "given/.git").git("cat-file", "--batch-all-objects", "--batch")
    assert b"Start with" in given and b"RATE = 0" in given
    assert [it for it in KEYS.values() if it.encode() in given] == []
