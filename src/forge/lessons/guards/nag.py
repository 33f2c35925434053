"""The weekly reminder of lessons that are due a guard."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from forge import notify
from forge.lessons.ledger.file import read
from forge.lessons.ledger.lesson import Lesson
from forge.lessons.ledger.text import shorten
from forge.lessons.project import recall, remember, state_file
from forge.lessons.search.selection import by_urgency
from forge.store import locked

_DONE = "nagged_week"


@dataclass(frozen=True)
class Nag:
    due: tuple[Lesson, ...]
    message: str | None = None  # None when there is nothing to say today
    delivery: notify.Delivery | None = None


def nag(path: Path, today: date, *, now: bool = False) -> Nag:
    due = tuple(lesson for lesson in by_urgency(read(path).lessons(), today) if lesson.guard_due)
    if not path.exists():
        return Nag(due)
    week = today - timedelta(days=today.isoweekday() % 7)  # its Sunday
    with locked(state_file(path, _DONE)):
        done = recall(path, _DONE)
        if done == week and not now:
            return Nag(due)
        if not due:
            # A quiet Sunday was not a missed one: what falls due on Tuesday waits for the next.
            remember(path, _DONE, done if now else week)
            return Nag(due)
        # Forgotten until it has gone out, so that a failure or a kill is tried again.
        remember(path, _DONE, None)
        title, body = compose(due, path, today)
        delivery = notify.send(title, body, warning=True)
        if delivery.status != "failed":
            remember(path, _DONE, week)
    return Nag(due, f"{title}\n\n{body}", delivery)


def compose(due: Sequence[Lesson], path: Path, today: date) -> tuple[str, str]:
    counted = "1 lesson is" if len(due) == 1 else f"{len(due)} lessons are"
    lines = []
    for lesson in due:
        facts = f"{lesson.why_due}, last on {lesson.last_seen}"
        if lesson.status_on(today) == "overdue":
            facts += (
                f"; overdue since {lesson.guard_target}" if lesson.guard_target else "; overdue"
            )
        lines.append(f"- {lesson.id}: {shorten(lesson.title, 200)} ({facts})")
    offer = (
        "Want guards drafted? Pick the ones that deserve one and tell your coding agent: "
        '"Draft a guard for ID; `forge lessons show ID` has the cause." Nothing is built unasked. '
        "To decline one: `forge lessons update ID --guard-status not-needed`."
    )
    return f"{counted} due a guard in {path.parent.name}/{path.name}", "\n".join(
        [*lines, "", offer]
    )
