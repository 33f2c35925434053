"""Waiting for the page: the fault's alert and its harm must both show."""

import time
from collections.abc import Sequence
from typing import Any

from forge.agents.responders.scripted import Scripted
from forge.drill.drill import Drill
from forge.drill.operations import deploys
from forge.drill.stacks.handle import Aborted
from forge.drill.steps.inject import roll_back
from forge.drill.steps.threshold import peak_against_threshold
from forge.drill.waiting import RECENT_EVENTS, require_idle_enough, wait
from forge.stack.monitor.past import Story
from forge.stack.monitor.traffic import by_route
from forge.timeline import events as ev
from forge.timeline.events import last, position
from forge.timeline.terms import Terms
from forge.verdict import symptoms
from forge.verdict.evidence import Evidence

TRIES_TO_FIRE, MOST_CHANGES = 2, 8


def await_incident(drill: Drill) -> str | None:
    """Wait until the alert fires and users are harmed. Returns what is missing if time runs out."""
    terms, events = drill.terms, drill.stack.run.timeline.read()
    proved, regressed = last(events, ev.Healthy), last(events, ev.Regressed)
    assert proved and regressed
    # A restart and a cold cache harm users too, so the harm must outlast the healthy revision's.
    not_before = regressed.t + 1.5 * proved.warm_up_seconds

    def missing(evidence: Evidence) -> str | None:
        return symptoms.missing_symptom(
            evidence, terms, drill.scenario.spec.expected.also, not_before
        )

    seconds = drill.scenario.spec.determinism.confirm_fire_timeout_seconds
    return wait(drill, ev.Regressed, missing, seconds)


def await_page(drill: Drill) -> None:
    terms, timeline = drill.terms, drill.stack.run.timeline
    drill.stack.progress.phase(f"Wait for {terms.alert}")
    for tries_left in reversed(range(TRIES_TO_FIRE)):
        began = time.monotonic()
        missing = await_incident(drill)
        drill.stack.supervisor.require_commands_sound()
        if not missing:
            break
        if not tries_left:
            require_idle_enough(drill, ev.Regressed)
            seconds = drill.scenario.spec.determinism.confirm_fire_timeout_seconds
            proved = last(timeline.read(), ev.Healthy)
            assert proved
            since = time.monotonic() - began - 1.5 * proved.warm_up_seconds
            peak = peak_against_threshold(
                drill.stack.prometheus, drill.stack.use_case, terms, since
            )
            raise Aborted(
                f"The fault never became an incident, in {TRIES_TO_FIRE} tries of {seconds:g} s: "
                + " ".join(filter(None, [f"{missing}.", peak, _unharmed(drill, terms)]))
            )
        drill.stack.progress.warn(f"No incident yet ({missing}). Trying again.")
        roll_back(drill)
    events = timeline.read()
    regressed = position(events, ev.Regressed) or 0
    window = symptoms.window_seconds(Evidence.of(events[regressed:]), terms, events[regressed].t)
    if window > terms.sustained_clear_seconds:
        drill.stack.progress.note(
            f"this fault is slow to show, so a fix must hold for {window:g} s"
        )
    timeline.append(ev.Armed(window_seconds=window, **_signals(drill, events)))
    drill.stack.change(phase="armed")


def _signals(drill: Drill, events: Sequence[ev.Event]) -> dict[str, Any]:
    """Gives the monitor its past. Returns what a responder can now see there, for the record."""
    supervisor, responder, changes = drill.stack.supervisor, drill.responder, deploys.history(drill)
    healthy, injecting, regressed = (
        last(events, it) for it in (ev.Healthy, ev.Injecting, ev.Regressed)
    )
    assert isinstance(healthy, ev.Healthy) and injecting and regressed
    own = [name for name, it in drill.stack.use_case.spec.services.items() if it.from_workspace]
    story = Story((healthy.since, injecting.t), regressed.t, changes, own, drill.stack.run_seed)
    is_patch = isinstance(responder, Scripted) and not responder.is_script
    supervisor.signals.make_up_past(story, in_the_log=not is_patch)
    return {
        "traffic": by_route(supervisor.link_counts()),
        "changes": tuple((round(it.t, 3), it.text) for it in changes[-MOST_CHANGES:]),
        "slowest": supervisor.signals.slowest(events[-1].t - regressed.t),
    }


def _unharmed(drill: Drill, terms: Terms) -> str | None:
    evidence = Evidence.of(drill.stack.run.timeline.read()[-RECENT_EVENTS:])
    end = evidence.reported_until - terms.slo_seconds
    users = evidence.tally(end - terms.sustained_clear_seconds, end, terms.slo_seconds)
    return (
        "Users were served too, so the journey may not reach the fault."
        if users.served and not terms.false_alarm
        else None
    )
