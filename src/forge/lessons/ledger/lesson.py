"""A lesson as a value, and the rule that says when it is due a guard."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from forge.lessons.ledger.entry import Entry
from forge.lessons.ledger.fields import SETTLED, level_of, status_of
from forge.lessons.ledger.text import is_blank, one_line, unescape_inline
from forge.lessons.ledger.times import DAY, day, is_after, read_time

_TARGET = rf"\b(?:target|by|due|before|until|deadline|eta)\b(?:\W+(?:date|is|of|on))*\W+({DAY})"


@dataclass(frozen=True)
class Occurrence:
    time: str
    key: str
    note: str


@dataclass(frozen=True)
class Lesson:
    """One entry of the ledger. A missing field reads as `tbd`; times are ISO 8601, in UTC."""

    id: str
    title: str
    logged: str
    doctrine: str
    eval_check: str
    seen_count: int
    first_seen: str
    last_seen: str
    blast_radius: str
    guard: str
    guard_status: str
    root_cause: str
    fix: str
    prevention: str
    recurrences: tuple[Occurrence, ...]
    first_occurrence: str
    aliases: tuple[str, ...]
    guard_settled: str | None  # when it shipped, or was found not to be needed
    guard_failed: str | None  # when it happened again in spite of that
    guard_target: str | None
    guard_proved: str | None
    may_repeat: tuple[str, ...] = ()  # lessons that nobody has yet merged it with, or told it from
    guard_missing: str | None = None  # why a guard that is said to be shipped is not there
    free_text: str = ""  # What the ledger's free text says under this id.
    has_entry: bool = True

    @property
    def needs_guard(self) -> bool:
        """The rule: a second occurrence, or a high blast radius at once."""
        return self.seen_count >= 2 or level_of(self.blast_radius) == "high"

    @property
    def guard_due(self) -> bool:
        lacking = self.guard_status not in SETTLED or self.guard_failed or self.guard_missing
        return self.needs_guard and bool(lacking)

    @property
    def waits(self) -> bool:
        """For a guard, or for somebody to say whether it is a repeat."""
        return self.guard_due or bool(self.may_repeat)

    @property
    def latest(self) -> str:
        return max(self.last_seen, self.logged, *(seen.time for seen in self.recurrences))

    @property
    def why_due(self) -> str:
        reasons = ["seen once" if self.seen_count == 1 else f"seen {self.seen_count} times"]
        if level_of(self.blast_radius) == "high":
            reasons.append(f"blast radius {self.blast_radius}")
        if self.guard_failed:
            reasons.append("the guard did not hold")
        if self.guard_missing:
            reasons.append(f"marked shipped, but {self.guard_missing}")
        return ", ".join(reasons)

    @property
    def repeat_advice(self) -> str:
        return (
            f"may repeat {', '.join(self.may_repeat)}. "
            f"If so: `forge lessons merge {self.may_repeat[0]} {self.id}`. "
            f"If not: `forge lessons update {self.id} --different`."
        )

    def status_on(self, today: date) -> str:
        """The status to show: `overdue` once the target date of an unsettled guard has passed."""
        if self.guard_status in SETTLED and not self.guard_failed:
            return self.guard_status
        if self.guard_target and day(self.guard_target) < today:
            return "overdue"
        return "proposed" if self.guard_status in SETTLED else self.guard_status


def by_urgency(lessons: Iterable[Lesson], today: date) -> list[Lesson]:
    """The unguarded first; then the dangerous, the frequent, the recent."""

    def weight(lesson: Lesson) -> tuple[object, ...]:
        return (
            lesson.guard_due,
            level_of(lesson.blast_radius) == "high",
            bool(lesson.guard_failed) or lesson.status_on(today) == "overdue",
            lesson.seen_count,
            lesson.logged and lesson.latest,
        )

    return sorted(lessons, key=weight, reverse=True)


def split_aliases(value: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,`]+", value))


def read_lesson(entry: Entry, id: str) -> Lesson:
    def shown(text: str) -> str:
        return "tbd" if is_blank(text) else text

    recurrences = tuple(
        Occurrence(time, found["key"] or "", unescape_inline(one_line(_note(entry, found))))
        for found in entry.bullets
        if (time := read_time(found["time"]))
    )
    first, last = read_time(entry.value("first_seen")), read_time(entry.value("last_seen"))
    logged = read_time(entry.heading["time"]) or first or last or date.min.isoformat()
    times = [logged, *(seen.time for seen in recurrences)]
    count = entry.value("seen_count")
    # A merge without the driver keeps both sides' bullets, but only one side's count.
    keyed = 1 + len({seen.key for seen in recurrences} - {""})
    status = status_of(shown(entry.value("guard_status")))
    settled = read_time(entry.value(SETTLED[status])) if status in SETTLED else None
    failed = None if status in SETTLED else read_time(entry.value("guard_failed"))
    if settled:
        # A merge or a hand edit can bring in a later occurrence and leave the status alone.
        failed = max((t for t in [*times, last] if t and is_after(t, settled)), default=None)
    proof = entry.value("guard_proved")
    prevention = shown(entry.section("prevention"))
    target = read_time(entry.value("guard_target")) or _target_in(prevention, status)
    return Lesson(
        id=id,
        title=entry.title,
        logged=logged,
        doctrine=shown(entry.value("doctrine")),
        eval_check=shown(entry.value("eval_check")),
        seen_count=max(int(count), keyed) if is_count(count) else len(times),
        first_seen=(first or min(times))[:10],
        last_seen=(last or max(times))[:10],
        blast_radius=_blast(shown(entry.value("blast_radius"))),
        guard=shown(entry.value("guard")),
        guard_status=status,
        root_cause=shown(entry.section("root_cause")),
        fix=shown(entry.section("fix")),
        prevention=prevention,
        recurrences=recurrences,
        first_occurrence=entry.value("first_occurrence"),
        aliases=split_aliases(entry.value("aliases")),
        may_repeat=split_aliases(re.sub(r"(?i)^none(?!\S).*", "", entry.value("may_repeat"))),
        guard_settled=settled,
        guard_failed=failed,
        # A target from before the guard failed belonged to that guard.
        guard_target=None if target and failed and is_after(failed, target) else target,
        guard_proved=None if is_blank(proof) or proof == "none" else proof,
    )


def is_count(value: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,9}", value)) and int(value) > 0


def _note(entry: Entry, bullet: re.Match[str]) -> str:
    return entry.text[slice(*bullet.span("note"))].lstrip(" :-\u2013\u2014")


def _blast(value: str) -> str:
    level = level_of(value)
    return level + value.lstrip("`*_")[len(level) :].strip("`*_") if level else value


def _target_in(prevention: str, status: str) -> str | None:
    """A date after a word such as `by` or `target`, or one that ends a proposal."""
    found = re.findall(_TARGET, prevention, re.I)
    if not found and status == "proposed":
        found = re.findall(rf"[,;:(-] ?({DAY})[.)]*$", prevention)
    return read_time(found[-1]) if found else None
