"""Programs that a use case names, and its npm packages."""

import subprocess

import pytest

from forge.errors import BadInput, CannotJudge
from forge.faults.injection import load_use_case
from forge.stack.install import packages
from forge.stack.install.npm import NodeModules
from forge.stack.launcher import Launcher
from forge.stack.sandbox.bubblewrap import bubblewrap
from forge.stack.sandbox.policy import Policy
from tests.driver import edit


@pytest.fixture
def needing(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def load(line):
        edit(shop / "stack.toml", "[workspace]", f"[workspace]\n{line}")
        return load_use_case(str(shop))

    return load


@pytest.fixture
def sandbox(installed):
    return bubblewrap()


def output(sandbox, use_case, folder, *command):
    launcher = Launcher.of(use_case, sandbox)
    launcher.environment.build(print)
    launch = launcher.launch(command, Policy(use_case.source, folder / "scratch"), folder)
    return subprocess.check_output(launch.argv, env=launch.env, text=True)


@pytest.mark.extended
def test_a_missing_program_is_unpacked_with_its_libraries(sandbox, needing, tmp_path):
    use_case = needing('packages = { hello = "hello", jo = "jo", oathtool = "oathtool" }')
    packages.install(use_case, print)
    assert output(sandbox, use_case, tmp_path, "sh", "-c", "hello; oathtool 00; command -v jo") == (
        "Hello, world!\n328482\n/opt/jo/usr/bin/jo\n"
    )


@pytest.mark.extended
@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ('packages = { nothing = "hello" }', BadInput, "hello has no program nothing"),
        ('packages = { nothing = "no-such-package" }', CannotJudge, "Cannot get nothing"),
    ],
)
def test_a_wrong_name_is_said(needing, line, error, message):
    with pytest.raises(error, match=message):
        packages.install(needing(line), print)


@pytest.mark.sandbox
def test_a_program_of_the_users_own_is_used_where_it_is(sandbox, needing, tmp_path, monkeypatch):
    (prefix := tmp_path / "own/bin").mkdir(parents=True)
    (prefix.parent / "word").write_text("mine\n")
    (prefix / "greet").write_text('#!/bin/sh\ncat "$(dirname "$0")/../word"\n')
    (prefix / "greet").chmod(0o755)
    monkeypatch.setenv("PATH", str(prefix), prepend=":")
    packages.install(use_case := needing('packages = { greet = "hello" }'), pytest.fail)
    assert output(sandbox, use_case, tmp_path, "greet") == "mine\n"


def test_a_program_in_the_home_folder_does_not_bring_that_folder_along(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    found = packages.Installation.of(packages.Package("greet", "hello"), tmp_path / "bin/greet")
    assert found.root == tmp_path / "bin"


def test_what_cannot_be_unpacked_gets_one_command(needing, forge, shop):
    needing('packages = { no-node = "nodejs", no-npm = "npm" }')
    forge.env["XDG_CACHE_HOME"] = str(shop.parent / "cache")
    assert "`sudo apt-get install nodejs npm`" in forge("doctor", shop, expect=1).stdout
    with pytest.raises(BadInput, match="needs no-node, no-npm on PATH"):
        packages.install(load_use_case(str(shop)), pytest.fail)


def test_no_script_of_an_npm_package_runs(needing, shop, tmp_path):
    script = f'{{"scripts": {{"postinstall": "touch {tmp_path}/ran"}}}}'
    (shop / "app/package.json").write_text(script)
    use_case = needing('npm = "package.json"')
    (modules := NodeModules.of(use_case)).build(print)
    assert modules.built and not (tmp_path / "ran").exists()
    assert {"package.json", "node_modules"} <= set(use_case.protected)


def test_a_broken_package_json_is_named(needing, shop):
    (shop / "app/package.json").write_text("{")
    with pytest.raises(BadInput, match=r"package\.json is no valid JSON"):
        NodeModules.of(needing('npm = "package.json"')).build(print)
