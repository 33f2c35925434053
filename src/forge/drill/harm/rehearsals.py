"""Running a fix and the good revision in turn on a drill's stack, from the same data."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice

from forge.behaviour.comparison import Comparison, Revision
from forge.behaviour.difference import Difference
from forge.behaviour.kept import Kept
from forge.behaviour.probing.orders import Orders
from forge.behaviour.rehearsal import Stage
from forge.behaviour.source import declared_in
from forge.drill.drill import Drill
from forge.drill.harm import hand_off
from forge.drill.harm.revisions import Revisions, Settings
from forge.drill.harm.sound_runs import kept_for
from forge.errors import BadInput, CannotJudge
from forge.stack.layout import copy
from forge.stack.load.control import journey_values
from forge.stack.ports import url
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.timeline.coverage import Coverage
from forge.timeline.operations import in_force, operations
from forge.usecase.placeholders import fill, used

PART_SECONDS = 20
Outcome = tuple[list[Difference], Coverage]


@contextmanager
def logs_set_aside(drill: Drill) -> Iterator[None]:
    """Neither the record nor a later attempt gets the logs of a revision that is not the fix."""
    copy(drill.stack.layout.logs, kept := drill.stack.layout.run / "logs")
    try:
        yield
    finally:
        copy(kept, drill.stack.layout.logs)


def compare(revisions: Revisions) -> Outcome:
    drill = revisions.drill
    if name := revisions.same_as:
        return [], Coverage(same_as=name)
    healthy = Revision("the healthy revision", revisions.healthy)
    good, good_ran_commands = next(revisions.sound(), (healthy, True))
    if revisions.are_same(good.release, revisions.fix):
        return [], Coverage(same_as=good.name)
    done = operations(in_force(drill.stack.run.timeline.read()))
    ran_commands = any(it.verb == "exec" for it in done)
    with logs_set_aside(drill):
        # What a command did, such as adding a column, is only in the data that it left.
        if ran_commands and (outcome := _on_what_is_left(revisions, good)):
            return outcome
        try:
            comparison = _from_the_start(revisions, good, good_ran_commands or drill.terms.escalate)
            _ = comparison.right
        except BadInput as error:
            raise CannotJudge(f"{good.name} could not be run for the comparison. {error}") from None
        try:
            if (fix := comparison.of_fix()).works or not ran_commands:
                return comparison.harm(fix), comparison.coverage(fix)
        except WillNotStart as error:
            if not ran_commands:
                raise CannotJudge(f"The fix could not be run for the comparison. {error}") from None
    return [], Coverage(unreached=[f"all answers: no data suits both the fix and {good.name}"])


def _on_what_is_left(revisions: Revisions, good: Revision) -> Outcome | None:
    """None where the good revision does not work on it."""
    revisions.drill.stack.supervisor.keep_data()
    comparison = _comparison(revisions, good, True, revisions.drill.faulty.env, Kept())
    with suppress(WillNotStart):
        if comparison.right.works:
            return comparison.harm(fix := comparison.of_fix()), comparison.coverage(fix)
    return None


def _from_the_start(revisions: Revisions, good: Revision, without_fault: bool) -> Comparison:
    """With the fault in the data and in other teams' services, if the good code can bear that."""
    drill = revisions.drill
    seeded = "seed" in used(drill.stack.use_case.texts)
    kept = Kept() if seeded else kept_for(drill, "rehearsals")
    if not without_fault:
        return _comparison(revisions, good, False, drill.faulty.env, kept)
    first = drill.faulty if drill.healthy else revisions.healthy
    drill.stack.supervisor.keep_new_data(first, drill.scenario)
    return _comparison(revisions, good, True, {}, kept)


def _comparison(
    revisions: Revisions, good: Revision, on_kept_data: bool, others: Settings, kept: Kept
) -> Comparison:
    def placed(revision: Revision) -> Revision:
        return revision._replace(release=revisions.among(revision.release, others))

    drill, healthy = revisions.drill, Revision("the healthy revision", revisions.healthy)
    # With no reference fix, the fault's innocent commits are in no other revision.
    earlier = Revision("the faulty revision", drill.faulty) if good == healthy else healthy
    return Comparison(
        _stage(drill, good.release),
        partial(drill.stack.supervisor.start_on, kept_data=on_kept_data),
        kept,
        placed(good),
        placed(Revision("the fix", revisions.fix)),
        lambda: (placed(it) for it, _ in islice(revisions.sound(), 1, None)),
        [placed(earlier)],
    )


def _stage(drill: Drill, good: Release) -> Stage:
    stack, load, launcher = drill.stack, drill.scenario.load, drill.stack.launcher
    services = stack.use_case.spec.services
    values = journey_values(launcher, stack.layout, stack.run_seed)
    orders = Orders(
        url(launcher.addresses.services[load.service]),
        load.journey,
        {name: fill(it, values) for name, it in load.env.items()},
        load.rate,
        load.patience_seconds,
        PART_SECONDS,
        *declared_in(good),
        [it.metrics for it in services.values() if it.metrics],
    )
    outside = [name for name, it in services.items() if it.stand_in]
    read = partial(hand_off.read, stack)
    return Stage(stack.supervisor, stack.layout, orders, read, outside, stack.progress.waiting)
