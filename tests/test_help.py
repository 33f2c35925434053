import re
import shlex
import subprocess
import sys

import pytest
import typer

from forge.cli import main
from forge.cli.help import EXAMPLES, UNLISTED
from tests.campaign.made_up import command
from tests.driver import Forge


@pytest.mark.parametrize("name", ["status", "down"])
def test_a_command_that_needs_no_scenario_takes_none_and_minds_none_in_the_environment(
    name, tmp_path
):
    forge = Forge(tmp_path)
    assert "bookshelf" in forge(name, "bookshelf", SCENARIO_ID="gone", expect=0).stdout
    assert "No such option" in forge(name, "bookshelf", "--scenario", "gone", expect=2).stderr


def test_the_help_is_short_and_leads_to_every_command():
    _, shown = command("--help")
    described = re.findall(r"(?m)^  ([a-z][\w-]*) +[A-Z]", shown)
    named = ", ".join(re.findall(r"(?m)^  [A-Z][\w ]+: +(.+)", shown)).split(", ")
    unlisted = [it.split()[0] for it in UNLISTED]
    every = [name for own in main.COMMANDS.values() for name in own]
    assert sorted([*described, *named, *unlisted]) == sorted(every)
    assert described[0] == "e2e" and len(described) <= 15
    assert all(it in " ".join(map(main.summary, named)) for it in unlisted)


def flags(name, found):
    yield from ((f"{name} {it.opts[0]}", it) for it in found.params if it.opts[0].startswith("-"))
    for word, inner in getattr(found, "commands", {}).items():
        yield from flags(f"{name} {word}", inner)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_flag_says_what_it_does(name):
    found = typer.main.get_command(main.build(name)).commands[name]
    assert [said for said, it in flags(name, found) if not re.match(r"[^[]", it.help or "")] == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_taken_by_its_command_and_ends_its_help(name):
    found, words = typer.main.get_command(main.build(name)), shlex.split(EXAMPLES[name])
    while hasattr(found, "commands"):
        found = found.commands[words.pop(0)]
    found.make_context(name, words)
    assert command(name, "--help")[1].rstrip().endswith(f"forge {EXAMPLES[name]}")


@pytest.mark.parametrize("command", ["menu", "status", "verify"])
def test_a_command_that_only_looks_loads_nothing_that_runs_a_drill(command):
    code = f"import sys; from forge.cli.main import build; build({command!r}); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"aiohttp", "forge.drill.lifecycle", "forge.lessons"} & {*loaded.stdout.split()}
