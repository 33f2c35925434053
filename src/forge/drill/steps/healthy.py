"""The healthy check: before a fault goes in, the revision without it serves the journey."""

import time
from pathlib import Path

from forge.drill.drill import Drill
from forge.drill.stacks.handle import Aborted
from forge.drill.steps.unrelated import unrelated_alerts
from forge.drill.waiting import require_idle_enough, wait
from forge.timeline import events as ev
from forge.timeline.alerts import Alert
from forge.usecase.model import TRAFFIC
from forge.verdict import symptoms
from forge.verdict.evidence import Evidence


def check_healthy(drill: Drill) -> None:
    stack, scenario, timeline = drill.stack, drill.scenario, drill.stack.run.timeline
    stack.progress.phase("Check the healthy revision")
    stack.supervisor.run_commands(scenario.spec.data.commands, scenario.file)
    if Path(scenario.load.journey).with_name(TRAFFIC).exists():
        stack.supervisor.learn_answers(scenario.load)
    timeline.append(ev.Baseline())
    stack.supervisor.record(timeline.path)
    began = time.monotonic()
    if problem := stack.supervisor.start_load(scenario.load, scenario.audit):
        raise Aborted(f"The journey's setup fails on the healthy revision: {problem}")
    # After a deploy, journeys do not wait for the setup, and meet what it has yet to warm.
    setting_up = time.monotonic() - began
    stack.supervisor.sample()
    _confirm(drill, setting_up)


def _confirm(drill: Drill, setting_up: float) -> None:
    terms, timeline = drill.terms, drill.stack.run.timeline
    chronic: set[Alert] = set()

    def unwell(evidence: Evidence) -> str | None:
        # The monitor's past is made from these moments, which may be too few for the usual pace.
        drill.stack.supervisor.signals.publish_traffic()
        others = [
            it for sample in evidence.samples[-1:] for it in sample.alerts if not terms.expects(it)
        ]
        if not isinstance(since := symptoms.healthy_since(evidence, terms, others), str):
            known = {*chronic, *unrelated_alerts(drill.stack, filter(terms.scope.counts, others))}
            since = symptoms.healthy_since(evidence, terms, known)
        if isinstance(since, str):
            return since
        warm_up = round(setting_up + symptoms.warm_up_seconds(evidence, terms), 3)
        timeline.append(ev.Healthy(since=since, warm_up_seconds=warm_up, chronic=tuple(known)))
        return None

    least = (symptoms.HEALTHY_SAMPLES + 1) * terms.interval_seconds
    patience = terms.max_clear_seconds + max(least, symptoms.HEALTHY_JOURNEYS / terms.rate) + 2
    if wrong := wait(drill, ev.Baseline, unwell, patience):
        require_idle_enough(drill, ev.LoadStarted)
        latest = Evidence.of(timeline.read()).samples[-symptoms.HEALTHY_SAMPLES :]
        chronic |= symptoms.lasting_alerts(latest, terms)
        for alert in chronic:
            drill.stack.progress.warn(
                f"The healthy revision raises {alert}, so no fix is blamed for it."
            )
    if wrong and (wrong := wait(drill, ev.Baseline, unwell, patience if chronic else 0)):
        raise Aborted(f"The healthy revision is not healthy under load: {wrong}.")
