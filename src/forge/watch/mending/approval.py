"""Whether a fix may go out, and what a person is shown to decide by."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forge.incident.ladder.rungs import KNOWN_FIX
from forge.remediation import Decision, Entry
from forge.watch.context import IncidentHandle
from forge.watch.incident import Pause, State
from forge.watch.mending.rehearsal import Rehearsed

APPROVAL, PROPOSAL = "approval", "proposal"
DIFF_SHOWN, RCA_SHOWN = 20_000, 4_000
OPERATIONS = "These operations run first, in this order. Forge cannot undo them."
HOLDS_A_SECRET = (
    "The change holds what looks like a secret, masked below. So the propose command was not "
    "run, and it will not be deployed unasked."
)
NO_PROBE = (
    "With no probe, Forge cannot see whether users get right answers. It can only see the alert "
    "stop, so check the service yourself afterwards."
)
DIFFERENCES = "The rehearsal showed this. Some of it may be what the fix is meant to change."
DIFFERS = "Its rehearsal was not clean."
NEVER_CHECKED = "No journey has yet checked this stored fix, as it is now, on users."


@dataclass(frozen=True)
class Fix:
    """A change that has passed CI. Its texts are masked."""

    number: int
    tier: int
    skill: str | None
    base: str
    commit: str
    branch: str
    note: str
    rca: str
    ci: str
    diff: str
    holds_a_secret: bool
    doubt: str | None = None
    deploys: bool = True
    operations: Sequence[str] = ()
    rehearsed: Rehearsed | None = None

    def report(self, title: str) -> str:
        """Markdown, which also reads well as plain text."""
        by = f"the stored fix {self.skill}" if self.tier == KNOWN_FIX else "the agent"
        diff = self.diff[:DIFF_SHOWN].rstrip("\n") or "(no change: the deploy only restarts it)"
        differences = self.rehearsed.differences if self.rehearsed else ()
        rest = len(self.diff) - DIFF_SHOWN
        lines = [
            f"A fix for {title}: {' '.join(self.note.split()) or 'it came with no note'}",
            "",
            f"- attempt {self.number}, by {by} (tier {self.tier})",
            f"- branch {self.branch}: {self.commit[:12]}, on the deployed {self.base[:12]}"
            if self.deploys
            else f"- no deploy: it only operates on {self.base[:12]}",
            f"- CI: {self.ci}",
            *([f"- {self.rehearsed.summary}"] if self.rehearsed else []),
            "- not yet tried on the running service",
            *(["", DIFFERENCES, "", _fenced("\n".join(differences))] if differences else []),
            *(["", _fenced(self.rca.strip()[:RCA_SHOWN])] if self.rca.strip() else []),
            *(["", OPERATIONS, "", _fenced("\n".join(self.operations))] if self.operations else []),
            *(["", _fenced(diff, "diff")] if self.deploys else []),
            *([f"{rest} MORE CHARACTERS ARE NOT SHOWN. Read the branch."] if rest > 0 else []),
        ]
        return "\n".join(lines) + "\n"


def entry_id(handle: IncidentHandle, attempt: int) -> str:
    """One for each attempt, so an approval is only ever of the commit that was shown."""
    return f"{APPROVAL}-{handle.incident.id}-{attempt}"


def await_approval(
    handle: IncidentHandle, fix: Fix, run_folder: Path, caveat: str | None
) -> str | None:
    """None once the fix may be deployed, or else why it never will. Until then, it pauses."""
    watch, id = handle.watch, entry_id(handle, fix.number)
    if not (entry := watch.queue.find(id)) and watch.queue.damaged(id):
        raise Pause(State.AWAITING_APPROVAL, f"Its review entry {id} cannot be read.")
    if entry and entry.decision == Decision.RETRY:
        return f"A person turned this fix down, and asked for another. {entry.note}".strip()
    if watch.propose_only or (fix.deploys and not watch.production.live.deploy):
        why_not = "Forge runs with --propose-only" if watch.propose_only else "[live] has no deploy"
        watch.queue.withdraw(id, f"{why_not} now.")
        id = f"{PROPOSAL}-{handle.incident.id}"
        handle.change(review_id=id)
        if not watch.queue.find(id):
            lead = [f"{why_not}: accepting this deploys nothing.", caveat]
            watch.queue.add(_entry(handle, id, PROPOSAL, fix, run_folder, lead))
        where = f"on the branch {fix.branch}" if fix.deploys else f"in the review entry {id}"
        raise Pause(State.PROPOSED, f"The fix is {where}.")
    if not entry and (why := _why_ask(handle, fix)):
        handle.change(review_id=id)
        entry = watch.queue.add(_entry(handle, id, APPROVAL, fix, run_folder, [why, caveat]))
    if entry and entry.decision != Decision.ACCEPTED:
        raise Pause(State.AWAITING_APPROVAL, f"Run: forge review show {id}")
    if handle.incident.state != State.DEPLOYING:
        raise Pause(State.APPROVED, "" if entry else "[live.unasked] lets it go out.")
    return None


def _why_ask(handle: IncidentHandle, fix: Fix) -> str | None:
    live, incident = handle.watch.production.live, handle.incident
    ask = "Accept, and Forge deploys it, watches, and rolls it back if it does not hold."
    if fix.operations:
        return f"Accept, and Forge carries it out and watches. {fix.doubt or ''}".strip()
    if fix.doubt:
        return f"{ask} {fix.doubt}"
    if fix.tier not in live.unasked.get(incident.alert, ()) or fix.holds_a_secret:
        return ask
    ago = time.time() - handle.watch.store.last_deploy(incident.unit)
    if ago < live.cooldown_seconds:
        return f"{ask} It asks because its last deploy was {ago:.0f} s ago, within the cool-down."
    return None


def _entry(
    handle: IncidentHandle, id: str, kind: str, fix: Fix, run_folder: Path, lead: list[str | None]
) -> Entry:
    production, incident = handle.watch.production, handle.incident
    where = (
        f"The run is in {run_folder}."
        + f"\nThe branch is in {production.clone.path}." * fix.deploys
    )
    verb = "Read" if kind != APPROVAL else "Deploy" if fix.deploys else "Run"
    return Entry(
        id=id,
        kind=kind,
        title=f"{verb} a fix for {handle.title}",
        report="\n\n".join(filter(None, [*lead, fix.report(handle.title).rstrip(), where])),
        data={
            "incident_id": incident.id,
            "run_id": incident.run_id,
            "use_case": production.use_case.name,
            "alert": incident.alert,
            **{name: getattr(fix, name) for name in ("tier", "branch", "commit", "base")},
            "repository": str(production.clone.path),
        },
    )


def _fenced(text: str, language: str = "") -> str:
    """A responder's text cannot end the block, and so cannot pass for Forge's own."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
