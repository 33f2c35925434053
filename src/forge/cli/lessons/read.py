"""`forge lessons list`, `show`, `search` and `context`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from forge.cli.lessons import options as opt
from forge.cli.lessons import output as out
from forge.cli.output.json_option import AsJson
from forge.cli.output.terminal import say, say_json, tell
from forge.errors import BadInput, ForgeError
from forge.lessons import Lesson, get_lesson, list_lessons
from forge.lessons.ledger import times
from forge.lessons.ledger.file import locate, read
from forge.lessons.ledger.known import known_lessons, lesson_of


def list_(
    due: Annotated[
        bool, typer.Option("--due", help="Only those due a guard, and likely repeats.")
    ] = False,
    free_form: Annotated[
        bool, typer.Option("--free-form", help="In JSON, also the lessons that have no entry.")
    ] = False,
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """List the entries in the ledger's order, then the free-form lessons."""
    lessons = list_lessons(file=opt.ledger_to_read(file), free_form=True)
    lessons = [lesson for lesson in lessons if lesson.waits or not due]
    entries = [lesson for lesson in lessons if lesson.has_entry]
    _table(entries if as_json and not free_form else lessons, as_json)
    if as_json and not free_form and len(entries) < len(lessons):
        tell(f"Free-form lessons left out: {len(lessons) - len(entries)}. Add --free-form.")
    for lesson in lessons if due else ():
        if lesson.may_repeat:
            tell(f"{lesson.id} {lesson.repeat_advice}")


def show(id: opt.Id, file: opt.File = None, as_json: AsJson = False) -> None:
    """Print one lesson whole."""
    ledger, today = read(locate(file, id)), times.today()
    lesson, found = get_lesson(id, file=file), ledger.find(id)
    entry = ledger.entry(found[0]) if found else None
    if as_json:
        markdown = entry.text if entry else lesson.free_text
        say_json(out.details(lesson, today) | {"markdown": markdown})
        return
    if entry and (status := lesson.status_on(today)) != lesson.guard_status:
        entry = entry.with_field("guard_status", status)
    own = [entry.text.rstrip().replace(entry.newline, "\n")] if entry else []
    say("\n\n".join(filter(None, [*own, lesson.free_text])))
    if lesson.waits:
        tell("\n" + out.standing(lesson))


def search(
    words: Annotated[list[str], typer.Argument(help="Plain words, all of which must occur.")],
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """Find lessons by any text in them, the best match first."""
    from forge.lessons.search.ranking import Ranking

    if not "".join(words).strip():
        raise BadInput("Give a word to search for. `forge lessons list` shows every lesson.")
    ledger, query = read(opt.ledger_to_read(file)), " ".join(words)
    ranking = Ranking(known_lessons(ledger, with_intro=True))
    found = ranking.search(query.split())
    _table([lesson_of(ledger, it) for it in found], as_json)
    if not found and (closest := ranking.closest(query)):
        tell("These hold some of the words:")
        tell("\n".join(f"  {it.id}  {it.title}" for it in closest))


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
    from forge.lessons.search import selection

    ledger, today = locate(file), times.today()
    # A path may be given from the root, from the current folder, or whole.
    wanted = selection.from_root(map(Path, paths or []), ledger)
    try:
        text, shown = selection.context(ledger, [*wanted, *(paths or [])], max_chars)
    except ForgeError as error:
        if as_json:
            raise
        # This runs as a hook, where a failing exit code would block the agent.
        tell(f"forge: {error}")
        return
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
        status += " (repeat?)" if one.may_repeat else ""
        status = status if one.has_entry else "(free-form)"
        rows.append((one.id, str(one.seen_count), one.last_seen, status, one.title))
    widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
