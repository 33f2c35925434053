"""Ending an incident. The ending is stored first, so the rest can be done again after a kill."""

from forge.incident.ladder.rungs import KIND
from forge.incident.record import Record
from forge.incident.run import Run
from forge.remediation import Entry
from forge.timeline.events import Approved, Climbed, CutShort, RolledBack, Withheld, last
from forge.verdict.grade import grade_run
from forge.watch.context import IncidentHandle
from forge.watch.incident import CHANGING, WITH_A_PERSON, State
from forge.watch.mending.approval import APPROVAL
from forge.watch.mending.attempt_log import AttemptLog
from forge.watch.production.production import discard

NOTICES = {State.MENDED: "Mended", State.UNVERIFIED: "Not checked on users"}


def end(handle: IncidentHandle, ending: State, detail: str) -> None:
    detail = handle.watch.production.masker(detail)
    run, changing = handle.run, handle.incident.state in CHANGING
    log = AttemptLog.of(run) if run and changing and ending == State.ESCALATED else None
    if log and log.fix and log.latest(Approved) and not log.latest(RolledBack):
        deployed = f"The fix {log.fix.commit[:12]} may be deployed,"
        what = deployed if log.fix.deploys else "Its operations may have run,"
        detail += f" {what} unverified. Look at it now."
        handle.announce("Not rolled back", detail, warning=True)
    handle.change(state=State.CLOSING, ending=ending, detail=detail)
    finish(handle)


def finish(handle: IncidentHandle) -> None:
    incident, run = handle.incident, handle.run
    asked = incident.review_id or ""
    if asked.startswith(APPROVAL):
        handle.watch.queue.withdraw(asked, incident.detail)
    if incident.ending in (State.ESCALATED, State.EXPIRED) and not asked.startswith(KIND):
        _hand_over(handle, run)
    record = _write_record(handle, run) if run else None
    _keep_changed_checkouts(handle)
    discard(handle.layout)
    if record and incident.ending in NOTICES:
        lines = [incident.detail, f"The run is {record.run_id}."]
        lines += (f"{it.id}: {it.detail}" for it in record.checks)
        lines += [f"Unchecked: {', '.join(record.unchecked)}"] * bool(record.unchecked)
        if (lesson := record.lesson) and lesson.guard_due:
            due = f"A guard is due. To have one written: forge guard draft {lesson.id}"
            handle.note(due)
            lines.append(due)
        unverified = incident.ending == State.UNVERIFIED
        handle.announce(NOTICES[incident.ending], "\n".join(lines), warning=unverified)
    handle.change(state=incident.ending, detail=incident.detail)


def _keep_changed_checkouts(handle: IncidentHandle) -> None:
    production = handle.watch.production
    for checkout in filter(production.clone.was_changed, handle.layout.folder.glob("checkouts/*/")):
        (kept := production.folder / "kept" / handle.incident.id).mkdir(parents=True, exist_ok=True)
        handle.note(f"A checkout was changed, and is kept: {checkout.rename(kept / checkout.name)}")


def _hand_over(handle: IncidentHandle, run: Run | None) -> None:
    """Where the ladder did not get as far as doing so itself."""
    incident, id = handle.incident, f"{KIND}-{handle.incident.id}"
    if not handle.watch.queue.find(id):
        lines = [incident.detail, *([f"The run is in {run.folder}."] if run else [])]
        data = {"incident_id": incident.id, "run_id": incident.run_id, "alert": incident.alert}
        entry = Entry(
            id=id,
            kind=KIND,
            title=f"{handle.title} is not mended",
            report="\n".join([*lines, "Retry, and Forge takes it up the ladder."]),
            data=data | {"use_case": handle.watch.production.use_case.name},
        )
        handle.watch.handovers.add(entry)
    handle.change(review_id=id)


def _write_record(handle: IncidentHandle, run: Run) -> Record:
    incident, log = handle.incident, AttemptLog.of(run)
    if not last(log.events, Climbed):
        if incident.ending == State.ESCALATED:
            run.timeline.append(CutShort(verdict="error", reason=incident.detail))
        elif log.fix:
            run.timeline.append(Withheld(reason=f"Not deployed. {incident.detail}"))
        elif grade_run(log.events).verdict == "error":
            run.timeline.append(CutShort(verdict="aborted", reason=incident.detail))
        left = incident.review_id if incident.ending in WITH_A_PERSON else None
        run.timeline.append(Climbed(learned=(), review_id=left))
    return run.write_record()
