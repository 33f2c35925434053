"""The lessons ledger: a first occurrence is only logged; a second one needs a guard."""

from forge.lessons.api import Logged, get_lesson, list_lessons, log_incident, update_lesson
from forge.lessons.ledger.lesson import Lesson

__all__ = ["Lesson", "Logged", "get_lesson", "list_lessons", "log_incident", "update_lesson"]
