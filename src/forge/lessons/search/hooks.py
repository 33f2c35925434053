"""Coding agents' hooks: where each agent is told to call Forge, and the answer to its call."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from forge import home
from forge.errors import ForgeError
from forge.lessons.ledger.file import read
from forge.lessons.ledger.known import known_lessons, lesson_of
from forge.lessons.search import selection
from forge.lessons.search.ranking import FAILURE, FEW, LONGEST_PATH, Ranking
from forge.store import locked, read_json, write_json

EVENT_MB = 64
START_CHARS = 4000
# How far back in its transcript an agent is taken to remember a lesson.
RECENT_BYTES = 300_000
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.M)
_ANY_FAILURE = re.compile(
    r"\b(?:tests?|run|line|file|traceback|recent|call|last|exit|code|status|fail|assert\w*|got|want"
    r"|expected|found|passed|ok|npm|err|python|pytest|return|self|info|warning|site-packages|lib"
    r"|usr|venv|home|src|app|output|process)\b",
    re.I,
)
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


AGENTS = {
    "claude-code": Hooks(
        ".claude/settings.json",
        {
            "SessionStart": "",
            "PreToolUse": "Edit|MultiEdit|Write|NotebookEdit",
            "PostToolUseFailure": "Bash",
        },
        '"${CLAUDE_PROJECT_DIR:-.}"',
        10,
    ),
    "codex": Hooks(
        ".codex/hooks.json",
        {"SessionStart": "", "PreToolUse": "apply_patch", "PostToolUse": "Bash"},
        '"$(git rev-parse --show-toplevel || echo .)"',
        10,
    ),
    # Nothing can be added before one of its tools, so a file's lessons come when it is read.
    "gemini": Hooks(
        ".gemini/settings.json",
        {"SessionStart": "", "AfterTool": "read_file|write_file|replace|run_shell_command"},
        "$GEMINI_PROJECT_DIR",
        10_000,
        takes_text=False,
    ),
}


def answer(event: Mapping[str, Any], path: Path) -> str:
    """What to add to the agent's context. Mostly nothing."""
    if event.get("hook_event_name") == "SessionStart":
        return selection.context(path, [], START_CHARS)[0]
    given = event.get("tool_input")
    given = given if isinstance(given, dict) else {}
    command, folder = str(given.get("command", "")), Path(str(event.get("cwd") or "."))
    files = [str(given[key]) for key in ("file_path", "notebook_path") if given.get(key)]
    files += _PATCHED.findall(command) if event.get("tool_name") == "apply_patch" else []
    output = "" if files else _failure(event)
    if not files and not output:
        return ""
    ledger = read(path)
    ranking = Ranking(known_lessons(ledger))
    if files:
        whole = (folder / file.strip() for file in dict.fromkeys(files))
        names = selection.from_root((it for it in whole if len(str(it)) <= LONGEST_PATH), path)
        subject = "this file" if len(files) == 1 else "these files"
        found = ranking.about(it for it in names if not it.startswith("../"))[:FEW]
    else:
        # Tools say what went wrong at the end.
        said = _ANY_FAILURE.sub("", f"{command[:500]}\n{output[-3000:]}")
        subject, found = "this failure", ranking.alike(said, FAILURE)
    lead = f"Past lessons that may bear on {subject} ({', '.join(it.id for it in found)})"
    if not found or not _note_if_new(lead, event):
        return ""
    return f"{lead}:\n" + "".join(selection.whole(lesson_of(ledger, it)) for it in found)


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


def _note_if_new(lead: str, event: Mapping[str, Any]) -> bool:
    """Note that the agent gets these lessons now. False if it was just given them.

    The transcript cannot tell: agents write it late, and run several hooks at once.
    """
    if not (transcript := str(event.get("transcript_path") or "")):
        return True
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
