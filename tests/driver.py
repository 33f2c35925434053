"""Runs `forge` as a user would."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path

import psutil

from forge.drill.stacks import closing
from forge.stack.layout import Layout

SHOP = Path(__file__).with_name("shop")
MEND = "sed -i s/False/True/ settings.py"
REFERENCE = SHOP / "scenarios/cache-off/solution/fix.patch"
# Nothing of the person who runs the tests may reach a model or send a notice.
PERSONAL = ("FORGE_", "QUIESCE_", "SCENARIO_ID", "MOONSHOT_", "OPENAI_", "ANTHROPIC_", "APPRISE_")


class Forge:
    def __init__(self, home):
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        self.env = {key: text for key, text in os.environ.items() if not key.startswith(PERSONAL)}
        self.env["FORGE_HOME"] = str(home)
        # How to run a command where the home is, and how to read the home from here.
        self.prefix, self.files = [], home
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self._started:
            child.kill()
            child.communicate()
        for folder in self.files.glob(".forge/stacks/*"):
            closing.discard(Layout(folder))

    def __call__(self, *arguments, expect=None, stdin="", **env):
        child = self.start(*arguments, **env)
        out, err = child.communicate(stdin)
        assert "Traceback (most recent call last)" not in err or "Its log ends" in err, err
        assert expect in (None, child.returncode), f"exit {child.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(child.args, child.returncode, out, err)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # A shell starts a background job with Ctrl-C ignored, which its children would inherit.
        argv = [*self.prefix, "env", "--default-signal=INT", sys.executable, "-m", "forge"]
        argv += map(str, arguments)
        child = subprocess.Popen(argv, env=self.env | env, cwd=self.home, text=True, **pipes)
        self._started = [*(it for it in self._started if it.returncode is None), child]
        return child

    def run_folder(self, record):
        return self.files / "runs" / record["run_id"]

    def events(self, record):
        lines = (self.run_folder(record) / "timeline.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def runs(self):
        return sorted(path.parent for path in self.files.glob("runs/*/timeline.jsonl"))

    def await_event(self, kind, after=()):
        """The folder of a run, other than those in `after`, once its timeline has this event."""

        def found():
            fresh = (run for run in self.runs() if run not in after)
            marked = f'"kind":"{kind}"'
            return next((it for it in fresh if marked in (it / "timeline.jsonl").read_text()), None)

        return until(found)

    def processes(self):
        """Every live process that this home's stacks started."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                where = " ".join([*process.cmdline(), process.cwd()])
                if f"{self.home}/.forge" in where and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def matching(self, word):
        """The stack's processes with this word in their command line."""
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] * (word in " ".join(process.cmdline()))
        return found


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def copy_shop(folder):
    return shutil.copytree(SHOP, folder / "shop", ignore=shutil.ignore_patterns("__pycache__"))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def failed_checks(record):
    return {check["id"] for check in record["checks"] if not check["ok"]}


def patch(folder, name, old, new, source=SHOP / "app"):
    """A patch file that changes one of the shop's files."""
    before = (source / name).read_text() if (source / name).exists() else ""
    assert old in before
    lines = (text.splitlines(keepends=True) for text in (before, before.replace(old, new, 1)))
    path = folder / f"{name.replace('/', '-')}.patch"
    path.write_text(
        "".join(unified_diff(*lines, f"a/{name}" if before else "/dev/null", f"b/{name}"))
    )
    return path


def agent(script):
    """The options for an external agent that is this shell script."""
    return "--agent-cmd", shlex.join(["sh", "-c", script])
