"""A fault under load and under the monitor, with no responder: who is harmed, and what pages."""

from collections import Counter
from dataclasses import dataclass

from forge.drill import lifecycle
from forge.drill.drill import Drill
from forge.drill.stacks.handle import Aborted
from forge.drill.steps.page import await_page
from forge.drill.waiting import require_idle_enough, wait
from forge.errors import CannotJudge
from forge.timeline import events as ev
from forge.timeline.alerts import Alert
from forge.timeline.events import last
from forge.usecase.model import UseCase
from forge.verdict.evidence import Evidence

# An alert has paged once it has fired for so long without a break.
STEADY_SECONDS = 2.5
# For a fault that comes on with time. No alert is waited for longer than the last.
ONSET_SECONDS, LONGEST_SECONDS = 4, 60
LEAST_HARMED, LATELY_SECONDS = 3, 5


@dataclass(frozen=True)
class Sighting:
    # The alert that fired steadily, and whether any was pending or fired at all.
    alert: str | None
    stirred: bool
    seconds: float
    # The journeys that were harmed lately, and the share of all since the fault went in.
    harmed: int
    share: float
    problem: str
    route: str

    @property
    def harms(self) -> bool:
        return self.harmed >= LEAST_HARMED

    def __str__(self) -> str:
        return f"{self.share:.0%} of journeys were harmed" + f": {self.problem}" * bool(
            self.problem
        )


def times_to_fire(use_case: UseCase) -> list[float]:
    """Of the alerts that are waited for."""
    alerts = (it for it in use_case.rules if not it.records)
    needed = (use_case.rule_set.looks_back(it) + it.waits() for it in alerts)
    return [it for it in needed if it <= LONGEST_SECONDS]


def watch(drill: Drill) -> Sighting:
    """Raises CannotJudge where the fault could not be put in."""
    seen = list[Sighting]()

    def step(_: Drill) -> None:
        seen.append(_follow(drill))
        raise Aborted("The fault was only watched.")

    record = lifecycle.run(drill, [*lifecycle.ARMING[: lifecycle.ARMING.index(await_page)], step])
    if not seen:
        raise CannotJudge(record.reason)
    return seen[0]


def _follow(drill: Drill) -> Sighting:
    stack, slo = drill.stack, drill.terms.slo_seconds
    events, use_case = stack.run.timeline.read(), stack.use_case
    proved, regressed = last(events, ev.Healthy), last(events, ev.Regressed)
    assert proved and regressed
    # The restart harms users too, and stays in each alert's window for a while.
    start = regressed.t + 1.5 * proved.warm_up_seconds
    lingers = {it.name: use_case.rule_set.lingers(it) for it in use_case.rules if not it.records}
    found, due = list[Sighting](), ONSET_SECONDS + max(times_to_fire(use_case))

    def counts(alert: Alert, t: float) -> bool:
        own = drill.terms.scope.counts(alert) and alert not in proved.chronic
        return own and t >= start + lingers.get(alert.name, 0) - STEADY_SECONDS / 2

    def lacking(evidence: Evidence) -> str | None:
        now = evidence.reported_until
        active = [(at.t, [it for it in at.alerts if counts(it, at.t)]) for at in evidence.samples]
        firing = [
            {it.name for it in own if it.firing} for t, own in active if t > now - STEADY_SECONDS
        ]
        steady = set.intersection(*firing) if firing else set()
        users = evidence.tally(start, now - slo, slo)
        problems = Counter(it.problem or "too slow" for it in users.journeys if it.harmed(slo))
        found[:] = [
            Sighting(
                min(steady, default=None),
                any(own for t, own in active if t > now - due / 2),
                round(now - regressed.t, 1),
                evidence.tally(max(start, now - slo - LATELY_SECONDS), now - slo, slo).harmed,
                round(users.harmed / max(1, len(users.journeys)), 2),
                max(problems, key=problems.__getitem__, default=""),
                stack.supervisor.most_complained_of(),
            )
        ]
        is_over = steady if found[0].harms else now > start + due
        return None if is_over else "no page yet"

    # A journey that gets no answer is counted only once it gives up.
    seconds = start - regressed.t + due + drill.scenario.load.patience_seconds
    if wait(drill, ev.Regressed, lacking, seconds):
        require_idle_enough(drill, ev.Regressed)
    stack.supervisor.require_commands_sound()
    if not found:
        raise CannotJudge("There was no word from the monitor or the load.")
    return found[0]
