import json

import pytest

from forge.errors import BadInput
from forge.usecase.manifests import Manifests
from forge.usecase.poetry import specifier
from forge.usecase.python_needs import PythonNeeds

POETRY = """
[tool.poetry.dependencies]
python = "^3.12"
Flask = { version = "3.1", extras = ["async"] }
old = { version = "*", python = "<3.11" }
spare = { version = "1", optional = true }
own = { git = "https://git.example/own.git", tag = "v1" }
[tool.poetry.group.dev.dependencies]
pytest = "~9.0"
[tool.poetry.group.docs.dependencies]
sphinx = "*"
"""
LOCK = '[[package]]\nname = "flask"\nversion = "3.1.0"\n'
TWICE = "".join(f'[[package]]\nname = "numpy"\nversion = "{it}"\n' for it in (1, 2))
PROJECT = """
project = { name = "shop", dependencies = ["flask"], requires-python = ">=3.12" }
dependency-groups = { dev = [{ include-group = "lint" }], lint = ["ruff"], docs = ["sphinx"] }
"""


def needs(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return PythonNeeds.read(Manifests(folder), [next(iter(files))])


def test_poetrys_tables_become_pips_lines(tmp_path):
    found = needs(tmp_path, {"pyproject.toml": POETRY, "poetry.lock": LOCK + TWICE})
    assert found.lines == [
        "Flask[async]==3.1",
        "old ; (python_version < '3.11')",
        "own @ git+https://git.example/own.git@v1",
        "pytest>=9.0,<9.1",
    ]
    assert (found.pins, found.python) == ({"flask": "3.1.0"}, [">=3.12,<4"])


@pytest.mark.parametrize(
    ("written", "meant"),
    [("^0.2.3", ">=0.2.3,<0.3"), ("~1", ">=1,<2"), (">= 1, < 2", ">=1,<2"), ("1.*", "==1.*")],
)
def test_poetrys_ranges(written, meant):
    assert specifier(written) == meant


def test_a_project_brings_what_its_tests_need(tmp_path):
    found = needs(tmp_path, {"pyproject.toml": PROJECT, ".python-version": "3.13.1\r\n"})
    assert (found.lines, found.python, found.version) == (["flask", "ruff"], [">=3.12"], "3.13.1")


def test_a_pipfile_follows_its_lock(tmp_path):
    pipfile = '[packages]\nflask = "*"\n[requires]\npython_version = "3.12"\n'
    lock = json.dumps({"default": {"flask": {"version": "==3.0.0"}}})
    found = needs(tmp_path, {"Pipfile": pipfile, "Pipfile.lock": lock})
    assert (found.lines, found.pins, found.version) == (["flask"], {"flask": "3.0.0"}, "3.12")


def test_what_a_file_includes_tells_two_services_apart(tmp_path):
    top = {"requirements.txt": "\ufeff-r more/base.txt  # shared\r\n", "pins.txt": "b<2\n"}
    one, other = (
        needs(tmp_path / it, top | {"more/base.txt": f"{it} \\\n  >=1\n--constraint=../pins.txt"})
        for it in ("flask", "django")
    )
    assert (one.lines[0].split(), one.constraints) == (["flask", ">=1"], ["b<2"])
    assert one.manifests.digest() != other.manifests.digest()


def test_a_revision_cannot_include_a_file_of_the_machine(tmp_path):
    needs(tmp_path / "app", {"requirements.txt": "-r ../private.txt", "../private.txt": "secret"})
    with pytest.raises(BadInput, match=r"no file \.\./private\.txt"):
        PythonNeeds.read(Manifests(tmp_path / "app", {}), ["requirements.txt"])
