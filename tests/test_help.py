import re
import shlex

import pytest
import typer

from forge.cli import main
from forge.cli.help import EXAMPLES
from tests.campaign.made_up import command
from tests.driver import Forge


@pytest.mark.parametrize("name", ["status", "down"])
def test_a_command_that_needs_no_scenario_takes_none_and_minds_none_in_the_environment(
    name, tmp_path
):
    forge = Forge(tmp_path)
    assert "bookshelf" in forge(name, "bookshelf", SCENARIO_ID="gone", expect=0).stdout
    assert "No such option" in forge(name, "bookshelf", "--scenario", "gone", expect=2).stderr


def test_every_command_is_listed_once_with_its_example_and_the_everyday_ones_first():
    _, shown = command("--help")
    names = re.findall(r"(?m)^  ([a-z][\w-]*) +[A-Z]", shown)
    assert sorted(names) == sorted(name for own in main.COMMANDS.values() for name in own)
    assert names[0] == "e2e" and all(f"forge {EXAMPLES[name]}\n" in shown for name in names)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_taken_by_its_command_and_ends_its_help(name):
    found, words = typer.main.get_command(main.build(name)), shlex.split(EXAMPLES[name])
    while hasattr(found, "commands"):
        found = found.commands[words.pop(0)]
    found.make_context(name, words)
    assert command(name, "--help")[1].rstrip().endswith(f"forge {EXAMPLES[name]}")
