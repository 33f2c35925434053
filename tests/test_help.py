import re
import shlex

import pytest
import typer

from forge.cli import main
from forge.cli.help import EXAMPLES
from tests.campaign.made_up import command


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
