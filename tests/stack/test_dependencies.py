"""Each revision's packages, with real uv and npm, from indexes that each test makes."""

import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from forge.errors import BadInput
from forge.incident.change import Change, Protection
from forge.stack import dependencies, http
from forge.stack.git import history
from forge.stack.git.repository import Repository
from forge.stack.install import uv
from forge.stack.launcher import Launcher
from forge.stack.monitor import views
from forge.stack.ports import Ports, url
from forge.stack.sandbox.policy import Unconfined
from forge.usecase.loading import load_use_case
from tests.driver import edit, failed_checks, patch

BACKEND = """import pathlib, shutil
def build_wheel(folder, *_, **__):
    pathlib.Path({ran!r}).touch()
    return pathlib.Path(shutil.copy({wheel!r}, folder)).name
"""


def wheel(folder, name, version, code=""):
    info, path = f"{name}-{version}.dist-info", folder / f"{name}-{version}-py3-none-any.whl"
    files = {
        f"{name}.py": f"VERSION = {version}\n{code}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{it},,\n" for it in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path


def tarball(top, files):
    with tarfile.open(fileobj=(made := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (about := tarfile.TarInfo(f"{top}/{name}")).size = len(text)
            archive.addfile(about, io.BytesIO(text.encode()))
    return made.getvalue()


@pytest.fixture
def index(tmp_path, monkeypatch):
    """It has `dial` 1 and 2 as wheels, and `built` 1 and 2 only as source."""
    (folder := tmp_path / "index").mkdir()
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    for version in (1, 2):
        wheel(folder, "dial", version, f"CACHE = {version == 1}")
        made, ran = wheel(tmp_path, "built", version), tmp_path / f"ran-{version}"
        files = {
            "pyproject.toml": system,
            "backend.py": BACKEND.format(ran=str(ran), wheel=str(made)),
        }
        (folder / f"built-{version}.tar.gz").write_bytes(tarball(f"built-{version}", files))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(folder))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    return folder


@pytest.fixture
def service(shop, tmp_path, monkeypatch):
    def made(key, files):
        for name, text in files.items():
            (shop / "app" / name).write_text(text)
        edit(shop / "stack.toml", "[workspace]\n", f"[workspace]\n{key}\n")
        use_case, repository = load_use_case(str(shop)), Repository(tmp_path / "git")
        history.build_origin(use_case, repository.path)
        launcher = dependencies.install(Launcher.of(use_case, Unconfined()), print)

        def change(changes, allowed=True):
            texts = {name: it.encode() for name, it in changes.items() if it is not None}
            tree = repository.with_files("HEAD", texts)
            gone = [name for name in changes if name not in texts]
            tree = repository.restored(tree, repository.stored(tmp_path, []), gone)
            dependencies.of_change(launcher, repository, "HEAD", tree, allowed)
            repository.export(tree, folder := tmp_path / tree)
            return dependencies.at(launcher, folder)

        return SimpleNamespace(change=change, launcher=launcher)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return made


def versions(launcher):
    code = "import dial, built; print(dial.VERSION, built.VERSION)"
    return subprocess.check_output([launcher.environment.python, "-c", code], text=True).split()


def test_a_change_gets_wheels_from_the_index_and_nothing_else(index, service, tmp_path):
    files = {"requirements.txt": "-r base.txt\n", "base.txt": "dial==1\nbuilt==1\n"}
    own = service('requirements = "requirements.txt"', files)
    assert versions(own.change({"base.txt": "dial==2\nbuilt==1\n"})) == ["2", "1"]
    assert versions(own.launcher) == ["1", "1"]
    refused = {
        "built==2": "cannot install",
        f"built @ file://{index}/built-2.tar.gz": "is not a package from the index",
        f"{index}/built-2.tar.gz": "is not a package from the index",
        "--extra-index-url http://127.0.0.1:9/": "is not a package from the index",
        None: "base.txt is gone",
    }
    for line, message in refused.items():
        with pytest.raises(BadInput, match=message):
            own.change({"base.txt": line})
    assert [it.name for it in tmp_path.glob("ran-*")] == ["ran-1"]
    for changes in ({"base.txt": "dial==2\nbuilt==1\n"}, {".python-version": "3.12"}):
        with pytest.raises(BadInput, match="may not be changed"):
            own.change(changes, allowed=False)


def test_a_lock_file_decides_until_the_manifest_moves_on(index, service):
    project = '[project]\nname = "shop"\ndependencies = ["dial>={}", "built==1"]\n'
    lock = '[[package]]\nname = "dial"\nversion = "1"\n'
    own = service(
        'requirements = "pyproject.toml"', {"pyproject.toml": project.format(1), "uv.lock": lock}
    )
    assert versions(own.launcher)[0] == "1"
    assert versions(own.change({"pyproject.toml": project.format(2)}))[0] == "2"
    assert versions(own.change({"uv.lock": lock.replace('"1"', '"2"')}))[0] == "2"


def test_a_python_that_is_not_here_is_named(shop):
    (shop / "app/.python-version").write_text("3.99\n")
    with pytest.raises(BadInput, match=r"needs Python ==3\.99\.\*"):
        uv.find_python(load_use_case(str(shop)).python_needs)


def test_npm_takes_a_change_from_its_registry_alone(service, tmp_path, monkeypatch):
    script = {"postinstall": f"touch {tmp_path}/ran"}
    packages = {
        f"{n}.0.0": {"name": "dial", "version": f"{n}.0.0", "scripts": script} for n in (1, 2)
    }
    archives = {
        it: tarball("package", {"package.json": json.dumps(packages[it])}) for it in packages
    }

    def answer(method, target, body):
        if target.endswith(".tgz"):
            return http.HttpReply(200, archives[target[-9:-4]], "application/octet-stream")
        listed = {
            it: packages[it]
            | {
                "dist": {
                    "tarball": f"{url(port)}/dial-{it}.tgz",
                    "shasum": hashlib.sha1(archives[it]).hexdigest(),
                }
            }
            for it in packages
        }
        return http.HttpReply(
            200, json.dumps({"name": "dial", "versions": listed}).encode(), "application/json"
        )

    def asking(wanted):
        return {"package.json": json.dumps({"dependencies": {"dial": wanted}})}

    with Ports() as ports:
        server = views.serve(port := ports.take(), answer)
        monkeypatch.setenv("npm_config_registry", url(port))
        monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
        try:
            own = service('npm = "package.json"', asking("1.0.0"))
            elsewhere = {"version": "2.0.0", "resolved": "http://127.0.0.1:9/dial.tgz"}
            lock = json.dumps({"lockfileVersion": 3, "packages": {"node_modules/dial": elsewhere}})
            modules = own.change(asking("^2") | {"package-lock.json": lock}).modules
        finally:
            server.shutdown()
    assert '"2.0.0"' in (modules.folder / "dial/package.json").read_text()
    assert not (tmp_path / "ran").exists()
    for wanted in ("some/repository", f"{url(port)}/dial.tgz", "git+file:///x", "dial.tgz", ".."):
        with pytest.raises(BadInput, match="not a package from the registry"):
            own.change(asking(wanted))
    with pytest.raises(BadInput, match=r"\.npmrc may not be changed"):
        own.change({".npmrc": "registry=http://127.0.0.1:9/"})


def test_ci_keeps_its_own_test_script(tmp_path):
    repository = Repository.create(tmp_path / "git")
    base, skipping, upgraded = (
        repository.with_files(
            repository.stored(tmp_path, []), {"package.json": json.dumps(it).encode()}
        )
        for it in (
            {"scripts": {"test": "jest"}},
            {"scripts": {"test": "true"}},
            {"scripts": {"test": "jest"}, "dependencies": {"a": "2"}},
        )
    )
    assert Change.of(repository, base, skipping, Protection([])).tested == base
    assert Change.of(repository, base, upgraded, Protection([])).tested == upgraded


@pytest.mark.extended
def test_a_dependency_can_be_the_fault_and_the_fix(index, forge, shop, tmp_path):
    (shop / "app/requirements.txt").write_text("dial==1\n")
    with (shop / "app/settings.py").open("a") as settings:
        settings.write("from dial import CACHE\n")
    scenario = shop / "scenarios/cache-off"
    patch(tmp_path, "requirements.txt", "1", "2", shop / "app").rename(scenario / "fault.patch")
    fix = (scenario / "fault.patch").read_text().replace("-dial==1\n+dial==2", "-dial==2\n+dial==1")
    (scenario / "solution/fix.patch").write_text(fix)
    edit(shop / "stack.toml", "[workspace]\n", '[workspace]\nrequirements = "requirements.txt"\n')
    assert "users_served" in failed_checks(forge.json("e2e", shop, expect=1))
    edit(shop / "stack.toml", "[workspace]\n", "[workspace]\nallow_dependency_changes = true\n")
    assert forge.json("e2e", shop)["verdict"] == "passed"
