"""What `ops history` lists: the revisions that have run, and the changes of settings."""

import random
from bisect import bisect
from dataclasses import replace

from forge.drill.drill import Drill
from forge.errors import BadInput
from forge.incident import settings
from forge.stack.git.recent import YOUNGEST_SECONDS
from forge.stack.git.repository import Repository
from forge.stack.monitor.past import Deploy
from forge.timeline.events import Injecting, last
from forge.timeline.operations import in_force, operations
from forge.usecase import placeholders

# Of a real repository's history.
MOST_REVISIONS = 10
MOST_RECENT = 25
SHORT, SHORTEST = 7, 4


def history(drill: Drill) -> list[Deploy]:
    """Oldest first. Only ancestors of the faulty revision are in it, so never a past fix."""
    events, count = drill.stack.run.timeline.read(), len(drill.faults.commits) + 1
    if drill.healthy or drill.stack.use_case.recent:
        count = MOST_REVISIONS if drill.healthy else MOST_RECENT
    log = "log", "--first-parent", "--reverse", f"-{count}", "-z", "--format=%H %ct %s"
    listed = drill.stack.repository.git(*log, str(drill.stack.state.fault)).decode(errors="replace")
    commits = (it.split(" ", 2) for it in listed.split("\0") if it)
    entries = [Deploy(int(t), f"deploy {id[:SHORT]}  {said}", id) for id, t, said in commits]
    if drill.healthy:
        # A past outage is replayed today, whenever its commits were made.
        later = events[0].t - YOUNGEST_SECONDS - max(it.t for it in entries)
        entries = [replace(it, t=it.t + later) for it in entries]
    spec, rng = drill.stack.use_case.spec, random.Random(drill.stack.run_seed)
    for service, names in spec.operations.set_earlier.items() if spec.operations else ():
        for name in names:
            t = rng.uniform(entries[0].t, events[0].t - YOUNGEST_SECONDS)
            at = bisect(entries, t, key=lambda entry: entry.t)
            entries.insert(at, _set(t, service, name, spec.services[service].env[name]))
    injected = (last(events, Injecting) or events[0]).t
    for service, env in drill.faults.settings.items():
        if not spec.services[service].stand_in:
            entries += (_set(injected, service, *it) for it in env.items())
    for it in operations(in_force(events)):
        if it.verb != "exec" and (it.ended.ok or it.ended.left_down):
            commit = it.ended.commit
            text = f"{it.verb} {commit[:SHORT]}" if commit else it.began.command
            entries.append(Deploy(it.began.t, f"{text}  (by you)", commit))
    return entries


def _set(t: float, service: str, name: str, value: str) -> Deploy:
    change = name if placeholders.used([value]) else settings.shown(name, value)
    return Deploy(t, f"set {service} {change}", service=service)


def revision_for(entries: list[Deploy], asked: str | None, repository: Repository) -> str:
    """By default, the one that ran before the running one first did."""
    commits = [it.commit for it in entries if it.commit]
    if asked is None:
        if not (at := commits.index(commits[-1])):
            raise BadInput("No revision was deployed before this one.")
        return commits[at - 1]
    # A skill names a revision by its tree, which is the same in every run.
    found = {it for it in commits if len(asked) >= SHORTEST and it.startswith(asked.lower())}
    found = found or {it for it in commits if repository.tree_of(it) == asked}
    if len({repository.tree_of(it) for it in found}) != 1:
        known = ", ".join(it[:SHORT] for it in dict.fromkeys(commits))
        raise BadInput(f'"{asked}" is not one of the revisions in `ops history`: {known}.')
    return min(found, key=commits.index)
