"""Arming: the healthy revision serves, the fault goes in, and its alert and its harm both show."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from forge.drill import earlier_checks, healthy
from forge.drill.controller import Aborted, Drill
from forge.drill.peak import peak_against_threshold
from forge.drill.quiesce import QuiesceOptions, announce, quiesce, quiet_at_once
from forge.drill.terms import terms_of
from forge.drill.waiting import RECENT_EVENTS, wait
from forge.errors import BadInput
from forge.stack.load import edge
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.timeline import events as ev
from forge.timeline.events import last, position
from forge.timeline.terms import Terms
from forge.usecase.loading import check_expected
from forge.usecase.model import Scenario
from forge.verdict import symptoms
from forge.verdict.evidence import Evidence

TRIES_TO_FIRE = 2


def arm(
    drill: Drill,
    asked: str | None,
    options: QuiesceOptions | None = None,
    while_healthy: Callable[[], None] | None = None,
    new_stack: bool = False,
    while_idle: Callable[[], None] = lambda: None,
) -> None:
    """On a `new_stack`, Prometheus may not have found its targets yet.

    `while_idle` is called if the faulty commit is known while the stack waits with no load.
    """
    begin(drill, scenario := drill.use_case.scenario(asked))
    options, timeline = options or QuiesceOptions(), drill.run.timeline
    with drill.closing_on_failure():
        plain = not (options.warmup_seconds or while_healthy)
        start = drill, scenario, options, not asked, while_idle
        if plain and drill.seed is None and _resume(*start):
            return await_page(drill, scenario)
        if not (plain and new_stack and _prove_while_starting(*start)):
            if new_stack:
                drill.await_first_scrapes()
            quiesce(drill, scenario, options, by_default=not asked)
            timeline.append(ev.Quiet())
            prove_healthy(drill, scenario)
        if while_healthy:
            while_healthy()
        inject(drill, scenario)
        await_page(drill, scenario)
        assert drill.state.fault
        earlier_checks.note(
            drill.layout, drill.use_case, scenario, drill.state.fault, timeline.read()
        )
    return None


def _resume(
    drill: Drill,
    scenario: Scenario,
    options: QuiesceOptions,
    by_default: bool,
    while_idle: Callable[[], None],
) -> bool:
    """Start at the fault, where an earlier run has proved the healthy revision."""
    if not (
        check := earlier_checks.bring_back(
            drill.layout, earlier_checks.key_of(drill.use_case, scenario)
        )
    ):
        return False
    scope, timeline = announce(drill, scenario, by_default), drill.run.timeline
    drill.change(fault=check.fault)
    with suppress(WillNotStart):
        drill.supervisor.return_to(release(drill, scenario))
    with ThreadPoolExecutor() as pool:
        quiet = pool.submit(quiet_at_once, drill, scope, options, wipe=True)
        while_idle()
    if not quiet.result():
        earlier_checks.give_up(drill.layout, check)
        drill.progress.note("the fault alerts with no load, so the healthy revision is put back")
        return False
    timeline.append(ev.Quiet())
    drill.progress.phase("Inject the fault")
    drill.progress.note(f"the healthy revision was checked in run {check.healthy.proved_in}")
    timeline.append(check.healthy.model_copy(update={"t": timeline.now()}))
    timeline.append(ev.Injecting())
    drill.supervisor.record(timeline.path)
    drill.supervisor.sample()
    drill.supervisor.resume(scenario)
    return True


def _prove_while_starting(
    drill: Drill,
    scenario: Scenario,
    options: QuiesceOptions,
    by_default: bool,
    while_idle: Callable[[], None],
) -> bool:
    """A new stack has no past to wipe, so the gate and the healthy check share the same scrapes."""
    healthy.prepare(drill, scenario)
    while_idle()
    setting_up = healthy.start(drill, scenario)
    drill.await_first_scrapes()
    drill.supervisor.sample()
    if not quiet_at_once(drill, announce(drill, scenario, by_default), options, wipe=False):
        drill.supervisor.stop_recording()
        return False
    drill.run.timeline.append(ev.Quiet())
    drill.progress.phase(healthy.PHASE)
    healthy.confirm(drill, scenario, setting_up)
    return True


def prove_healthy(drill: Drill, scenario: Scenario) -> None:
    drill.progress.phase(healthy.PHASE)
    healthy.prepare(drill, scenario)
    setting_up = healthy.start(drill, scenario)
    drill.supervisor.sample()
    healthy.confirm(drill, scenario, setting_up)


def regress(drill: Drill, scenario: Scenario) -> None:
    begin(drill, scenario)
    with drill.closing_on_failure():
        prove_healthy(drill, scenario)
        inject(drill, scenario)
        drill.change(phase="regressed")


def fire(drill: Drill, asked: str | None) -> None:
    scenario = open_scenario(drill, asked, ("regressed", "armed"), "arm-regress")
    drill.change(phase="arming")
    with drill.closing_on_failure():
        await_page(drill, scenario)


def open_scenario(drill: Drill, asked: str | None, phases: Sequence[str], verb: str) -> Scenario:
    """The scenario of the open run, which must be in one of these phases."""
    drill.require_up()
    state = drill.state
    if asked:
        drill.use_case.scenario(asked)
    if not state.run or state.phase not in phases:
        raise BadInput(
            f"The {drill.use_case.name} stack is not armed. Run {drill.hint(verb)} first."
        )
    if asked and asked != state.scenario:
        raise BadInput(
            f"The stack is armed with {state.scenario}, not {asked}. Leave the scenario out, or "
            f"run {drill.hint('arm')} with it."
        )
    return drill.use_case.scenario(state.scenario)


def begin(drill: Drill, scenario: Scenario) -> None:
    check_expected(drill.use_case, scenario)
    drill.require_up()
    drill.open_run(scenario)


def inject(drill: Drill, scenario: Scenario) -> None:
    drill.progress.phase("Inject the fault")
    drill.run.timeline.append(ev.Injecting())
    if scenario.spec.inject.bundle:
        _forget_the_fix(drill, scenario)
    drill.run_commands(scenario, scenario.spec.inject.commands)
    with _outage_allowed(drill, scenario):
        drill.supervisor.deploy(release(drill, scenario), fault_of=scenario)


def _forget_the_fix(drill: Drill, scenario: Scenario) -> None:
    """A past outage began on data, and with logs, that its fix had never touched."""
    with _outage_allowed(drill, scenario):
        drill.supervisor.restore(release(drill, scenario))
    drill.run_commands(scenario, scenario.spec.data.commands)
    drill.supervisor.start_load(scenario.load, scenario.audit)


def release(drill: Drill, scenario: Scenario) -> Release:
    """The faulty commit, under the scenario's runtime settings."""
    assert drill.state.fault
    return Release(drill.repository, drill.state.fault, scenario.spec.inject.env)


def roll_back(drill: Drill, scenario: Scenario) -> None:
    """Code and data as they were when the fault went in, under load again."""
    drill.run.timeline.append(ev.RollingBack())
    with _outage_allowed(drill, scenario):
        drill.supervisor.roll_back(again=scenario)


def await_incident(drill: Drill, scenario: Scenario) -> str | None:
    """Wait until the alert fires and users are harmed. Returns what is missing if time runs out."""
    terms, events = terms_of(drill.use_case, scenario), drill.run.timeline.read()
    proved, regressed = last(events, ev.Healthy), last(events, ev.Regressed)
    assert proved and regressed
    # A restart and a cold cache harm users too, so the harm must outlast the healthy revision's.
    # A run that starts at the fault has waited for the journey's setup already.
    behind = proved.setup_seconds if proved.proved_in else 0
    not_before = regressed.t + 1.5 * (proved.warm_up_seconds - behind)

    def missing(evidence: Evidence) -> str | None:
        return symptoms.missing_symptom(evidence, terms, scenario.spec.expected.also, not_before)

    seconds = scenario.spec.determinism.confirm_fire_timeout_seconds
    return wait(drill, terms, ev.Regressed, missing, seconds)


def await_page(drill: Drill, scenario: Scenario) -> None:
    terms, timeline = terms_of(drill.use_case, scenario), drill.run.timeline
    drill.progress.phase(f"Wait for {terms.alert}")
    for tries_left in reversed(range(TRIES_TO_FIRE)):
        began = time.monotonic()
        missing = await_incident(drill, scenario)
        drill.supervisor.require_after_start_sound()
        if not missing:
            break
        if not tries_left:
            seconds = scenario.spec.determinism.confirm_fire_timeout_seconds
            proved = last(timeline.read(), ev.Healthy)
            assert proved
            since = time.monotonic() - began - 1.5 * proved.warm_up_seconds
            peak = peak_against_threshold(drill.prometheus, drill.use_case, terms, since)
            raise Aborted(
                f"The fault never became an incident, in {TRIES_TO_FIRE} tries of {seconds:g} s: "
                + " ".join(filter(None, [f"{missing}.", peak, _unharmed(drill, terms)]))
            )
        drill.progress.warn(f"No incident yet ({missing}). Trying again.")
        roll_back(drill, scenario)
    events = timeline.read()
    regressed = position(events, ev.Regressed) or 0
    window = symptoms.window_seconds(Evidence.of(events[regressed:]), terms, events[regressed].t)
    if window > terms.sustained_clear_seconds:
        drill.progress.note(f"this fault is slow to show, so a fix must hold for {window:g} s")
    timeline.append(ev.Armed(window_seconds=window))
    drill.change(phase="armed")


def _unharmed(drill: Drill, terms: Terms) -> str | None:
    evidence = Evidence.of(drill.run.timeline.read()[-RECENT_EVENTS:])
    end = evidence.reported_until - terms.slo_seconds
    users = evidence.tally(end - terms.sustained_clear_seconds, end, terms.slo_seconds)
    return (
        "Users were served too, so the journey may not reach the fault." if users.served else None
    )


@contextmanager
def _outage_allowed(drill: Drill, scenario: Scenario) -> Iterator[None]:
    """Where the alert can see it, a service that will not start may be the very fault."""
    names = {it.partition("{")[0] for it in terms_of(drill.use_case, scenario).selectors}
    try:
        yield
    except WillNotStart as error:
        if names.isdisjoint(("up", edge.JOURNEYS)):
            raise
        drill.progress.note(f"with the fault in, {str(error).partition('. ')[0]}")
