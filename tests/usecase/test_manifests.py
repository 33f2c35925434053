import pytest

from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.usecase.packages.manifests import LOCK_MB, MANIFEST_MB, Manifests
from forge.usecase.packages.npm import NpmNeeds
from forge.usecase.packages.python import Project, PythonNeeds


def needs(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    if (name := next(iter(files))).endswith(".json"):
        return NpmNeeds.read(Manifests(folder), name)
    return PythonNeeds.read(Manifests(folder), [name])


@pytest.mark.parametrize(
    ("files", "tool", "lock"),
    [
        ({"pyproject.toml": "[project]"}, "uv", None),
        ({"pyproject.toml": "[tool.poetry]"}, "poetry", None),
        ({"pyproject.toml": "[project]", "poetry.lock": ""}, "poetry", "poetry.lock"),
        ({"pyproject.toml": "[[tool.pdm.source]]"}, "pdm", None),
        ({"Pipfile": "", "Pipfile.lock": "{}"}, "pipenv", "Pipfile.lock"),
        (
            {
                "api/pyproject.toml": "",
                "pyproject.toml": "tool.uv.workspace.members = ['*']",
                "uv.lock": "",
            },
            "uv",
            "uv.lock",
        ),
    ],
)
def test_the_tool_that_locked_a_project_installs_it(tmp_path, files, tool, lock):
    found = needs(tmp_path, files)
    assert found.projects == [Project(next(iter(files)), tool, lock)]
    assert set(found.manifests.files) == set(files)


def test_the_version_of_python_is_read(tmp_path):
    files = {
        "pyproject.toml": "project.requires-python = '>=3.12'",
        ".python-version": "3.13.1\r\n",
    }
    assert ((it := needs(tmp_path, files)).python, it.version) == ([">=3.12"], "3.13.1")
    assert needs(tmp_path / "b", {"Pipfile": "requires.python_version = '3.12'"}).version == "3.12"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pyproject.toml": "a = " + "[" * 2000 + "]" * 2000}, "pyproject.toml is nested"),
        ({"package.json": '{"a":' * 2000 + "1" + "}" * 2000}, "package.json is nested"),
        ({f"{it}.txt": f"-r {it + 1}.txt" for it in range(200)}, "included more than 100 deep"),
        ({"requirements.txt": "-r requirements.txt"}, "includes itself"),
        ({"requirements.txt": "./" + "a/" * 100_000}, "too long for a path"),
        ({"Pipfile": "requires = 1"}, "Pipfile: a key is missing or has the wrong kind"),
        ({"package.json": '{"workspaces": ["/"]}'}, "must list folders within it"),
    ],
    ids=range(7),
)
def test_an_odd_manifest_is_refused_by_name(tmp_path, files, message):
    with pytest.raises(BadInput, match=message):
        needs(tmp_path, files)


@pytest.mark.parametrize(("name", "limit"), [("pyproject.toml", MANIFEST_MB), ("uv.lock", LOCK_MB)])
def test_a_large_manifest_is_refused_by_name(tmp_path, name, limit):
    (tmp_path / "pyproject.toml").touch()
    with (tmp_path / name).open("w") as file:
        file.truncate((limit << 20) + 1)
    with pytest.raises(BadInput, match=f"{name} is larger than {limit} MB"):
        PythonNeeds.read(Manifests(tmp_path), ["pyproject.toml"])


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


def test_a_source_that_is_nested_too_deep_is_refused_by_name(shop):
    (shop / "app").joinpath(*"d" * 110).mkdir(parents=True)
    with pytest.raises(BadInput, match="app holds folders over 100 deep"):
        _ = load_use_case(str(shop)).hash
