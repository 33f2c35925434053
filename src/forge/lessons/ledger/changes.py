"""What logging and updating do to an entry. The time and the key are given."""

import os
from collections.abc import Mapping

from forge.lessons.ledger import fields
from forge.lessons.ledger.entry import Entry, bullet, new_entry
from forge.lessons.ledger.fields import REQUIRED, SECTIONS, SETTLED
from forge.lessons.ledger.lesson import Lesson, is_count
from forge.lessons.ledger.text import clean, escape_inline, is_blank, one_line, unescape_block
from forge.lessons.ledger.times import given_time, has_clock, is_after, read_time, with_clock
from forge.masking import Masker

Values = Mapping[str, str]  # by the name of a field or a section, or "title"

_FLAGS = {"blast_radius": "--blast", "guard_target": "--target-date", "guard_proved": "proof"}
_NOTHING = ("none", "n/a")
_UNSETTLED = dict.fromkeys(SETTLED.values(), "")


def given(**values: str | None) -> dict[str, str]:
    """Check and tidy what a caller passed. Empty and `tbd` values count as not passed."""
    checked = {}
    for name, value in values.items():
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        text = without_secrets(clean(value or "", flag))
        if not text or (is_blank(text) and name != "title"):
            continue
        text = text if name in SECTIONS else one_line(text)
        if name == "blast_radius":
            text = fields.given_blast(text)
        elif name == "guard_status":
            text = fields.given_status(text)
        elif name == "guard_target":
            text = given_time(text, flag)[:10]
        checked[name] = text
    return checked


def without_secrets(text: str) -> str:
    """The ledger is committed, so it is for everyone who can read the repository."""
    return (Masker.of_model_keys() | Masker.of_variables(os.environ))(text)


def first_occurrence(id: str, values: Values, time: str, key: str, newline: str) -> Entry:
    written = dict.fromkeys(REQUIRED, "tbd")
    written |= {"incident_id": id, "seen_count": "1", "first_occurrence": key}
    written |= {"first_seen": time[:10], "last_seen": time[:10]}
    written |= {k: v for k, v in values.items() if k not in SECTIONS and k != "title"}
    if since := SETTLED.get(written["guard_status"]):
        written[since] = time
    return new_entry(with_clock(time), values["title"], written, values, newline)


def later_occurrence(
    entry: Entry, lesson: Lesson, values: Values, time: str, key: str, *, just_now: bool
) -> Entry:
    """Count a repeat. What it says differently goes in its bullet, so nothing is overwritten."""
    notes, changes = [], dict(values)
    if (title := changes.pop("title")) != lesson.title:
        notes.append(title)
    for name in ("root_cause", "fix"):
        known = entry.section(name)
        if name in changes and not is_blank(known) and (text := changes.pop(name)) not in known:
            notes.append(f"{SECTIONS[name]}: {one_line(text)}")
    for name in ("doctrine", "eval_check", "guard", "guard_status", "prevention"):
        if changes.get(name, "").lower() in _NOTHING and getattr(lesson, name) != "tbd":
            del changes[name]
    if "prevention" in changes and (span := entry.statement("prevention")):
        earlier = unescape_block(entry.text[slice(*span)])
        if not is_blank(earlier) and earlier != changes["prevention"]:
            notes.append(f"Prevention until then: {one_line(earlier)}")
    if _narrows(changes.get("blast_radius"), lesson.blast_radius):
        notes.append(f"Blast radius this time: {changes.pop('blast_radius')}")
    for name in ("doctrine", "eval_check", "blast_radius", "guard"):
        earlier = getattr(lesson, name)
        if changes.get(name, earlier) != earlier and earlier.lower() not in ("tbd", *_NOTHING):
            notes.append(f"{name} until then: {earlier}")

    status = changes.get("guard_status")
    repeated = status == lesson.guard_status or (status in SETTLED and lesson.guard_failed)
    if repeated and not _names_another_guard(entry, changes):
        # A script that repeats its old flags ships nothing new, and mends no failed guard.
        del changes["guard_status"]
    if _came_after_guard(lesson, time, just_now):
        notes.append(_did_not_hold(lesson))
        reopened = {"guard_status": "proposed", "guard_failed": time, "guard_proved": ""}
        for name, value in (reopened | _UNSETTLED).items():
            entry = entry.with_field(name, value)
    entry = counted(
        entry,
        lesson.seen_count + 1,
        min(lesson.first_seen, time[:10]),
        max(lesson.last_seen, time[:10]),
    )
    entry = entry.with_bullets([bullet(with_clock(time), key, " | ".join(notes))])
    return updated(entry, changes, max(time, lesson.latest))


def _narrows(blast: str | None, known: str) -> bool:
    """Whether a repeat reports less than the worst that the lesson has done."""
    if blast is None or blast == known:
        return False
    return fields.blast_rank(blast) < fields.blast_rank(known) or known.startswith(blast)


def _came_after_guard(lesson: Lesson, time: str, just_now: bool) -> bool:
    """Whether an occurrence came after the guard, and is not a late report from before it."""
    if lesson.guard_status not in SETTLED:
        return False
    since = lesson.guard_settled
    if since is None:  # Settled by hand, so at some time after the last occurrence.
        return just_now or not is_after(lesson.latest, time)
    if just_now or (has_clock(time) and has_clock(since)):
        return not is_after(since, time)  # Within one minute, the order of the calls decides.
    return is_after(time, since)


def _did_not_hold(lesson: Lesson) -> str:
    since = f" on {lesson.guard_settled[:10]}" if lesson.guard_settled else ""
    if lesson.guard_status == "shipped":
        return f"The guard did not hold: {lesson.guard} had shipped{since}."
    return f"The guard did not hold: it had been marked not-needed{since}."


def counted(entry: Entry, count: int, first_seen: str, last_seen: str) -> Entry:
    """Set the count and the dates. An unreadable old value stays on as a note."""
    values = {"seen_count": str(count), "first_seen": first_seen, "last_seen": last_seen}
    for name, value in values.items():
        old = entry.value(name)
        readable = is_count(old) if name == "seen_count" else read_time(old)
        note = None if readable or is_blank(old) else f" (was: {old}){entry.fields[name].note}"
        entry = entry.with_field(name, value, note)
    return entry


def updated(entry: Entry, values: Values, time: str) -> Entry:
    """Set fields and sections. A status that settles the lesson does so as of `time`."""
    changes = dict(values)
    if _names_another_guard(entry, changes):
        changes.setdefault("guard_proved", "")  # The proof was of another guard.
    if status := changes.get("guard_status"):
        changes |= _UNSETTLED
        if status in SETTLED:
            changes |= {SETTLED[status]: time, "guard_failed": ""}
    for name, value in changes.items():
        if name == "title":
            entry = entry.with_title(value)
        elif name in SECTIONS:
            entry = entry.with_section(name, value)
        elif name == "guard":
            path, used = fields.split_value(name, value)
            entry = entry.with_field(name, path, escape_inline(value[used:]) or None)
        else:
            entry = entry.with_field(name, value)
    return entry


def _names_another_guard(entry: Entry, values: Values) -> bool:
    given = values.get("guard")
    return given is not None and fields.split_value("guard", given)[0] != entry.value("guard")
