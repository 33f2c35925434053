import pytest

from forge.authoring.outage import add_scenario
from forge.authoring.starter import init
from forge.errors import BadInput
from forge.stack.git import history
from forge.stack.git.repository import Repository
from forge.usecase.loading import load_use_case
from tests.authoring.team import BROKEN, MENDED, Team
from tests.driver import edit


@pytest.fixture
def team(tmp_path):
    """Its service is one folder of a larger repository."""
    made = Team(tmp_path / "company", "services/greeter")
    made.commit("Start the company", {"../../HANDBOOK.md": "Be kind.\n"})
    made.fix = made.live_through_an_outage()
    made.use_case = init(tmp_path / "case", made.service, "python server.py").use_case
    return made


def add(team, revision, name="outage", alert="ErrorRateHigh"):
    return add_scenario(load_use_case(team.use_case.location), name, revision, alert)


def test_the_parent_is_the_fault_and_the_fix_without_its_tests_the_solution(team, tmp_path):
    added = add(team, team.fix)
    assert (added.parent, added.commits, added.notes) == (team.git("rev-parse", "HEAD~2"), 2, [])
    copy = Repository.create(tmp_path / "copy")
    fault = history.commit_fault(copy, added.scenario)
    fixed = history.commit_past_fix(copy, added.scenario, fault)
    shown = [copy.git("show", f"{it}:greeting.py").decode() for it in (fault, fixed)]
    assert shown == [BROKEN, MENDED]
    names = copy.git("ls-tree", "-r", "--name-only", fixed).decode().split()
    assert names == ["greeting.py", "server.py", "tests/test_named.py"]
    assert "None has no title()." in added.scenario.root_cause.read_text()
    assert team.git("status", "--short") == "?? services/greeter/.env"


def test_a_merged_fix_is_set_against_the_branch_that_it_went_into(team):
    team.git("checkout", "-qb", "hotfix")
    team.commit("First half", {"greeting.py": BROKEN + "# one\n"})
    team.commit("Second half", {"tests/test_named.py": "", "notes.txt": "two\n"})
    team.git("checkout", "-q", "main")
    team.git("merge", "-q", "--no-ff", "-m", 'Merge "hotfix"', "hotfix")
    added = add(team, "main")
    patch = added.scenario.reference_fix.read_text()
    assert "+# one" in patch and "+two" in patch
    assert added.scenario.spec.title == 'Before the fix: Merge "hotfix"'
    assert "also changed tests/test_named.py" in added.notes[0]


def test_the_time_limits_follow_a_slow_alert(team):
    edit(team.use_case.folder / "rules.yml", "[2s]", "[5m]")
    edit(team.use_case.folder / "rules.yml", "for: 1s", "for: 10m")
    added = add(team, team.fix)
    limits = added.scenario.spec.determinism
    assert limits.confirm_fire_timeout_seconds > 900 and 300 < limits.max_clear_seconds < 400
    assert "shorter window" in added.notes[0]


def test_what_cannot_be_replayed_is_refused_and_leaves_nothing(team):
    only_tests = team.commit("More tests", {"tests/test_more.py": ""})
    for arguments, message in (
        (["f00d"], 'has no commit "f00d"'),
        (["--all"], "has no commit"),
        ([team.git("rev-list", "--max-parents=0", "HEAD")], "has no parent"),
        ([f"{team.fix}~3"], "did not exist yet"),
        ([only_tests], "changes nothing"),
        ([team.fix, "../up"], "cannot be a scenario's id"),
        ([team.fix, "outage", "ErrorRate"], 'Did you mean "ErrorRateHigh"'),
    ):
        with pytest.raises(BadInput, match=message):
            add(team, *arguments)
    assert list(team.use_case.folder.glob("scenarios/*")) == []


def test_a_scenario_is_never_written_over(team):
    add(team, team.fix).scenario.root_cause.write_text("Mine.")
    with pytest.raises(BadInput, match="already exists"):
        add(team, team.fix)
    assert (team.use_case.folder / "scenarios/outage/root-cause.md").read_text() == "Mine."


def test_a_damaged_bundle_is_named(team, tmp_path):
    scenario = add(team, team.fix).scenario
    (scenario.folder / "history.bundle").write_text("not a bundle")
    with pytest.raises(BadInput, match="is no git bundle"):
        history.commit_fault(Repository.create(tmp_path / "copy"), scenario)
