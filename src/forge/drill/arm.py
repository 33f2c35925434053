"""Arming: the healthy revision serves, the fault goes in, and its alert and its harm both show."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from forge.drill.controller import Aborted, Drill
from forge.drill.peak import peak_against_threshold
from forge.drill.quiesce import QuiesceOptions, quiesce
from forge.drill.terms import terms_of
from forge.drill.unrelated import unrelated_alerts
from forge.errors import BadInput, CannotJudge
from forge.stack.commands import OwnCommands
from forge.stack.git import history, recent
from forge.stack.git.repository import Repository
from forge.stack.layout import renew
from forge.stack.load import edge
from forge.stack.monitor.servers import SET_BACK
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.timeline import events as ev
from forge.timeline.alerts import Alert
from forge.timeline.events import Event, last, position
from forge.timeline.terms import STALL_SECONDS, Terms, stale_after
from forge.usecase.loading import check_expected
from forge.usecase.model import Scenario
from forge.verdict import symptoms
from forge.verdict.evidence import Evidence
from forge.verdict.grade import LAGGING, STARVED

TRIES_TO_FIRE = 2
POLL_SECONDS = 0.08
# How far back a judgement of the present looks, so that a long wait costs no more than a short.
RECENT_EVENTS = 4000


def arm(
    drill: Drill,
    asked: str | None,
    options: QuiesceOptions | None = None,
    while_healthy: Callable[[], None] = lambda: None,
) -> None:
    begin(drill, scenario := drill.use_case.scenario(asked))
    with drill.closing_on_failure():
        quiesce(drill, scenario, options or QuiesceOptions(), by_default=not asked)
        drill.run.timeline.append(ev.Quiet())
        prove_healthy(drill, scenario)
        while_healthy()
        inject(drill, scenario)
        await_page(drill, scenario)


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


def prove_healthy(drill: Drill, scenario: Scenario) -> None:
    drill.progress.phase("Check the healthy revision")
    terms, timeline = terms_of(drill.use_case, scenario), drill.run.timeline
    if not scenario.spec.inject.bundle:
        drill.supervisor.restore()
    renew(drill.layout.run)
    Repository.create(drill.layout.repository, drill.layout.origin)
    history.commit_fault(drill.repository, scenario)
    fault = recent.retell(drill.repository, drill.use_case, scenario, drill.run_seed)
    drill.change(fault=fault)
    drill.launcher_at(fault)
    if scenario.spec.inject.bundle:
        fixed = history.commit_past_fix(drill.repository, scenario, fault)
        drill.launcher_at(fixed)
        drill.supervisor.restore(Release(drill.repository, fixed))
    _run_commands(drill, scenario, scenario.spec.data.commands)
    timeline.append(ev.Baseline())
    drill.supervisor.record(timeline.path)
    began = time.monotonic()
    if problem := drill.supervisor.start_load(scenario.load, scenario.audit):
        raise Aborted(f"The journey's setup fails on the healthy revision: {problem}")
    # After a deploy, journeys do not wait for the setup, and meet what it has yet to warm.
    setting_up = time.monotonic() - began

    chronic: set[Alert] = set()

    def unwell(evidence: Evidence) -> str | None:
        others = [
            it for sample in evidence.samples[-1:] for it in sample.alerts if not terms.expects(it)
        ]
        if not isinstance(since := symptoms.healthy_since(evidence, terms, others), str):
            known = {*chronic, *unrelated_alerts(drill, filter(terms.scope.counts, others))}
            since = symptoms.healthy_since(evidence, terms, known)
        if isinstance(since, str):
            return since
        warm_up = round(setting_up + symptoms.warm_up_seconds(evidence, terms), 3)
        timeline.append(ev.Healthy(since=since, warm_up_seconds=warm_up, chronic=tuple(known)))
        return None

    least = (symptoms.HEALTHY_SAMPLES + 1) * terms.interval_seconds
    patience = terms.max_clear_seconds + max(least, symptoms.HEALTHY_JOURNEYS / terms.rate) + 2
    if wrong := wait(drill, terms, ev.Baseline, unwell, patience):
        require_idle_enough(drill, terms)
        latest = Evidence.of(timeline.read()).samples[-symptoms.HEALTHY_SAMPLES :]
        chronic |= symptoms.lasting_alerts(latest, terms)
        for alert in chronic:
            drill.progress.warn(f"The healthy revision raises {alert}, so no fix is blamed for it.")
    if wrong and (wrong := wait(drill, terms, ev.Baseline, unwell, patience if chronic else 0)):
        raise Aborted(f"The healthy revision is not healthy under load: {wrong}.")


def require_idle_enough(drill: Drill, terms: Terms) -> None:
    """What goes wrong on a starved machine says nothing of the revision."""
    events = drill.run.timeline.read()
    evidence = Evidence.of(events[position(events, ev.LoadStarted) :])
    span = evidence.journeys[0].t if evidence.journeys else 0, evidence.reported_until
    if evidence.tally(*span, terms.slo_seconds).lagging:
        raise CannotJudge(LAGGING)
    if symptoms.kept_waiting(evidence, terms):
        raise CannotJudge(STARVED)


def inject(drill: Drill, scenario: Scenario) -> None:
    drill.progress.phase("Inject the fault")
    drill.run.timeline.append(ev.Injecting())
    if scenario.spec.inject.bundle:
        _forget_the_fix(drill, scenario)
    _run_commands(drill, scenario, scenario.spec.inject.commands)
    with _outage_allowed(drill, scenario):
        drill.supervisor.deploy(release(drill, scenario), fault_of=scenario)


def _forget_the_fix(drill: Drill, scenario: Scenario) -> None:
    """A past outage began on data, and with logs, that its fix had never touched."""
    with _outage_allowed(drill, scenario):
        drill.supervisor.restore(release(drill, scenario))
    _run_commands(drill, scenario, scenario.spec.data.commands)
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
    healthy, regressed = last(events, ev.Healthy), last(events, ev.Regressed)
    assert healthy and regressed
    # A restart and a cold cache harm users too, so the harm must outlast the healthy revision's.
    not_before = regressed.t + 1.5 * healthy.warm_up_seconds

    def missing(evidence: Evidence) -> str | None:
        return symptoms.missing_symptom(evidence, terms, scenario.spec.expected.also, not_before)

    seconds = scenario.spec.determinism.confirm_fire_timeout_seconds
    return wait(drill, terms, ev.Regressed, missing, seconds)


def wait(
    drill: Drill,
    terms: Terms,
    since: type[Event],
    lacking: Callable[[Evidence], str | None],
    seconds: float,
) -> str | None:
    """Follow the timeline from a mark until nothing is lacking, or say what still is."""
    timeline = drill.run.timeline
    began = timeline.now()
    while True:
        now, events = timeline.now(), timeline.read()
        if unattended := last(events, ev.Unattended):
            raise Aborted(unattended.reason)
        evidence = Evidence.of(events[position(events, since) :][-RECENT_EVENTS:])
        limit = stale_after(terms.interval_seconds)
        heard = min(evidence.reported_until, evidence.samples[-1].t if evidence.samples else 0)
        troubled = (position(events, ev.Blind) or 0) > (position(events, ev.Sample) or 0)
        if troubled and evidence.blind[-1:] == [SET_BACK]:
            began = now
        if now - heard > limit or troubled:
            lack: str | None = "no word from the monitor or the load"
            drill.require_supervisor()
            lost = troubled and not getattr(last(events, ev.Blind), "stall", False)
            if now - max(heard, began) > limit + (0 if lost else STALL_SECONDS):
                silent = replace(evidence, blind=evidence.blind[-1:])
                raise CannotJudge(
                    silent.blindness(min(max(heard, began), now - 2 * limit), now, limit)
                    or f"There is {lack}."
                )
        elif not (lack := lacking(evidence)):
            return None
        if now - began > seconds:
            return lack
        drill.progress.waiting(lack or "")
        time.sleep(POLL_SECONDS)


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
            healthy = last(timeline.read(), ev.Healthy)
            assert healthy
            since = time.monotonic() - began - 1.5 * healthy.warm_up_seconds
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


def _run_commands(drill: Drill, scenario: Scenario, commands: Sequence[Sequence[str]]) -> None:
    if commands:
        env = drill.use_case.spec.data.env
        OwnCommands(drill.launcher, drill.layout, env, drill.run_seed).run(commands, scenario.file)
