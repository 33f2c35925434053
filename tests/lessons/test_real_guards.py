"""A guard counts once it exists, and is proved by a test that ran and failed."""

import shlex
import shutil
import sys

import pytest

from forge.lessons import get_lesson, log_incident

PYTHON = shlex.quote(sys.executable)
PYTEST = f"{PYTHON} -m pytest -q -p no:cacheprovider test_g.py"


@pytest.mark.parametrize(
    "guard", [None, "none", "nowhere.py", "empty.py", ".", "LESSONS.md", "doctrine:Section-9"]
)
def test_nothing_ships_where_there_is_no_guard(forge, git, project, ledger, guard):
    (project / "empty.py").touch()
    (project / "AGENTS.md").write_text("## 1 Rules\n")
    flags = ["--guard-status", "shipped", *(["--guard", guard] if guard else [])]
    log_incident("a", "A", blast="high (security)")
    before = ledger.read_bytes()
    assert (forge("update", "a", *flags).code, ledger.read_bytes()) == (2, before)
    # An occurrence is never refused.
    assert "A guard is due" in forge("log", "--id", "a", "--title", "A", *flags).err


def test_a_guard_that_is_deleted_is_due_again(git, project, guard):
    logged = log_incident("a", "A", blast="high (security)", guard="t.py", guard_status="shipped")
    (project / "t.py").unlink()
    assert (logged.guard_due, get_lesson("a").guard_due) == (False, True)


@pytest.fixture
def proved(forge, git, project):
    (project / "app.py").write_text("def half(n):\n    return 2 // n\nclass Cart: pass\n")
    (project / "app.js").write_text("exports.half = n => 2 / n\n")
    git.commit()
    (project / "app.py").write_text(
        "def half(n, safe=True):\n    return n // 2\ndef new(): pass\nclass Cart:\n    add = 1\n"
    )
    (project / "app.js").write_text("exports.half = n => n / 2; exports.fresh = () => 1\n")
    (project / "extra.py").touch()
    git.commit()

    def prove(text, cmd=PYTEST, name="test_g.py", title="Halves were wrong"):
        (project / name).write_text(text)
        log_incident("a", title, guard=name)
        ran = forge("prove", "a", "--bad", "HEAD~1", "--good", "HEAD", "--cmd", cmd)
        assert "good (" in ran.out and "fails on the good case" not in ran.out
        assert (ran.code == 0) == bool(get_lesson("a").guard_proved)
        return ran.code == 0

    return prove


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("from app import new\ndef test(): assert new\n", False),
        ("def test():\n    import extra\n", False),
        ("import app\ndef test(): assert app.new() is None\n", False),
        ("import app\ndef test(): assert app.Cart().add\n", False),
        ("import app\ndef test(): assert app.half(4, safe=True) == 2\n", False),
        ("import app\ndef test(): assert app.half(4, True) == 2\n", False),
        ("import app\ndef test(): assert app.half(4) == 2\n", True),
        ("import app\ndef test(): app.half(0)\n", True),
        ("import app\ndef test_a(): app.new()\ndef test_b(): assert app.half(4) == 2\n", True),
    ],
)
def test_only_a_test_that_ran_and_failed_is_proof(proved, text, counts):
    assert proved(text) == counts


def test_so_too_in_a_plain_script(proved):
    assert not proved("from app import new\n", f"{PYTHON} test_g.py")


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize(("call", "counts"), [("fresh(), 1", False), ("half(4), 2", True)])
def test_so_too_in_node(proved, call, counts):
    text = f"require('assert').equal(require('./app').{call})"
    assert proved(text, "node g.js", "g.js") == counts


def test_a_lesson_about_an_import_error_may_be_proved_by_one(proved):
    assert proved("def test():\n    import extra\n", title="ModuleNotFoundError at the start")


def test_a_command_that_fails_without_the_guard_proves_nothing(proved):
    assert not proved("true\n", "sh g.sh && test -f extra.py", "g.sh")
