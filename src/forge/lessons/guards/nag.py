"""The weekly reminder of lessons that are due a guard, or may be repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from forge import notify
from forge.lessons.api import lessons_recurrence_scan
from forge.lessons.ledger.lesson import Lesson
from forge.lessons.ledger.text import shorten
from forge.lessons.project import recall, remember, state_file
from forge.store import locked

_DONE = "nagged_week"
_OFFER = (
    "Want guards drafted? Pick the ones that deserve one and tell your coding agent: "
    '"Draft a guard for ID; `forge lessons show ID` has the cause." Nothing is built unasked. '
    "To decline one: `forge lessons update ID --guard-status not-needed`."
)


@dataclass(frozen=True)
class Nag:
    due: tuple[Lesson, ...]
    message: str | None = None  # None when there is nothing to say today
    delivery: notify.Delivery | None = None


def nag(path: Path, today: date, *, now: bool = False) -> Nag:
    due = tuple(lessons_recurrence_scan(file=path, today=today))
    if not path.exists():
        return Nag(due)
    week = today - timedelta(days=today.isoweekday() % 7)  # its Sunday
    with locked(state := state_file(path, _DONE)):
        # No Sunday was missed before the first run.
        done = recall(path, _DONE) if state.exists() or today == week else week
        if not due or (done == week and not now):
            # Nor was a quiet one: what falls due on Tuesday waits for the next.
            remember(path, _DONE, done if now else week)
            return Nag(due)
        # Forgotten until it has gone out, so that a failure or a kill is tried again.
        remember(path, _DONE, None)
        title, body = compose(due, path, today)
        delivery = notify.send(title, body, warning=True)
        if delivery.status != "failed":
            remember(path, _DONE, week)
    return Nag(due, f"{title}\n\n{body}", delivery)


def compose(waiting: Sequence[Lesson], path: Path, today: date) -> tuple[str, str]:
    due, repeats = [it for it in waiting if it.guard_due], [it for it in waiting if it.may_repeat]
    counts, parts = [], []
    if due:
        counts.append(f"{len(due)} {'lesson is' if len(due) == 1 else 'lessons are'} due a guard")
        parts += ["\n".join(_line(it, today) for it in due), _OFFER]
    if repeats:
        counts.append(f"{len(repeats)} likely {'repeat' if len(repeats) == 1 else 'repeats'}")
        parts.append("\n".join(f"- {it.id} {it.repeat_advice}" for it in repeats))
    return f"{', and '.join(counts)} in {path.parent.name}/{path.name}", "\n\n".join(parts)


def _line(lesson: Lesson, today: date) -> str:
    facts = f"{lesson.why_due}, last on {lesson.last_seen}"
    if lesson.status_on(today) == "overdue":
        facts += f"; overdue since {lesson.guard_target}" if lesson.guard_target else "; overdue"
    return f"- {lesson.id}: {shorten(lesson.title, 200)} ({facts})"
