"""The dashboard's pages. Each reads the disk, so the server calls them off its loop."""

import base64
import copy
import hashlib
import math
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from forge import home, pages
from forge.assets.audit.known_fixes import asset_skills
from forge.assets.audit.recipes import KIND as ASSET
from forge.assets.review import handover
from forge.assets.review.contact_sheet import preview_of
from forge.authoring.generate.kinds.table import KINDS
from forge.campaign import page, wording
from forge.campaign.folder import CampaignFolder
from forge.dashboard import actions, archive, run_page, stacks
from forge.dashboard.archive import NotFound
from forge.errors import ForgeError
from forge.incident.record import EXIT_CODES
from forge.lessons import Lesson, home_ledger, list_lessons
from forge.pages.chart import duration
from forge.remediation import Entry, ReviewQueue

PAGE = 50
LATEST_RUNS = 6
MOST_RECURRENCES = 10
# Where a recurrence's note goes on to its own cause, or to its own fix.
NOTE_PARTS = re.compile(r" \| (?=(?:Root cause|Fix): )", re.IGNORECASE)
SCRIPT = Path(__file__).with_name("dashboard.js")
Query = Mapping[str, str]


def _render(name: str, section: str, **values: Any) -> str:
    return pages.render(f"dashboard/{name}.html", section=section, duration=duration, **values)


def door(message: str) -> str:
    """The same at every address, so it tells nothing of what is behind it."""
    script = SCRIPT.read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _render("door", "", message=message, script=script, digest=digest)


def problem(title: str, message: str) -> str:
    return _render("problem", "none", title=title, message=message)


def index(query: Query) -> str:
    cards = [stacks.card(location) for location in stacks.locations().values()]
    cards.sort(key=lambda card: all(it["state"] == "down" for it in card["stacks"]))
    return _render(
        "stacks",
        "stacks",
        cards=cards,
        steps=actions.STEPS,
        runners=actions.RUNNERS,
        kinds=KINDS,
        calls=list(_calls_for_a_person()),
        runs=_latest(),
    )


def stack_now(query: Query, key: str) -> str:
    return _render("stack-now", "stacks", stacks=stacks.live(stacks.location(key)))


def latest_runs(query: Query) -> str:
    return _render("latest-runs", "stacks", runs=_latest())


def runs(query: Query) -> str:
    asked = {key: query.get(key, "") for key in ("in", "verdict", "q")}
    source = archive.source(asked["in"])
    before, filtered = query.get("before", ""), asked["verdict"] or asked["q"].strip()
    # Only a filter needs every record.
    matches = sum(1 for _ in source.search(asked["verdict"], asked["q"])) if filtered else None
    shown = list(islice(source.search(asked["verdict"], asked["q"], before), PAGE + 1))
    return _render(
        "runs",
        "runs",
        runs=shown[:PAGE],
        older=asked | {"before": shown[PAGE - 1]["run_id"]} if len(shown) > PAGE else None,
        paged="before" in query,
        asked=asked,
        matches=matches,
        total=len(source.ids()),
        sources=archive.sources(),
        verdicts=EXIT_CODES,
    )


def run(query: Query, run_id: str) -> str:
    return run_page.render(archive.source(query.get("in", "")).run(run_id), in_dashboard=True)


def campaigns(query: Query) -> str:
    listed: list[dict[str, Any]] = []
    known = CampaignFolder.known(unlisted := list[str]())
    for folder in sorted(known, key=lambda it: it.manifest_path.stat().st_mtime, reverse=True):
        try:
            report, problems = archive.campaign_report(folder)
            listed.append({"folder": folder, "report": report, "problems": problems})
        except ForgeError as error:
            listed.append({"folder": folder, "report": None, "problems": [str(error)]})
    return _render("campaigns", "campaigns", campaigns=listed, unlisted=unlisted, words=wording)


def campaign(query: Query, campaign_id: str) -> str:
    folder = next((it for it in CampaignFolder.known() if it.id == campaign_id), None)
    if not folder:
        raise NotFound("There is no such campaign under this home.")
    report, problems = archive.campaign_report(folder)
    return page.render(report, wording.shown_k(report), folder.id, problems)


def lessons(query: Query) -> str:
    newest = sorted(
        list_lessons(file=home_ledger(), free_form=True),
        key=lambda lesson: lesson.latest,
        reverse=True,
    )
    ledger, asked = sorted(newest, key=lambda lesson: not lesson.waits), query.get("q", "")
    found = [it for it in ledger if _mentions(it, asked.lower().split())]
    count, typed = max(1, math.ceil(len(found) / PAGE)), query.get("page", "")[:9]
    number = min(max(1, int(typed) if typed.isdecimal() else 1), count)
    return _render(
        "lessons",
        "lessons",
        ledger=ledger,
        lessons=found[(number - 1) * PAGE : number * PAGE],
        asked=asked,
        matches=len(found),
        page=number,
        pages=count,
        most_recurrences=MOST_RECURRENCES,
        parts_of=lambda note: filter(None, NOTE_PARTS.split(note)),
        today=datetime.now(UTC).date(),
    )


def _mentions(lesson: Lesson, words: list[str]) -> bool:
    own = lesson.id, *lesson.aliases, lesson.title, lesson.root_cause, lesson.fix, lesson.guard
    text = " ".join([*own, lesson.free_text, *(it.note for it in lesson.recurrences)]).lower()
    return all(word in text for word in words)


def skills(query: Query) -> str:
    found = asset_skills().all(problems := list[str]())
    listed = sorted(found, key=lambda it: (-it.successes - it.failures, it.id))
    return _render("skills", "skills", skills=listed, problems=problems)


def review(query: Query) -> str:
    entries = ReviewQueue().entries(decided_too=True, unreadable=(problems := list[str]()))
    waiting = [entry for entry in entries if not entry.decision]
    decided = sorted((it for it in entries if it.decision), key=lambda it: it.decided or "")
    return _render(
        "review",
        "review",
        waiting=[(entry, _attempts(entry)) for entry in waiting[:PAGE]],
        more=max(0, len(waiting) - PAGE),
        decided=decided[::-1][:PAGE],
        seen=handover.seen,
        problems=problems,
    )


def review_entry(query: Query, entry_id: str) -> str:
    found = entry(entry_id)
    return _render(
        "entry-page", "review", entry=found, attempts=_attempts(found), seen=handover.seen
    )


def entry(entry_id: str) -> Entry:
    if not (found := ReviewQueue().find(entry_id)):
        raise NotFound(f"There is no review entry {entry_id}.")
    return found


def picture(entry_id: str, number: int) -> bytes:
    """Only what an entry names, and only once it is drawn anew as a JPEG."""
    images = (
        handover.pictures_of(it, retried_too=True) if (it := entry(entry_id)).kind == ASSET else []
    )
    image = images[number] if number < len(images) else None
    if not image or not (preview := preview_of(image)):
        raise NotFound("That attempt has no picture.")
    return preview.read_bytes()


def _attempts(entry: Entry) -> list[dict[str, Any]]:
    """A shot's rounds of attempts, oldest first. Any other kind of entry is shown by its report."""
    if entry.kind != ASSET:
        return []
    images = enumerate(handover.pictures_of(entry, retried_too=True))
    latest, *earlier = copy.deepcopy([entry.data, *entry.data.get("retried", [])])
    for attempt in (it for made in (latest, *earlier) for it in made.get("attempts", [])):
        attempt["number"], attempt["image"] = next(images)
        attempt["name"] = handover.title_of(attempt["tier"], attempt.get("root_cause", ""))
    every = [it for made in (*earlier, latest) for it in made.get("attempts", [])]
    for before, attempt in zip(every[:1] + every, every, strict=False):
        attempt["changes"] = handover.changes(before["prompt"], attempt["prompt"])
    return [*earlier, latest] if every else []


def _latest() -> list[dict[str, Any]]:
    return list(islice(archive.Source("", home.runs()).search(), LATEST_RUNS))


def _waiting_for_review() -> int:
    return len(ReviewQueue().entries(unreadable=(damaged := list[str]()))) + len(damaged)


def _calls_for_a_person() -> Iterator[tuple[str, str]]:
    """A file that cannot be read calls for one too."""
    counts: list[tuple[str, str, Callable[[], int]]] = [
        ("/review", "Waiting for review", _waiting_for_review),
        (
            "/lessons",
            "Guards due",
            lambda: sum(it.guard_due for it in list_lessons(file=home_ledger())),
        ),
    ]
    for link, said, count in counts:
        try:
            if number := count():
                yield link, f"{said}: {number}"
        except ForgeError:
            yield link, f"{said}: unknown"
