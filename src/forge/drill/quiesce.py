"""The gate before every arm: nothing of an earlier run is left, and nothing is alerting."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from forge.drill.controller import Aborted, Drill
from forge.drill.unrelated import leave_out, unrelated_alerts
from forge.stack.monitor.prometheus import Target
from forge.timeline.alerts import Alert, Scope
from forge.usecase.model import Scenario

HINT_AFTER_SECONDS = 10


@dataclass(frozen=True)
class QuiesceOptions:
    deadline_seconds: float = 120
    warmup_seconds: float = 0
    rounds: int = 3


@dataclass(frozen=True)
class Quiesced:
    scenario: str | None
    scope: Scope
    exempt: dict[str, str]


class StillNoisy(Aborted):
    pass


def quiesce(
    drill: Drill, scenario: Scenario | None, options: QuiesceOptions, by_default: bool = False
) -> Quiesced:
    progress, supervisor = drill.progress, drill.supervisor
    scope = announce(drill, scenario, by_default)
    supervisor.stop_load()
    drill.undo_fault()
    drill.prometheus.delete_all_series()
    if options.warmup_seconds:
        progress.note(f"warm-up: {options.warmup_seconds:g} s of healthy load")
        supervisor.start_load(scenario.load if scenario else drill.use_case.load, warm_up=True)
        time.sleep(options.warmup_seconds)
        supervisor.stop_load()
    return Quiesced(scenario.id if scenario else None, scope, _await_quiet(drill, scope, options))


def quiet_at_once(drill: Drill, scope: Scope, options: QuiesceOptions, wipe: bool) -> bool:
    """The gate on the stack as it is, given up at the first alert or dead service."""
    if wipe:
        drill.prometheus.delete_all_series()
    try:
        _await_quiet(drill, scope, options, wipe, patient=False)
    except StillNoisy:
        return False
    return True


def announce(drill: Drill, scenario: Scenario | None, by_default: bool) -> Scope:
    progress, scope = (
        drill.progress,
        Scope(tuple(scenario.spec.verify.services) if scenario else ()),
    )
    progress.phase("Quiesce")
    named = scenario.id + (" (the default)" if by_default else "") if scenario else "none"
    progress.note(f"scenario: {named}; scope: {scope}")
    if not scope.services:
        cause = f"{scenario.id} names no [verify] services" if scenario else "there is no scenario"
        progress.warn(f"The gate is global, because {cause}: any alert but an ambient one blocks.")
    return scope


def noise(
    alerts: Sequence[Alert], targets: Sequence[Target], scraped: Sequence[str], scope: Scope
) -> list[str]:
    """What blocks the gate. The scope exempts alerts, and never a target."""
    found = {target.service: target for target in targets}
    blocking = [f"{alert} is {alert.state}" for alert in alerts if scope.counts(alert)]
    for name in scraped:
        if name not in found or not found[name].scraped_at:
            blocking.append(f"target {name} has not been scraped yet")
        elif not found[name].up:
            blocking.append(f"target {name} is down ({found[name].error})")
    return blocking


def _await_quiet(
    drill: Drill, scope: Scope, options: QuiesceOptions, wipe: bool = True, patient: bool = True
) -> dict[str, str]:
    spec, prometheus = drill.use_case.spec, drill.prometheus
    scraped = drill.use_case.scraped
    deadline = time.monotonic() + options.deadline_seconds
    hint_at = time.monotonic() + HINT_AFTER_SECONDS
    exempt: dict[str, str] = {}
    clean, since, first, wiped = 0, math.inf, math.inf, not wipe
    while True:
        evaluation, targets = prometheus.evaluation(), prometheus.targets()
        # By Prometheus's own clock, which may be set back.
        times = [evaluation.at, *(target.scraped_at for target in targets)]
        since, first = min(since, max(times)), min(first, max(times))
        # Before every target has been scraped, any series may be absent.
        settled = not noise([], targets, scraped, scope) and min(times) > first
        unrelated = (
            unrelated_alerts(drill, filter(scope.counts, evaluation.alerts)) if settled else {}
        )
        for alert in evaluation.alerts:
            if (why := scope.exemption(alert) or unrelated.get(alert)) and str(alert) not in exempt:
                exempt[str(alert)] = why
                drill.progress.note(f"exempt: {alert} is {alert.state} ({why})")
        if not wiped and evaluation.at > since:
            # Only now has Prometheus dropped the old alerts, which it would otherwise send again.
            drill.supervisor.wipe_alertmanager()
            wiped = True
        alerts = [alert for alert in evaluation.alerts if alert not in unrelated]
        blocking = noise(alerts, targets, scraped, scope)
        remedy = leave_out(filter(scope.counts, alerts))
        if remedy and time.monotonic() > hint_at:
            hint_at = math.inf
            drill.progress.warn(remedy)
        for name in drill.supervisor.status().dead_services:
            blocking.append(f"{name} is not running (`forge up` starts it again)")
        if blocking:
            clean = 0
        elif min(times) > since:
            clean, since = clean + 1, max(times)
        if clean >= options.rounds:
            drill.progress.note(f"quiet for {options.rounds} fresh scrapes and evaluations")
            return exempt
        # Just after a wipe, alerts may be the last run's, or be for series that are not back yet.
        if blocking and not patient and min(times) > first + 2 * spec.monitor.interval_seconds:
            deadline = 0
        blocking = blocking or [f"only {clean} of {options.rounds} fresh scrapes and evaluations"]
        if time.monotonic() > deadline:
            listed = "".join(f"\n  {reason}" for reason in blocking)
            raise StillNoisy(
                f"The stack was not quiet within {options.deadline_seconds:g} s:{listed}"
                + f"\n{remedy}" * bool(remedy)
            )
        drill.progress.waiting(blocking[0])
        time.sleep(min(0.1, spec.monitor.interval_seconds / 5))
