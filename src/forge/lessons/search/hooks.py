"""Coding agents' hooks: where each agent is told to call Forge, and the answer to its call."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from forge import home
from forge.errors import ForgeError
from forge.lessons.ledger.file import read
from forge.lessons.ledger.known import KnownLesson, known_lessons, lesson_of
from forge.lessons.search import meaning, quotes, selection
from forge.lessons.search.ranking import FEW, LONGEST_PATH, Ranking
from forge.lessons.search.words import gist_of_output
from forge.store import locked, read_json, write_json

EVENT_MB = 64
START_CHARS = 4000
# How far back in its transcript an agent is taken to remember a lesson.
RECENT_BYTES = 300_000
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.M)
CODE_CHARS = 200_000
_HELD = "Not run yet: past lessons warn against this. If they do not apply here, send it again"
_COMMENT = re.compile(r"\s*(?:#|//|-- |/\*|\* )")
_ONLY_MENTIONS = re.compile(r"\s*(?:\S*forge lessons|grep|rg|git (?:grep|commit|log))\b[^&;|]*$")
_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.M)
_SAYS_FAILED = re.compile(
    r"(?<!\b0 )(?:error|exception|\bfail(?:ed)?|\bfatal|\bpanic)\b(?!\w|: 0)", re.I
)


class Hooks(NamedTuple):
    settings: str
    events: Mapping[str, str]  # an event -> the tools that it is for
    root: str  # the project's folder, for the shell
    timeout: int
    takes_text: bool = True  # at the start, in place of JSON
    memory: str = ""  # the file that it reads in place of AGENTS.md
    imports: bool = False  # that file takes in AGENTS.md, and does not repeat the rule


AGENTS = {
    "claude-code": Hooks(
        ".claude/settings.json",
        {
            "SessionStart": "",
            "PreToolUse": "Edit|MultiEdit|Write|NotebookEdit|Bash",
            "PostToolUseFailure": "Bash",
        },
        '"${CLAUDE_PROJECT_DIR:-.}"',
        10,
        memory="CLAUDE.md",
        imports=True,
    ),
    "codex": Hooks(
        ".codex/hooks.json",
        {"SessionStart": "", "PreToolUse": "apply_patch|Bash", "PostToolUse": "Bash"},
        '"$(git rev-parse --show-toplevel || echo .)"',
        10,
    ),
    # Before a tool it can only be held, so a file's lessons come when it is read.
    "gemini": Hooks(
        ".gemini/settings.json",
        {
            "SessionStart": "",
            "BeforeTool": "write_file|replace|run_shell_command",
            "AfterTool": "read_file|write_file|replace|run_shell_command",
        },
        "$GEMINI_PROJECT_DIR",
        10_000,
        takes_text=False,
        memory="GEMINI.md",
    ),
}


class Answer(NamedTuple):
    text: str = ""  # for the agent's context
    holds: bool = False  # the tool does not run this once, so that the text is read before it does

    def for_event(self, name: object) -> dict[str, object]:
        if not self.holds:
            return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": self.text}}
        if name == "BeforeTool":
            return {"decision": "deny", "reason": self.text}
        decided = {"permissionDecision": "deny", "permissionDecisionReason": self.text}
        return {"hookSpecificOutput": {"hookEventName": name, **decided}}


def answer(event: Mapping[str, Any], path: Path) -> Answer:
    """Mostly nothing."""
    if (moment := event.get("hook_event_name")) == "SessionStart":
        return Answer(selection.context(path, [], START_CHARS)[0])
    given = event.get("tool_input")
    given = given if isinstance(given, dict) else {}
    command, folder = str(given.get("command", "")), Path(str(event.get("cwd") or "."))
    files = [str(given[key]) for key in ("file_path", "notebook_path") if given.get(key)]
    files += _PATCHED.findall(command) if event.get("tool_name") == "apply_patch" else []
    code = _added(given, files) if moment in ("PreToolUse", "BeforeTool") else ""
    output = "" if files else _failure(event)
    if not (files or code or output):
        return Answer()
    ledger = read(path)
    known = known_lessons(ledger)

    def told(lead: str, found: list[KnownLesson]) -> str:
        return f"{lead}:\n" + "".join(selection.whole(lesson_of(ledger, it)) for it in found)

    warnings = quotes.warning_of(code, known)[:FEW] if code else []
    noted = [(it, _note_if_new(f"warned {it.id}", event)) for it in warnings]
    if new := [it for it, is_new in noted if is_new is not False]:
        # Where no note could be kept, the second try would be held too.
        holds = all(is_new is not None for _, is_new in noted)
        return Answer(told(_HELD if holds else "Past lessons warn against this", new), holds)
    if files and moment != "BeforeTool":
        whole = (folder / file.strip() for file in dict.fromkeys(files))
        names = selection.from_root((it for it in whole if len(str(it)) <= LONGEST_PATH), path)
        subject = "this file" if len(files) == 1 else "these files"
        found = Ranking(known).about(it for it in names if not it.startswith("../"))[:FEW]
    elif output:
        # Tools say what went wrong at the end.
        said = gist_of_output(output[-3000:])[-700:]
        subject = "this failure"
        found = meaning.or_words(partial(Ranking(known).explaining, said))
    else:
        return Answer()
    lead = f"Past lessons that may bear on {subject} ({', '.join(it.id for it in found)})"
    return Answer(told(lead, found) if found and _note_if_new(lead, event) is not False else "")


def _added(given: Mapping[str, Any], files: list[str]) -> str:
    """The command, or the lines that an edit adds. Prose about a mistake does not make it."""
    command = str(given.get("command", ""))
    if not files:
        return "" if _ONLY_MENTIONS.match(command) else command[:CODE_CHARS]
    if all(file.strip().lower().endswith((".md", ".txt", ".rst")) for file in files):
        return ""
    lines = [line[1:] for line in command.splitlines() if line.startswith("+")]
    edits = given["edits"] if isinstance(given.get("edits"), list) else [given]
    for edit in (it for it in edits if isinstance(it, dict)):
        old = set(str(edit.get("old_string", "")).splitlines())
        new = edit.get("new_string") or edit.get("content") or edit.get("new_source") or ""
        lines += [line for line in str(new).splitlines() if line not in old]
    return "\n".join(line for line in lines if not _COMMENT.match(line))[:CODE_CHARS]


def _failure(event: Mapping[str, Any]) -> str:
    """What a command printed, if it failed."""
    if event.get("hook_event_name") == "PostToolUseFailure":
        return "" if event.get("is_interrupt") else str(event.get("error", ""))
    response = event.get("tool_response")
    if isinstance(response, dict):
        output = str(response.get("llmContent", ""))
        return output if _EXIT_CODE.search(output) else ""
    # Codex passes no exit code, so the output's last lines must say so.
    output = str(response or "")
    return output if any(map(_SAYS_FAILED.search, output.splitlines()[-5:])) else ""


def _note_if_new(lead: str, event: Mapping[str, Any]) -> bool | None:
    """Note that the agent gets these lessons now. False if it just did; None if nothing is noted.

    The transcript cannot tell: agents write it late, and run several hooks at once.
    """
    if not (transcript := str(event.get("transcript_path") or "")):
        return None
    # A subagent is told its parent's transcript, but has a context of its own.
    key = f"{event.get('agent_id')} {lead}"
    notes = home.cache() / "lessons-given" / sha256(os.fsencode(transcript)).hexdigest()[:16]
    with suppress(OSError, TypeError, ValueError, ForgeError), locked(notes, wait_seconds=2):
        size = Path(transcript).stat().st_size if Path(transcript).exists() else 0
        size_when_given = read_json(notes) if notes.exists() else {}
        if key in size_when_given and 0 <= size - size_when_given[key] < RECENT_BYTES:
            return False
        write_json(notes, size_when_given | {key: size})
        return True
    return None
