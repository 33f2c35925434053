"""The manual's commands run as they are typed, and its links lead somewhere.

Each page is one session in a shell. A `console` block holds commands after `$ `, each followed by
lines that it must print, in which `...` stands for anything. A command must exit 0, or 1 where it
shows FAILED. Another block is a file if the text before it ends with "Save this as `NAME`:".
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import typer

from forge.cli import main
from tests.driver import Forge, until

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
MANUAL = ["README.md", *sorted(str(it.relative_to(ROOT)) for it in ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?ms)(.*?)^ *```(\w*)\n(.*?)^ *```$")
# These stay in the foreground, so the test starts them as jobs.
SERVERS = ("forge dashboard",)
# What RUN stands for.
STORED_RUN = ROOT / "tests/stored/v3/runs/20261229-134256-c012b1"
# What cannot be run as typed -> the test that runs its like, on a stand-in. These are only parsed.
NOT_RUN = {
    # It is what runs the tests.
    "make test": ".ci/run",
    # They need a model's key, and an agent that the reader has installed.
    "forge e2e bookshelf --agent claude-code"
    " --pass-env ANTHROPIC_API_KEY": "tests/agents/test_real_agents.py",
    "forge e2e bookshelf --agent-cmd ~/my-agent/run --mount ~/my-agent --pass-env OPENAI_API_KEY"
    " --allow-host api.openai.com": "tests/agents/test_walls.py",
    "forge e2e bookshelf --advice --agent holmes --model openai/NAME --pass-env OPENAI_API_KEY"
    " --executor-model NAME": "tests/agents/test_real_agents.py",
    "inspect eval forge/incidents -T use_case=bookshelf"
    " --model PROVIDER/NAME": "tests/adapters/test_inspect.py",
    # They need a Docker daemon, and images from a registry.
    "harbor run --path tasks --n-concurrent 2 --agent oracle": "tests/adapters/test_harbor.py",
    "docker run --rm --init --security-opt=seccomp=unconfined --security-opt=apparmor=unconfined"
    " --security-opt=systempaths=unconfined $(docker build -q .)": "tests/containers/test_image.py",
}


class Saved(NamedTuple):
    name: str
    text: str


class Typed(NamedTuple):
    command: str
    # What is then typed at the prompt of the shell that it opens.
    inside: list[str]
    expected: list[str]
    repeat: bool


def steps(text):
    for prose, language, block in BLOCK.findall(text):
        if saved := re.search(r"Save\s(?:it|this)\sas\s+`(.+)`:\s*$", prose):
            yield Saved(saved[1], block)
        elif language == "console":
            before, *commands = re.split(r"(?m)^ *\$ ", re.sub(r" *\\\n *", " ", block))
            assert not before, f"No command gives this: {before}"
            for command, *lines in map(str.splitlines, commands):
                inside = [it.partition("$ ")[2] for it in lines if it.startswith("on-call:")]
                expected = [it for it in lines if not it.startswith("on-call:")]
                bare = re.sub(r" {2,}# .*", "", command)
                yield Typed(bare, inside, expected, "Run this until" in prose)
        else:
            commands = re.search(r"(?m)^ *(\$|forge|make|pipx?|docker|export) (?!=)", block)
            shell = language in ("sh", "bash", "shell", "zsh")
            assert not (shell or commands), f"No test runs this. Use a console block:\n{block}"


def typed_in(page):
    return [it.command for it in steps((ROOT / page).read_text()) if isinstance(it, Typed)]


def parse(command):
    """As far as it can be checked without being run."""
    subprocess.run(["bash", "-n", "-c", command], check=True)
    program, *words = shlex.split(re.sub(r" (> .*|&)$", "", command))
    if program == "make":
        subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
    if program == "forge":
        found = typer.main.get_command(main.build(words[0]))
        while hasattr(found, "commands"):
            found = found.commands[words.pop(0)]
        found.make_context(program, words)


@pytest.mark.parametrize("page", MANUAL)
def test_every_command_is_where_a_test_finds_it_and_parses(page):
    commands = typed_in(page)
    assert len(commands) == len(re.findall(r"(?m)^[ >]*\$ ", (ROOT / page).read_text()))
    for command in commands:
        parse(command)


def test_each_command_that_is_not_run_is_still_in_the_manual_and_has_a_stand_in():
    assert set(NOT_RUN) <= {command for page in MANUAL for command in typed_in(page)}
    assert [it for it in NOT_RUN.values() if not (ROOT / it).is_file()] == []


@pytest.mark.parametrize(
    "block", ["sh\nls", "\nforge up bookshelf", "text\n$ ls", "console\nforge up bookshelf"]
)
def test_a_command_in_a_block_that_would_not_be_run_is_noticed(block):
    with pytest.raises(AssertionError, match=r"No test runs|No command gives"):
        list(steps(f"Try:\n\n```{block}\n```\n"))


def test_a_flag_that_does_not_exist_is_noticed():
    with pytest.raises(Exception, match="No such option"):
        parse("forge campaign run agents.toml --out results --fast")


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

        return int(until(lambda: re.search(r"\[exit (\d+)]", shown()), 500)[1]), shown

    def type(self, typed):
        def shows(text):
            lines = (map(re.escape, map(str.strip, it.split("..."))) for it in typed.expected)
            return all(re.search(".*".join(it).replace(r"\ ", " +"), text) for it in lines)

        command = typed.command + " &" * typed.command.startswith(SERVERS)
        if typed.inside:
            command += "\n".join([" <<'END'", *typed.inside, "END"])
        if typed.repeat:
            return until(lambda: shows(self.run(command)[1]()))
        code, shown = self.run(command)
        if command.endswith("&"):
            until(lambda: shows(shown()))
        failure = "FAILED" in "".join(typed.expected)
        assert shows(shown()) and code == failure, f"$ {command}\n{shown()}"
        return None

    def close(self):
        self.shell.communicate("kill $(jobs -p); wait\n")


def runs_something(page):
    try:
        return any(it not in NOT_RUN for it in typed_in(page))
    except AssertionError:
        return True


@pytest.mark.extended
@pytest.mark.sandbox
@pytest.mark.alone
@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", [it for it in MANUAL if runs_something(it)])
def test_a_page_runs_as_typed(installed, tmp_path, page):
    """As in a clone in which Forge is installed. A page that makes no home of its own gets one."""
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    for name in ("examples", "Makefile"):
        (tmp_path / name).symlink_to(ROOT / name)
    text = (ROOT / page).read_text()
    own_home = re.search(r"mkdir (try-\w+)", text)
    with Forge(home := tmp_path / (own_home[1] if own_home else "home")) as forge:
        forge.env["FORGE_LESSONS_MODEL"] = "none"
        if own_home:
            home.rmdir()
            del forge.env["FORGE_HOME"]
        else:
            forge.env["PATH"] = f"{sys.prefix}/bin{os.pathsep}{forge.env['PATH']}"
        if re.search(r"(?m)^\$ .* RUN\b", text):
            shutil.copytree(STORED_RUN, home / "runs" / STORED_RUN.name)
        terminal = Terminal(tmp_path if own_home else home, forge.env)
        try:
            terminal.run('make() { command make --assume-old=.venv/bin/forge "$@"; }')
            for step in steps(text):
                if isinstance(step, Saved):
                    (home / step.name).write_text(step.text)
                elif step.command not in NOT_RUN:
                    command = re.sub(r"\bRUN\b", STORED_RUN.name, step.command)
                    terminal.type(step._replace(command=command))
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
