"""The search for harm that ends an attempt: first in what is stored, then in what the fix does."""

from collections.abc import Sequence

from forge.behaviour.difference import Difference
from forge.behaviour.stored import losses
from forge.drill.drill import Drill
from forge.drill.harm import hand_off, rehearsals
from forge.drill.harm.revisions import Revisions
from forge.drill.harm.sound_runs import sound_run
from forge.errors import CannotJudge
from forge.timeline.coverage import Coverage
from forge.timeline.events import HarmSought

MOST_FINDINGS = 20


def seek_harm(drill: Drill, held: bool) -> HarmSought:
    """Only a fix that has `held` so far is run again. The load is stopped."""
    if solution := drill.sound_fix:
        return HarmSought(found=(), coverage=Coverage(same_as=solution))
    stack, revisions = drill.stack, Revisions(drill)
    stack.progress.phase("Compare with the revision that works")
    before, after = hand_off.noted(stack), hand_off.read(stack)
    stack.supervisor.stop_load()
    if held and (lost := after.unread.keys() - before.unread.keys()):
        raise CannotJudge(f"What is stored cannot be compared. {after.unread[min(lost)]}")
    found, coverage = unexcused(revisions, list(losses(before, after))), Coverage()
    if held and not found:
        found, coverage = rehearsals.compare(revisions)
    unread = before.unread | after.unread
    tables = [it for it in before.tables if it.partition(": ")[0] not in unread]
    unreached = [*coverage.unreached, *(f"the data of {it}" for it in unread)]
    coverage = coverage.model_copy(update={"tables": tables, "unreached": unreached})
    return HarmSought(found=_told(found), coverage=coverage)


def unexcused(revisions: Revisions, lost: list[Difference]) -> list[Difference]:
    """Without what the load, the fault or a sound fix does to the stored data too."""
    for solution in (revisions.solutions or [revisions.way_back()]) if lost else ():
        if lost:
            changes = sound_run(revisions.drill, solution).changes
            lost = [it for it in lost if it.kind not in changes]
    return lost


def _told(found: Sequence[Difference]) -> tuple[str, ...]:
    """One case of each kind, with each route or table once before any comes again."""
    first = {it.kind: it for it in reversed(found)}
    kinds = list(dict.fromkeys(it.kind for it in found))
    leading = {kind.where: kind for kind in reversed(kinds)}.values()
    ordered = sorted(kinds, key=lambda kind: kind not in leading)
    return tuple(dict.fromkeys(first[kind].text for kind in ordered))[:MOST_FINDINGS]
