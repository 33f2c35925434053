"""Before a person is asked: how a fix departs from the deployed revision, on a stack of its own."""

from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from forge.behaviour.comparison import Comparison
from forge.behaviour.difference import told
from forge.behaviour.kept import Kept
from forge.behaviour.rehearsal import Revision
from forge.behaviour.stored import losses
from forge.drill.harm.stage import stage_of
from forge.drill.stacks.handle import StackHandle
from forge.drill.stacks.trial import trial_stack
from forge.errors import BadInput, CannotJudge
from forge.faults.injection import load_use_case
from forge.incident.progress import Progress
from forge.masking import Masker
from forge.stack.runtimes.runtime import Release
from forge.store import read_json, write_json
from forge.usecase.live.loading import is_live_only
from forge.watch.context import IncidentHandle


@dataclass(frozen=True)
class Rehearsed:
    summary: str
    # Whether it was carried out, and nothing differed.
    clean: bool = False
    differences: list[str] = field(default_factory=list)


def rehearsed(
    handle: IncidentHandle, deployed: Release, fix: Release, kept_in: Path, masker: Masker
) -> Rehearsed | None:
    """Once for each fix. None where the use case has no services to run."""
    location, confined = handle.watch.production.use_case.location, handle.watch.sandbox.name
    if not kept_in.exists():
        if is_live_only(location):
            return None
        handle.phase("Rehearse")
        try:
            use_case = load_use_case(str(location.folder))
            with trial_stack(use_case, Progress(), confined=confined != "none") as stack:
                masker |= stack.launcher.secrets.masker
                made = _compare(stack, deployed, fix, handle)
        except (BadInput, CannotJudge) as error:
            handle.stop_if_asked()
            made = Rehearsed("the rehearsal failed", differences=[str(error)])
        write_json(kept_in, masker.document(asdict(made)))
    return Rehearsed(**read_json(kept_in))


def _compare(
    stack: StackHandle, deployed: Release, fix: Release, handle: IncidentHandle
) -> Rehearsed:
    stack.install(deployed.repository, deployed.commit)
    stage, data = stage_of(stack, stack.use_case.load, 0, deployed), stack.layout.kept_data
    stage = replace(stage, waiting=lambda _: handle.stop_if_asked())
    stage.twin.make_data(deployed, None, 0, data)
    before, start = stage.read(), partial(stage.twin.start_on, data=data)
    start(fix)
    found = list(losses(before, stage.read()))
    good = Revision("the deployed revision", deployed)
    comparison = Comparison(stage, start, Kept(), good, Revision("the fix", fix))
    found += comparison.harm(seen := comparison.of_fix())
    said = [it.replace("the good revision", good.name) for it in told(found)]
    covered = comparison.coverage(seen).model_copy(update={"tables": []})
    went = [it for own in seen.journeys for it in own]
    summary = f"rehearsed on new data: {sum(went)} of {len(went)} journeys went well; {covered}"
    return Rehearsed(summary, bool(covered.routes) and not said, said)
