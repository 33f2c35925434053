import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest

from forge.cli.main import build
from forge.errors import ForgeError


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty folder as the current one, out of reach of the developer's settings."""
    for name in [name for name in os.environ if name.startswith(("FORGE_", "GIT_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("FORGE_LESSONS_MODEL", "none")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def ledger(project):
    return project / "LESSONS.md"


@pytest.fixture
def forge(capsys):
    """`forge lessons ...` in this process, with the boundary's exit codes."""

    def run(*words):
        capsys.readouterr()
        try:
            build("lessons")(["lessons", *map(str, words)], prog_name="forge")
        except SystemExit as done:
            code = done.code
        except ForgeError as error:
            print(error, file=sys.stderr)
            code = error.exit_code
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def git(project):
    """Makes the project a repository, and runs git in it."""

    def run(*words, check=True):
        done = subprocess.run(["git", *words], cwd=project, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout.strip() if check else done.returncode

    def commit(message="change"):
        run("add", "-A")
        run("commit", "-qm", message)
        return run("rev-parse", "HEAD")

    run("init", "-qb", "main")
    run("config", "user.name", "Test")
    run("config", "user.email", "test@example.invalid")
    run.commit = commit
    return run


@pytest.fixture
def guard(project):
    (project / "t.py").write_text("assert True\n")
