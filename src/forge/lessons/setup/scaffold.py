"""`init`: add the ledger and its wiring to a project. It only ever adds."""

import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from forge import home
from forge.errors import BadInput, CannotJudge
from forge.lessons.checks import registry
from forge.lessons.ledger import file as ledgers
from forge.lessons.ledger.markdown import gap_after, hide_code, newline_of
from forge.lessons.project import git, repository_of, root_of
from forge.lessons.search.hooks import Hooks
from forge.store import read_text, write_atomic

DRIVER = "forge-lessons"
DRIVER_ARGUMENTS = "lessons merge-driver %O %A %B"
MARK = "<!-- forge-lessons-rule -->"
REFERENCE = "memory/lessons-ledger.md"


@dataclass(frozen=True)
class Step:
    what: str
    outcome: str  # "created", "extended", "kept", or "skipped" with the reason


def init(ledger: Path, *, full: bool = False, agent: Hooks | None = None) -> list[Step]:
    root = root_of(ledger)
    name = (ledger.parent.resolve() / ledger.name).relative_to(root).as_posix()
    flag = "" if name == "LESSONS.md" else f" --file {shlex.quote(name)}"

    def filled(template: str) -> str:
        text = (files(__package__) / "templates" / template).read_text(encoding="utf-8")
        return text.format(ledger=name, file=flag)

    # file -> (what shows that it is already there, the start of a new file, the addition)
    rule = f"{MARK}\n{filled('rule.md')}"
    additions = {"AGENTS.md": (MARK, "# Working here\n", f"## Lessons\n\n{rule}")}
    if agent and agent.memory and not _leads_to_agents_md(root / agent.memory):
        own = "@AGENTS.md\n" if agent.imports else f"## Lessons\n\n{rule}"
        additions[agent.memory] = (MARK, "# Working here\n", own)
    if full:
        clause = f"## 10.4 What breaks twice gets a guard\n\n{rule}"
        index = f"- [The lessons ledger]({REFERENCE}): the fields and commands of `{name}`.\n"
        additions["FORGE-DOCTRINE.md"] = (MARK, "# Doctrine\n", clause)
        additions[REFERENCE] = ("", "", filled("reference.md"))
        additions["MEMORY.md"] = (REFERENCE, "# Memory\n", index)

    # Whatever can be refused is read before anything is written.
    ledgers.read(ledger)
    for file in [*additions, ".gitattributes"]:
        _content(root / file)
    hooked = {agent.settings: _with_hooks(root, agent, name)} if agent else {}

    steps = [Step(name, "created" if ledgers.create(ledger) else "kept")]
    try:
        steps += _merge_driver(ledger)
    except CannotJudge as error:
        steps.append(Step("git merge driver", f"skipped: {error}"))
    steps += [Step(file, _add(root / file, *addition)) for file, addition in additions.items()]
    if full:
        checks = registry.registry_path(ledger)
        steps.append(Step("eval.json", _put(checks, None if checks.exists() else registry.DEFAULT)))
    return steps + [Step(file, _put(root / file, it)) for file, it in hooked.items()]


def _leads_to_agents_md(path: Path) -> bool:
    imported = re.search(r"(?<!\S)@(?:\./)?AGENTS\.md\b", _content(path))
    return bool(imported) or path.resolve() == path.with_name("AGENTS.md").resolve()


def cron_line(ledger: Path) -> str:
    flag = f"--file {shlex.quote(str(ledger))}"
    runs = f"{home.command()} lessons check --tighten {flag}; {home.command()} lessons nag {flag}"
    # cron reads a bare % as the end of the command.
    return f"0 3 * * * cd {shlex.quote(str(root_of(ledger)))} && {{ {runs}; }}".replace("%", r"\%")


def _content(path: Path) -> str:
    if not path.exists():
        return ""
    read_text(path, registry.SETTINGS_MB)  # Refuses, by line, what is not UTF-8.
    return path.read_bytes().decode()


def _add(path: Path, sign: str, start: str, addition: str) -> str:
    existed, old = path.exists(), _content(path)
    if existed and sign in old:
        return "kept"
    newline = newline_of(old)
    text = old or start
    if closer := hide_code(text).closer:
        text += newline + closer
    write_atomic(path, text + gap_after(text, newline) + addition.replace("\n", newline))
    return "extended" if existed else "created"


def _put(path: Path, document: Any) -> str:
    if document is None:
        return "kept"
    existed = path.exists()
    registry.rewrite_json(path, document)
    return "extended" if existed else "created"


def _merge_driver(ledger: Path) -> Iterator[Step]:
    root = repository_of(ledger)
    if root is None:
        yield Step("git merge driver", "skipped: not a git repository; run init again once it is")
        return
    # git merges the file that a symlink leads to, not the link.
    real = ledger.resolve()
    stored = real if real.is_relative_to(root) else ledger.parent.resolve() / ledger.name
    name = stored.relative_to(root).as_posix()
    if git(root, "check-attr", "merge", "--", name).endswith(f": {DRIVER}"):
        yield Step(".gitattributes", "kept")
    else:
        pattern = re.sub(r"([\[*?\\])", r"\\\1", name).replace(" ", "[[:space:]]")
        line = f"{'' if name == 'LESSONS.md' else '/'}{pattern} merge={DRIVER}\n"
        yield Step(".gitattributes", _add(root / ".gitattributes", line, "", line))
    key = f"merge.{DRIVER}"
    configured = git(root, "config", "--get", f"{key}.driver", may_fail=True)
    # Only a driver that an earlier `init` wrote is replaced, and only once its Forge has gone.
    ours = re.fullmatch(rf"('/[^']*'|/\S*)(?: -P -m forge)? {DRIVER_ARGUMENTS}", configured)
    if configured and not (ours and not shutil.which(ours[1].strip("'").replace("%%", "%"))):
        yield Step("git merge driver", "kept")
        return
    command = f"{home.command().replace('%', '%%')} {DRIVER_ARGUMENTS}"
    git(root, "config", f"{key}.name", "Merges the lessons ledger by id")
    git(root, "config", f"{key}.driver", command)
    yield Step("git merge driver", "created")


def _with_hooks(root: Path, agent: Hooks, ledger_name: str) -> dict[str, Any] | None:
    """An agent's settings with our hooks added; None where they have them."""
    path = root / agent.settings
    settings = registry.read_to_rewrite(path) if _content(path).strip() else {}
    hooks = settings.setdefault("hooks", {}) if isinstance(settings, dict) else None
    # The file is shared with the team, so it names `forge` where PATH has this one.
    on_path = shutil.which("forge")
    ours = on_path and Path(on_path).resolve() == Path(sys.executable).with_name("forge").resolve()
    forge, file = "forge" if ours else home.command(), f"{agent.root}/{shlex.quote(ledger_name)}"
    added = False
    for event, tools in agent.events.items():
        groups = hooks.setdefault(event, []) if isinstance(hooks, dict) else None
        if not isinstance(groups, list):
            raise BadInput(f"{path}: hooks must be an object, and hooks.{event} a list.")
        ours_so_far = [it for it in groups if re.search("lessons (context|hook)", str(it))]
        matchers = [str(it.get("matcher") or "*") for it in ours_so_far if isinstance(it, dict)]
        hooked = set("|".join(matchers).split("|"))
        unhooked = "|".join(it for it in tools.split("|") if hooked.isdisjoint({it, "*"}))
        if unhooked or not ours_so_far:
            verb = "context" if event == "SessionStart" and agent.takes_text else "hook"
            command = f"{forge} lessons {verb} --file {file} || true"
            hook = {"type": "command", "command": command, "timeout": agent.timeout}
            groups.append(({"matcher": unhooked} if tools else {}) | {"hooks": [hook]})
            added = True
    return dict(settings) if added else None
