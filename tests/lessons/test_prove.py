import pytest

from forge.lessons import get_lesson, log_incident, update_lesson


@pytest.fixture
def history(git, project):
    """A bug, its fix, and a guard that neither revision has."""
    (project / "answer").write_text("41\n")
    git.commit()
    (project / "answer").write_text("42\n")
    git.commit()
    (project / "guards").mkdir()
    (project / "guards/check.sh").write_text("touch litter; grep 42 answer\n")
    (project / "answer").write_text("uncommitted\n")
    log_incident("a", "A", guard="guards/check.sh:1")


def prove(forge, cmd, *flags, bad="HEAD~1", good="HEAD"):
    return forge("prove", "a", "--bad", bad, "--good", good, "--cmd", cmd, *flags)


def test_todays_guard_is_proved_away_from_the_working_tree(forge, git, project, history):
    before = git("status", "--short"), git("worktree", "list")
    assert prove(forge, "sh guards/check.sh").code == 0
    bad, good = (git("rev-parse", rev)[:12] for rev in ("HEAD~1", "HEAD"))
    assert f"fails on {bad}, passes on {good}" in get_lesson("a").guard_proved
    assert (git("status", "--short"), git("worktree", "list")) == before
    assert (project / "answer").read_text() == "uncommitted\n"
    assert update_lesson("a", guard="another.sh").guard_proved is None


@pytest.mark.parametrize(
    ("cmd", "code", "said"),
    [
        ("true", 1, "passes on the bad case"),
        ("false", 1, "fails on the good case"),
        ("grep 41 answer", 1, "fails on the good case"),
        ("grep 42 answer || no-such-program", 3, "could not start"),
        ("grep 42 answer || sleep 60", 3, "ran out of time"),
    ],
)
def test_anything_else_is_no_proof(forge, ledger, history, cmd, code, said):
    before = ledger.read_bytes()
    result = prove(forge, cmd, "--timeout", "0.2" if "sleep" in cmd else "60")
    assert (result.code, said in result.out, ledger.read_bytes()) == (code, True, before)


def test_the_guard_can_bring_more_of_todays_files(forge, project, history):
    (project / "expected").write_text("42\n")
    assert prove(forge, "cmp answer expected").code == 1
    assert prove(forge, "cmp answer expected", "--with", "expected").code == 1
    (project / "guards/check.sh").write_text("cmp answer expected")
    assert prove(forge, "sh guards/check.sh", "--with", "expected", "--json").json["proved"]


def test_an_old_symlink_does_not_lead_the_copy_outside(forge, git, project, tmp_path):
    (tmp_path / "outside").write_text("untouched")
    (project / "check.sh").symlink_to(tmp_path / "outside")
    git.commit()
    (project / "check.sh").unlink()
    (project / "check.sh").write_text("true")
    log_incident("a", "A", guard="check.sh")
    assert prove(forge, "sh check.sh", bad="HEAD").code == 1
    assert (tmp_path / "outside").read_text() == "untouched"


@pytest.mark.parametrize("cmd", ["sh hook.sh", "sh hook.sh < {input}"])
def test_a_hook_is_proved_on_inputs_without_git(forge, project, cmd):
    (project / "hook.sh").write_text("touch litter; ! grep -q force\n")
    (project / "it's bad").write_text("git push --force")
    (project / "good").write_text("git push")
    log_incident("a", "A")
    flags = ["prove", "a", "--bad-input", "it's bad", "--good-input", "good", "--cmd", cmd]
    assert "--guard" in forge(*flags).err
    assert forge(*flags, "--guard", "hook.sh").code == 0
    assert "fails on input it's bad" in get_lesson("a").guard_proved
    assert not (project / "litter").exists()


def test_bad_usage_is_refused(forge, history):
    assert "'nope' is not a commit" in prove(forge, "true", bad="nope").err
    assert forge("prove", "a", "--bad", "HEAD", "--good-input", "answer", "--cmd", "true").code == 2
