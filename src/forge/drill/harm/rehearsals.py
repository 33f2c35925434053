"""Running a fix and the good revision in turn on a drill's stack, from the same data."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path

from forge.behaviour.comparison import Comparison
from forge.behaviour.difference import Difference
from forge.behaviour.exchange import Request
from forge.behaviour.kept import Kept
from forge.behaviour.probing.orders import Orders
from forge.behaviour.rehearsal import Revision, Stage
from forge.behaviour.source import declared_in
from forge.drill.drill import Drill
from forge.drill.harm import hand_off
from forge.drill.harm.revisions import FAULTY, HEALTHY, Revisions, Settings
from forge.drill.harm.sound_runs import kept_for
from forge.errors import BadInput, CannotJudge
from forge.stack.layout import copy
from forge.stack.load.control import journey_values
from forge.stack.ports import url
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.store import read_json
from forge.timeline.coverage import Coverage
from forge.timeline.operations import in_force, operations
from forge.usecase.model import TRAFFIC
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
    if name := revisions.same_as:
        return [], Coverage(same_as=name)
    drill, (good, _) = revisions.drill, revisions.good
    if revisions.are_same(good.release, revisions.fix):
        return [], Coverage(same_as=good.name)
    done = operations(in_force(drill.stack.run.timeline.read()))
    ran_commands = any(it.verb == "exec" for it in done)
    with logs_set_aside(drill):
        # What a command did, such as adding a column, is only in the data that it left.
        if ran_commands and (outcome := _on_what_is_left(revisions)):
            return outcome
        comparison = from_the_start(revisions)
        try:
            if (fix := comparison.of_fix()).works or not ran_commands:
                return comparison.harm(fix), comparison.coverage(fix)
        except WillNotStart as error:
            if not ran_commands:
                raise CannotJudge(f"The fix could not be run for the comparison. {error}") from None
    return [], Coverage(unreached=[f"all answers: no data suits both the fix and {good.name}"])


def from_the_start(revisions: Revisions) -> Comparison:
    """On the data that the scenario begins with. The good revision has been rehearsed."""
    drill, (good, without_fault) = revisions.drill, revisions.good
    # Another seed gives other data, and a secret that a journey sends must not reach the disk.
    fleeting = "seed" in used(drill.stack.use_case.texts) or drill.stack.launcher.secrets.by_name
    kept = Kept() if fleeting else kept_for(drill, "rehearsals")
    others = {} if without_fault else drill.faulty.env
    try:
        if without_fault:
            first = drill.faulty if drill.healthy else revisions.healthy
            drill.stack.supervisor.keep_new_data(first, drill.scenario)
        comparison = _comparison(revisions, without_fault, others, kept)
        _ = comparison.right
    except BadInput as error:
        raise CannotJudge(f"For the comparison, {good.name} could not be run. {error}") from None
    return comparison


def _on_what_is_left(revisions: Revisions) -> Outcome | None:
    """None where the good revision does not work on it."""
    revisions.drill.stack.supervisor.keep_data()
    comparison = _comparison(revisions, True, revisions.drill.faulty.env, Kept())
    with suppress(WillNotStart):
        if comparison.right.works:
            return comparison.harm(fix := comparison.of_fix()), comparison.coverage(fix)
    return None


def _comparison(
    revisions: Revisions, on_kept_data: bool, others: Settings, kept: Kept
) -> Comparison:
    def placed(name: str, release: Release) -> Revision:
        return Revision(name, revisions.among(release, others))

    drill, (good, _) = revisions.drill, revisions.good
    # With no reference fix, the fault's innocent commits are in no other revision.
    # In a past outage, the healthy revision is the reference fix.
    own = good.name == HEALTHY or drill.healthy
    earlier = (FAULTY, drill.faulty) if own else (HEALTHY, revisions.healthy)
    return Comparison(
        _stage(drill, good.release),
        partial(drill.stack.supervisor.start_on, kept_data=on_kept_data),
        kept,
        placed(*good),
        placed("the fix", revisions.fix),
        lambda: (placed(*it) for it, _ in islice(revisions.sound(), 1, None)),
        placed(*earlier),
        never_worked=bool(drill.healthy),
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
        _recorded(Path(load.journey).with_name(TRAFFIC)),
        launcher.in_containers or launcher.sandbox.name != "none",
        [it.metrics for it in services.values() if it.metrics],
    )
    outside = [name for name, it in services.items() if it.stand_in]
    read = partial(hand_off.read, stack)
    settings = {name for it in services.values() if it.from_workspace for name in it.env}
    return Stage(
        stack.supervisor, stack.layout, orders, read, outside, settings, stack.progress.waiting
    )


def _recorded(traffic: Path) -> list[Request]:
    """The reads that were imported. The journey makes the writes."""
    written = read_json(traffic) if traffic.is_file() else {}
    lists = (written.get(it, ()) for it in ("journey", "audit") if isinstance(written, dict))
    made = (
        Request(it["method"], it["path"], {k.lower(): v for k, v in it.get("headers", {}).items()})
        for own in lists
        for it in own
    )
    return [it for it in made if not it.writes and it.target.startswith("/")]
