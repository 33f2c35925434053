"""A proposal that a person has accepted, as the first fix that a new incident tries."""

from forge.agents.responder import Responder
from forge.agents.responders.scripted import Scripted
from forge.incident.ladder.replay import Replay
from forge.remediation import Decision, Proposal
from forge.stack.git.repository import DoesNotApply, Repository
from forge.store import read_text
from forge.watch.context import IncidentHandle
from forge.watch.incident import State
from forge.watch.mending.attempt_log import AttemptLog


def accepted_proposal(
    handle: IncidentHandle, repository: Repository, base: str
) -> Proposal[Responder] | None:
    """It goes through CI and approval again, since what is deployed may have moved on."""
    watch, earlier = handle.watch, handle.incident.retry_of
    if not (proposed := watch.store.get(earlier or "")) or proposed.state != State.PROPOSED:
        return None
    entry, run = watch.queue.find(proposed.review_id or ""), IncidentHandle(watch, proposed).run
    if not (entry and entry.decision == Decision.ACCEPTED and run):
        return None
    if not (fix := (log := AttemptLog.of(run)).fix):
        return None
    made_on, rca = entry.data["base"], read_text(run.folder / "rca.md")
    patch = repository.diff(made_on, fix.commit) if fix.deploys else b""
    try:
        repository.patched(base, patch, "The proposal")
    except DoesNotApply:
        return None
    if log.requested:
        replay = Replay(repository, made_on, [f"ops {it}" for it in log.requested])
        replay.edit(fix.commit if fix.deploys else made_on)
        patch = replay.script.encode(errors="surrogateescape")
    return Proposal(Scripted(patch, entry.id, rca, fix.note, is_script=bool(log.requested)))
