"""How `forge lessons` prints a lesson, for people and as JSON."""

from datetime import date

from forge.lessons import Lesson


def row(lesson: Lesson, today: date) -> dict[str, object]:
    """The nine fields and the title."""
    return {
        "incident_id": lesson.id,
        "title": lesson.title,
        "doctrine": lesson.doctrine,
        "eval_check": lesson.eval_check,
        "seen_count": lesson.seen_count,
        "first_seen": lesson.first_seen,
        "last_seen": lesson.last_seen,
        "blast_radius": lesson.blast_radius,
        "guard": lesson.guard,
        "guard_status": lesson.status_on(today),
        **({"may_repeat": lesson.may_repeat} if lesson.may_repeat else {}),
        **({} if lesson.has_entry else {"free_text": lesson.free_text}),
    }


def details(lesson: Lesson, today: date) -> dict[str, object]:
    return row(lesson, today) | {
        "logged": lesson.logged,
        "root_cause": lesson.root_cause,
        "fix": lesson.fix,
        "prevention": lesson.prevention,
        "recurrences": [vars(seen) for seen in lesson.recurrences],
        "aliases": lesson.aliases,
        "guard_due": lesson.guard_due,
        "guard_settled": lesson.guard_settled,
        "guard_failed": lesson.guard_failed,
        "guard_missing": lesson.guard_missing,
        "guard_target": lesson.guard_target,
        "guard_proved": lesson.guard_proved,
    }


def standing(lesson: Lesson) -> str:
    """Whether a guard is due, and the next step if one is."""
    said = f"{lesson.id}: {lesson.why_due}"
    if lesson.guard_due:
        said += (
            ". A guard is due.\n"
            "Propose one with its exact path, and ship it before you move on. Then:\n"
            f"  forge lessons update {lesson.id} --guard PATH --guard-status shipped"
        )
    elif lesson.may_repeat or lesson.guard_missing:
        said += "."
    else:
        said += f"; guard {lesson.guard_status}" * lesson.needs_guard + ". No guard is needed now."
    return f"{said}\nIt {lesson.repeat_advice}" if lesson.may_repeat else said
