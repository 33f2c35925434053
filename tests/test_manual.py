"""The walk-throughs run as they are typed, and the manual's links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.driver import Forge, until

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
BLOCK = re.compile(r"(?ms)(.*?)^```(\w*)\n(.*?)^```\n")


class Terminal:
    def __init__(self, folder, env):
        self.screen = folder / "screen"
        self.screen.touch()
        with self.screen.open("a") as screen:
            self.shell = subprocess.Popen(
                ["bash"], cwd=folder, env=env, text=True,
                stdin=subprocess.PIPE, stdout=screen, stderr=screen,
            )  # fmt: skip

    def run(self, command):
        """Its exit code, and a function that gives what has been shown since it was typed."""
        start = len(self.screen.read_text())
        self.shell.stdin.write(f'{command}\necho "[exit $?]"\n')
        self.shell.stdin.flush()

        def shown():
            return self.screen.read_text()[start:]

        return int(until(lambda: re.search(r"\[exit (\d+)]", shown()), 280)[1]), shown

    def type(self, command, expected, repeat):
        def shows(text):
            lines = (".*".join(map(re.escape, map(str.strip, it.split("...")))) for it in expected)
            return all(re.search(line.replace(r"\ ", " +"), text) for line in lines)

        if repeat:
            return until(lambda: shows(self.run(command)[1]()))
        code, shown = self.run(command)
        if command.endswith("&"):
            until(lambda: shows(shown()))
        assert shows(shown()) and code == ("FAILED" in "".join(expected)), f"$ {command}\n{shown()}"
        return None

    def close(self):
        self.shell.communicate("kill $(jobs -p); wait\n")


@pytest.mark.extended
@pytest.mark.sandbox
@pytest.mark.alone
@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", sorted(it.name for it in ROOT.glob("docs/walkthroughs/*.md")))
def test_a_walk_through_runs_as_typed(installed, tmp_path, page):
    """As in a clone: inside a git repository, with its environment and its examples."""
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    text = (ROOT / "docs/walkthroughs" / page).read_text()
    with Forge(home := tmp_path / re.search(r"mkdir (try-\w+)", text)[1]) as forge:
        home.rmdir()
        del forge.env["FORGE_HOME"]
        terminal = Terminal(tmp_path, forge.env)
        try:
            for prose, language, block in BLOCK.findall(text):
                if saved := re.search(r"Save (?:it|this) as\s+`(.+)`:\s*$", prose):
                    (home / saved[1]).parent.mkdir(parents=True, exist_ok=True)
                    (home / saved[1]).write_text(block)
                for typed in re.split(r"(?m)^\$ ", block)[1:] if language == "console" else ():
                    command, *expected = typed.splitlines()
                    terminal.type(command, expected, repeat="Run this until" in prose)
        finally:
            terminal.close()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    linked, broken = set(), []
    for page in PAGES:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", page.read_text()):
            file, _, anchor = link.partition("#")
            target = (page.parent / file).resolve() if file else page
            linked |= {target} if page.name == "README.md" else set()
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    assert set(ROOT.glob("docs/**/*.md")) <= linked
