"""`forge lessons list`, `show`, `search` and `context`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from forge.cli import lessons_options as opt
from forge.cli import lessons_output as out
from forge.cli.json_option import AsJson
from forge.cli.terminal import say, say_json, tell
from forge.errors import BadInput, ForgeError
from forge.lessons import Lesson, list_lessons, times
from forge.lessons.api import require
from forge.lessons.ledger import locate, read


def list_(
    due: Annotated[bool, typer.Option("--due", help="Only those that are due a guard.")] = False,
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """List the lessons, in the ledger's order."""
    lessons = list_lessons(file=opt.ledger_to_read(file))
    _table([lesson for lesson in lessons if lesson.guard_due or not due], as_json)


def show(id: opt.Id, file: opt.File = None, as_json: AsJson = False) -> None:
    """Print one lesson whole."""
    ledger, today = read(locate(file)), times.today()
    index = require(ledger, id)[0]
    entry, lesson = ledger.entry(index), ledger.lesson(index)
    if as_json:
        say_json(out.details(lesson, today) | {"markdown": entry.text})
        return
    if (status := lesson.status_on(today)) != lesson.guard_status:
        entry = entry.with_field("guard_status", status)
    say(entry.text.rstrip().replace(entry.newline, "\n"))
    if lesson.guard_due:
        tell("\n" + out.standing(lesson))


def search(
    words: Annotated[list[str], typer.Argument(help="Plain words, all of which must occur.")],
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """Find lessons by any text in them."""
    from forge.lessons import reading

    if not "".join(words).strip():
        raise BadInput("Give a word to search for. `forge lessons list` shows every lesson.")
    _table(reading.search(read(opt.ledger_to_read(file)), " ".join(words)), as_json)


def context(
    paths: Annotated[
        list[str] | None,
        opt.text_option("--path", "Put lessons about this file or folder first.", "PATH"),
    ] = None,
    max_chars: Annotated[int, typer.Option(min=0, metavar="N", help="Print no more.")] = 4000,
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """Print the lessons that matter most, for a coding agent."""
    from forge.lessons import reading
    from forge.lessons.project import root_of

    ledger, today = locate(file), times.today()
    try:
        lessons = list_lessons(file=ledger)
    except ForgeError as error:
        if as_json:
            raise
        # This runs as a hook, where a failing exit code would block the agent.
        tell(f"forge: {error}")
        return
    # A path may be given from the root, from the current folder, or whole.
    wanted = [os.path.relpath(Path(path).resolve(), root_of(ledger)) for path in paths or []]
    ranked = reading.ranked(lessons, today, [*wanted, *(paths or [])])
    text, shown = reading.briefing(ranked, max_chars)
    if as_json:
        say_json([out.details(lesson, today) for lesson in shown])
    else:
        say(text, end="")


def _table(lessons: Sequence[Lesson], as_json: bool) -> None:
    today = times.today()
    if as_json:
        say_json([out.row(lesson, today) for lesson in lessons])
        return
    if not lessons:
        tell("No lessons found.")
        return
    rows = [("ID", "SEEN", "LAST", "GUARD", "TITLE")]
    for one in lessons:
        status = one.status_on(today) + (" (due)" if one.guard_due else "")
        rows.append((one.id, str(one.seen_count), one.last_seen, status, one.title))
    widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
