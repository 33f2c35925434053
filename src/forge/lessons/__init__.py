"""The lessons ledger: a first occurrence is only logged; a second one needs a guard."""

from forge.lessons.api import (
    Logged,
    get_lesson,
    lessons_recurrence_scan,
    list_lessons,
    log_incident,
    update_lesson,
)
from forge.lessons.guards.outcome import why_untested
from forge.lessons.ledger.file import home_ledger
from forge.lessons.ledger.lesson import Lesson

__all__ = [
    "Lesson",
    "Logged",
    "get_lesson",
    "home_ledger",
    "lessons_recurrence_scan",
    "list_lessons",
    "log_incident",
    "update_lesson",
    "why_untested",
]
