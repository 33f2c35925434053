import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import astuple

import pytest

from forge.authoring.outage import add_scenario
from forge.authoring.starter import init
from forge.errors import BadInput
from forge.faults.injection import Injection, load_use_case
from forge.stack.git import history
from forge.stack.git.repository import Repository
from tests.authoring.team import BROKEN, MENDED, Team
from tests.driver import edit
from tests.made_up import HEX, KEY_LINES, KEYS, PRIVATE_KEY, chars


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
    fault, fixed = astuple(Injection.of(added.scenario).commit(copy))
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
    quick = add(team, team.fix, "quick").scenario.spec.determinism
    assert (quick.confirm_fire_timeout_seconds, quick.max_clear_seconds) == (37, 13)
    edit(team.use_case.folder / "stack.toml", "compress =", "# compress =")
    added = add(team, team.fix)
    limits = added.scenario.spec.determinism
    assert limits.confirm_fire_timeout_seconds > 900 and 300 < limits.max_clear_seconds < 400
    assert 'compress = "auto"' in added.notes[0]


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
        Injection.of(scenario).commit(Repository.create(tmp_path / "copy"))


def revisions(added, folder):
    copy = Repository.create(folder / "copy")
    return copy, *astuple(Injection.of(added.scenario).commit(copy))


def test_a_sha256_repository_gives_the_same_scenario(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    fix = (team := Team(tmp_path / "greeter")).live_through_an_outage()
    use_case = init(tmp_path / "case", team.root, "python server.py").use_case
    copy, *commits = revisions(add_scenario(use_case, "outage", fix, "ErrorRateHigh"), tmp_path)
    assert len(fix) == 64 and copy.git("log", "-1", "--format=%an", commits[0]) == b"Web Team\n"
    assert [copy.read(it, "greeting.py").decode() for it in commits] == [BROKEN, MENDED]


def test_a_clone_with_no_old_files_is_named(team, tmp_path):
    team.git("config", "uploadpack.allowFilter", "true")
    team.git("clone", "-q", "--filter=blob:none", f"file://{team.root}", tmp_path / "thin")
    with pytest.raises(BadInput, match="is a partial clone"):
        add_scenario(
            team.use_case, "a", team.fix, "ErrorRateHigh", tmp_path / "thin/services/greeter"
        )


def test_a_submodule_is_as_it_was_at_the_time(team, tmp_path):
    (shared := Team(team.service / "shared")).commit("Break", {"limit.py": "MOST = 0\n"})
    team.git("-c", "advice.addEmbeddedRepo=false", "add", shared.root)
    team.git("commit", "-qm", "Share the limit")
    shared.commit("Mend", {"limit.py": "MOST = 9\n"})
    team.git("commit", "-qam", "Take the new limit")
    copy, *commits = revisions(add(team, "HEAD"), tmp_path)
    assert [copy.read(it, "shared/limit.py") for it in commits] == [b"MOST = 0\n", b"MOST = 9\n"]


@pytest.mark.parametrize(
    "options",
    [["--no-prefix"], ["--color=always"], ["--no-prefix", "--color=always", "--find-renames"]],
    ids=" ".join,
)
def test_a_patch_is_taken_as_git_was_told_to_write_it(team, tmp_path, options):
    team.git("mv", team.service / "server.py", team.service / "serve.py")
    team.commit("Change", {"greeting.py": BROKEN, "new/file.txt": "new\n", "POSTMORTEM.md": None})
    (patch := tmp_path / "fix.patch").write_text(team.git("diff", *options, "HEAD^", "HEAD"))
    copy = Repository.create(tmp_path / "copy", team.root)
    assert copy.patched("HEAD^", history.read_patch(patch), "It") == copy.tree_of("HEAD")


def everything_in(repository, tip):
    listed = repository.git("rev-list", "--objects", "--no-object-names", tip)
    return repository.git("cat-file", "--batch", stdin=listed).decode(errors="replace")


@pytest.fixture
def careless(tmp_path):
    """A team whose fix sits beside a key that it took out later. Returns it with its secrets."""
    team, signing, password = Team(tmp_path / "shop"), chars(32, HEX), chars(12)
    settings = f'SIGNING_KEY = "{signing}"\nSTRIPE = "{KEYS["stripe"]}"\nRATE = {{}}\n'
    check = (
        "from settings import *\n"
        f'assert bytes.fromhex(SIGNING_KEY) == bytes.fromhex("{signing}")\n'
        'assert STRIPE.startswith("sk_live_")\nprint(1 // RATE)\n'
    )
    with closing(sqlite3.connect(team.root / "old.db")) as database:
        database.executescript(f"create table t (a); insert into t values (' {KEYS['npm']} ')")
    team.git("add", "old.db")
    old = {"deploy key": PRIVATE_KEY, "db.txt": f"postgres://app:{password}@db", "a.p12": "stored"}
    team.commit(f"Start, with {KEYS['github']}", old | {"check.py": check})
    team.commit(f"Forget {password}", dict.fromkeys([*old, "old.db"]))
    team.faulty = team.commit("Charge", {"settings.py": settings.format(0)})
    team.fix = team.commit(f"Mend\n\nTry {KEYS['slack']}", {"settings.py": settings.format(1)})
    team.commit("Tidy", {"settings.py": "RATE = 1\n", "check.py": None})
    team.use_case = init(tmp_path / "case", team.root, "./run").use_case
    return team, [signing, password, "stored", *KEY_LINES, *KEYS.values()]


def works(repository, revision, folder):
    repository.export(revision, folder)
    return subprocess.run([sys.executable, "check.py"], cwd=folder).returncode == 0


def test_no_secret_of_an_old_commit_is_written_and_the_fix_still_mends(careless, tmp_path):
    team, secrets = careless
    added = add(team, team.fix)
    raw, folder = Repository.create(tmp_path / "raw"), added.scenario.folder
    raw.git("fetch", folder / "history.bundle", "HEAD")
    texts = [it.read_text() for it in folder.rglob("*.*") if it.suffix != ".bundle"]
    written = everything_in(raw, "FETCH_HEAD") + "".join(texts)
    assert [it for it in secrets if it in written] == []
    assert "db.txt, deploy key, old.db, settings.py" in added.notes[0]
    copy, fault, fixed = revisions(added, tmp_path)
    assert fault == raw.resolve("FETCH_HEAD")
    assert copy.git("log", "--format=%an %ad", fault).decode().strip() == team.git(
        "log", "--format=%an %ad", team.faulty
    )
    assert not works(copy, fault, tmp_path / "a") and works(copy, fixed, tmp_path / "b")


def test_a_value_that_the_workspace_holds_today_stays_in_its_history(careless, tmp_path):
    team, (signing, *_) = careless
    (team.use_case.source / "settings.py").write_text(f'SIGNING_KEY = "{signing}"\n')
    patch = add(team, team.fix).scenario.reference_fix.read_text()
    assert signing in patch and KEYS["stripe"] not in patch
