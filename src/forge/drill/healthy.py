"""The healthy check: before a fault goes in, the revision without it serves the journey."""

import time

from forge.drill import earlier_checks
from forge.drill.controller import Aborted, Drill
from forge.drill.terms import terms_of
from forge.drill.unrelated import unrelated_alerts
from forge.drill.waiting import wait
from forge.errors import CannotJudge
from forge.stack.git import history, recent
from forge.stack.git.repository import Repository
from forge.stack.runtimes.runtime import Release
from forge.timeline import events as ev
from forge.timeline.alerts import Alert
from forge.timeline.events import position
from forge.timeline.terms import Terms
from forge.usecase.model import Scenario
from forge.verdict import symptoms
from forge.verdict.evidence import Evidence
from forge.verdict.grade import LAGGING, STARVED

PHASE = "Check the healthy revision"


def prepare(drill: Drill, scenario: Scenario) -> None:
    """The healthy revision on new data, and the faulty commit."""
    if not scenario.spec.inject.bundle:
        drill.supervisor.restore()
    earlier_checks.set_aside(drill.layout)
    Repository.create(drill.layout.repository, drill.layout.origin)
    history.commit_fault(drill.repository, scenario)
    fault = recent.retell(drill.repository, drill.use_case, scenario, drill.run_seed)
    drill.change(fault=fault)
    drill.launcher_at(fault)
    if scenario.spec.inject.bundle:
        fixed = history.commit_past_fix(drill.repository, scenario, fault)
        drill.launcher_at(fixed)
        drill.supervisor.restore(Release(drill.repository, fixed))
    drill.run_commands(scenario, scenario.spec.data.commands)


def start(drill: Drill, scenario: Scenario) -> float:
    """Put it under load. Returns the seconds that `setup` took."""
    timeline = drill.run.timeline
    timeline.append(ev.Baseline())
    drill.supervisor.record(timeline.path)
    began = time.monotonic()
    if problem := drill.supervisor.start_load(scenario.load, scenario.audit):
        raise Aborted(f"The journey's setup fails on the healthy revision: {problem}")
    # After a deploy, journeys do not wait for the setup, and meet what it has yet to warm.
    return time.monotonic() - began


def confirm(drill: Drill, scenario: Scenario, setting_up: float) -> None:
    terms, timeline = terms_of(drill.use_case, scenario), drill.run.timeline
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
        timeline.append(
            ev.Healthy(
                since=since,
                warm_up_seconds=warm_up,
                setup_seconds=round(setting_up, 3),
                chronic=tuple(known),
            )
        )
        return None

    least = (symptoms.HEALTHY_SAMPLES + 1) * terms.interval_seconds
    patience = terms.max_clear_seconds + max(least, symptoms.HEALTHY_JOURNEYS / terms.rate) + 2
    if wrong := wait(drill, terms, ev.Baseline, unwell, patience):
        _require_idle_enough(drill, terms)
        latest = Evidence.of(timeline.read()).samples[-symptoms.HEALTHY_SAMPLES :]
        chronic |= symptoms.lasting_alerts(latest, terms)
        for alert in chronic:
            drill.progress.warn(f"The healthy revision raises {alert}, so no fix is blamed for it.")
    if wrong and (wrong := wait(drill, terms, ev.Baseline, unwell, patience if chronic else 0)):
        raise Aborted(f"The healthy revision is not healthy under load: {wrong}.")


def _require_idle_enough(drill: Drill, terms: Terms) -> None:
    """What goes wrong on a starved machine says nothing of the revision."""
    events = drill.run.timeline.read()
    evidence = Evidence.of(events[position(events, ev.LoadStarted) :])
    span = evidence.journeys[0].t if evidence.journeys else 0, evidence.reported_until
    if evidence.tally(*span, terms.slo_seconds).lagging:
        raise CannotJudge(LAGGING)
    if symptoms.kept_waiting(evidence, terms):
        raise CannotJudge(STARVED)
