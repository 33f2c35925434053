"""The wait before every fault: nothing of an earlier run is left, and nothing is alerting."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from forge.agents.responders.scripted import Scripted
from forge.drill.backend import DrillBackend
from forge.drill.drill import Drill, QuiesceOptions
from forge.drill.stacks.handle import Aborted, StackHandle
from forge.drill.steps.unrelated import leave_out, unrelated_alerts
from forge.stack.monitor.prometheus import Target
from forge.timeline.alerts import Alert, Scope
from forge.timeline.events import Quiet
from forge.usecase.model import Scenario

HINT_AFTER_SECONDS = 10


@dataclass(frozen=True)
class Quiesced:
    scenario: str | None
    scope: Scope
    exempt: dict[str, str]


class StillNoisy(Aborted):
    pass


def await_quiet(drill: Drill) -> None:
    """Nothing is measured meanwhile, so a patch that is known already goes through CI."""
    stack, given_up = drill.stack, threading.Event()

    def wait() -> None:
        stack.await_first_scrapes()
        quiesce(stack, drill.scenario, drill.quiescing, not drill.asked, given_up)

    with ThreadPoolExecutor() as pool:
        quiet = pool.submit(wait)
        try:
            if isinstance(drill.responder, Scripted) and not drill.responder.is_script:
                DrillBackend(drill).gate_early(drill.responder)
            quiet.result()
        finally:
            given_up.set()
    stack.run.timeline.append(Quiet())


def quiesce(
    stack: StackHandle,
    scenario: Scenario | None,
    options: QuiesceOptions,
    by_default: bool = False,
    given_up: threading.Event | None = None,
) -> Quiesced:
    supervisor, given_up = stack.supervisor, given_up or threading.Event()
    scope = _announce(stack, scenario, by_default)
    supervisor.stop_load()
    stack.prometheus.delete_all_series()
    if options.warmup_seconds:
        stack.progress.note(f"warm-up: {options.warmup_seconds:g} s of healthy load")
        supervisor.start_load(scenario.load if scenario else stack.use_case.load, warm_up=True)
        given_up.wait(options.warmup_seconds)
        supervisor.stop_load()
    exempt = _await_quiet(stack, scope, options, given_up)
    return Quiesced(scenario.id if scenario else None, scope, exempt)


def _announce(stack: StackHandle, scenario: Scenario | None, by_default: bool) -> Scope:
    progress, scope = (
        stack.progress,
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
    """What keeps the stack from being quiet. The scope exempts alerts, and never a target."""
    found = {target.service: target for target in targets}
    blocking = [f"{alert} is {alert.state}" for alert in alerts if scope.counts(alert)]
    for name in scraped:
        if name not in found or not found[name].scraped_at:
            blocking.append(f"target {name} has not been scraped yet")
        elif not found[name].up:
            blocking.append(f"target {name} is down ({found[name].error})")
    return blocking


def _await_quiet(
    stack: StackHandle, scope: Scope, options: QuiesceOptions, given_up: threading.Event
) -> dict[str, str]:
    spec, prometheus = stack.use_case.spec, stack.prometheus
    scraped = stack.use_case.scraped
    deadline = time.monotonic() + options.deadline_seconds
    hint_at = time.monotonic() + HINT_AFTER_SECONDS
    exempt: dict[str, str] = {}
    clean, since, first, wiped = 0, math.inf, math.inf, False
    while True:
        evaluation, targets = prometheus.evaluation(), prometheus.targets()
        # By Prometheus's own clock, which may be set back.
        times = [evaluation.at, *(target.scraped_at for target in targets)]
        since, first = min(since, max(times)), min(first, max(times))
        # Before every target has been scraped, any series may be absent.
        settled = not noise([], targets, scraped, scope) and min(times) > first
        unrelated = (
            unrelated_alerts(stack, filter(scope.counts, evaluation.alerts)) if settled else {}
        )
        for alert in evaluation.alerts:
            if (why := scope.exemption(alert) or unrelated.get(alert)) and str(alert) not in exempt:
                exempt[str(alert)] = why
                stack.progress.note(f"exempt: {alert} is {alert.state} ({why})")
        if not wiped and evaluation.at > since:
            # Only now has Prometheus dropped the old alerts, which it would otherwise send again.
            stack.supervisor.wipe_alertmanager()
            wiped = True
        alerts = [alert for alert in evaluation.alerts if alert not in unrelated]
        blocking = noise(alerts, targets, scraped, scope)
        remedy = leave_out(filter(scope.counts, alerts))
        if remedy and time.monotonic() > hint_at:
            hint_at = math.inf
            stack.progress.warn(remedy)
        for name in stack.supervisor.status().dead_services:
            blocking.append(f"{name} is not running (`forge up` starts it again)")
        if blocking:
            clean = 0
        elif min(times) > since:
            clean, since = clean + 1, max(times)
        if clean >= options.rounds:
            stack.progress.note(f"quiet for {options.rounds} fresh scrapes and evaluations")
            return exempt
        blocking = blocking or [f"only {clean} of {options.rounds} fresh scrapes and evaluations"]
        if time.monotonic() > deadline or given_up.is_set():
            listed = "".join(f"\n  {reason}" for reason in blocking)
            raise StillNoisy(
                f"The stack was not quiet within {options.deadline_seconds:g} s:{listed}"
                + f"\n{remedy}" * bool(remedy)
            )
        stack.progress.waiting(blocking[0])
        time.sleep(min(0.1, spec.monitor.interval_seconds / 5))
