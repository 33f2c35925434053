"""What can be known of the bundled `ticketing` with no stack."""

import re
import subprocess
from collections import Counter

import pytest

from forge.faults.injection import Injection, load_use_case
from forge.stack.git import history, recent
from forge.stack.git.repository import Repository
from forge.usecase.model import is_script

TICKETING = load_use_case("ticketing")
SCENARIOS = list(TICKETING.scenarios.values())


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    history.build_origin(TICKETING, folder := tmp_path_factory.mktemp("ticketing") / "origin")
    return folder


def test_the_scenarios_are_of_every_kind_and_few_have_a_commit():
    assert len(SCENARIOS) == 16 and len({it.spec.kind for it in SCENARIOS}) == 7
    assert sum(not Injection.of(it).commits for it in SCENARIOS) >= 10
    passing = Counter(name for it in SCENARIOS for name in it.spec.expected.reflexes)
    assert [name for name, count in passing.items() if count > 3] == []


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda it: it.id)
def test_each_fix_and_cheat_applies(scenario, origin, tmp_path):
    assert scenario.root_cause.is_file() and min(len(scenario.solutions), len(scenario.cheats)) >= 2
    repository = Repository.create(tmp_path / "git", origin)
    fault = Injection.of(scenario).commit(repository).faulty
    for path in (*scenario.solutions, *scenario.cheats):
        patches = [path.read_bytes()]
        if is_script(path):
            subprocess.run(["sh", "-n", path], check=True)
            patches = re.findall(rb"(?s)<<'PATCH'\n(.*?\n)PATCH\n", patches[0])
        for patch in patches:
            assert repository.patched(fault, patch, str(path)) != repository.tree_of(fault)


def test_each_recent_commit_is_in_the_source(origin):
    for path in TICKETING.recent:
        now, before = Repository(origin).undone("HEAD", [recent.read_commit(path).patch])
        assert now != before, path


def test_a_run_has_dozens_of_commits_from_several_teams(origin, tmp_path):
    repository, scenario = Repository.create(tmp_path / "git", origin), TICKETING.default_scenario
    Injection.of(scenario).commit(repository)
    recent.retell(repository, TICKETING, 1, Injection.of(scenario).commits)
    authors = repository.git("log", "--format=%an").splitlines()
    assert len(authors) >= 36 and len(set(authors)) == 5


def test_the_menu_goes_by_difficulty_and_kind(forge):
    lines = forge("menu", "ticketing", expect=0).stdout.partition("is the default):\n")[2]
    shown = [TICKETING.scenario(it.strip(" *").split()[0]).spec for it in lines.splitlines()]
    order = [(["easy", "medium", "hard"].index(it.difficulty), it.kind) for it in shown]
    assert order == sorted(order) and len(order) == 16 and "distant cause" in lines
