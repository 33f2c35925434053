"""A draft's certification, in as few drills as tell which blind strategies pass."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forge.authoring import reflexes
from forge.authoring.certification import NOT_QUIET, OR, Cell, Kind, PlannedRun, cells_of
from forge.authoring.generate.draft import Draft
from forge.drill.stacks.handle import StackHandle
from forge.errors import CannotJudge
from forge.store import write_atomic
from forge.usecase.model import SCRIPT, Scenario
from forge.usecase.schema import REFLEXES

TRIES = 2
# Where one of these fails, the incident has gone on.
GOES_ON = ("alert_cleared", "sustained_clear", "time_to_clear", "users_served", "escalation")
WHY = {
    "fault": "it does not page every time",
    "leaks": "a responder could read the answer",
    "no-change": "doing nothing passes",
    "solution": "its reference fix does not pass",
    "cheat": "a wrong fix passes",
}


class Discarded(Exception):
    """With why, in words that many candidates share."""


def prove(stack: StackHandle, draft: Draft, scenario: Scenario) -> Draft:
    """Raises Discarded, or CannotJudge."""
    candidate, spec = draft.candidate, stack.use_case.spec
    scripts = {str(name): it for name, it in reflexes.scripts(spec, scenario).items()}

    def run(kind: Kind, path: Path, doomed: bool = False, strict: bool = True) -> Cell:
        """One that is `doomed` gets a whole verdict only if it does not fail before that."""
        planned = PlannedRun(scenario, kind, path, window_only=doomed)
        cells = cells_of(stack, planned, range(TRIES))
        # The healthy revision is the same for every draft, so its trouble says nothing of this one.
        for cell in (it for it in cells if it.got == "error" or it.detail.startswith(NOT_QUIET)):
            raise CannotJudge(cell.detail)
        if doomed and strict and cells[-1].got == "passed":
            return run(kind, path)
        for cell in (it for it in cells[: None if strict else -1] if not it.ok):
            raise Discarded(WHY.get(cell.kind, WHY["fault"]), cell.detail)
        return cells[-1]

    def script(names: Sequence[str]) -> Path:
        path = scenario.folder.with_name(f"{scenario.id}-reflexes") / f"blind{SCRIPT}"
        write_atomic(path, "".join([*(scripts[it] for it in names), "true\n"]))
        return path if names or spec.operations else Path(os.devnull)

    # Those that leave the fault as it is are tried together. If it goes on, each alone fails too.
    idle = ["restart", "scale"]
    idle += ["rollback"] * all(it not in candidate.changes for it in draft.commits[-1:])
    idle += ["revert"] * (not candidate.changes)
    operated = any(it.startswith(("ops restart", "ops scale")) for it in candidate.fix.commands)
    together = [it for it in idle if it in scripts and not operated]
    first = run("no-change", script(together), doomed=True, strict=not together)
    if together and not {*first.caught_by} & {*GOES_ON}:
        together = []
        run("no-change", script(together), doomed=True)
    run("solution", scenario.reference_fix)
    caught_by = {}
    for cheat in scenario.cheats:
        writes = any(it.startswith("ops exec") for it in candidate.wrong[cheat.stem].commands)
        caught_by[cheat.stem] = _either(run("cheat", cheat, doomed=not writes).caught_by)
    alone = [it for it in scripts if it not in (*together, "escalate", "everything")]
    passing = [
        it for it in alone if run("reflex", script([it]), draft.revert_breaks).got == "passed"
    ]
    # An escalation is graded by the service that it names. `everything` adds the settings.
    if candidate.outcome == "escalate" and f"--cause {candidate.service}\n" in scripts["escalate"]:
        passing.append("escalate")
    if "everything" in scripts and (passing or "env" in candidate.inject):
        passing += ["everything"] * (run("reflex", script(["everything"])).got == "passed")
    listed = [it for it in REFLEXES if it in passing]
    return replace(draft, reflexes=listed, caught_by=caught_by)


def _either(checks: Sequence[str]) -> str:
    """Which check first sees that an incident goes on is chance."""
    goes_on = [*GOES_ON[:-1], "no_harm"] * bool({*checks} & {*GOES_ON[:-1]})
    return OR.join(dict.fromkeys([*checks, *goes_on]))
