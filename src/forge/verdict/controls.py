"""Where a verdict may not be the responder's doing, and what a control run then says of it.

A control is a drill of its own on the same machine, made straight after the attempt.
"""

from collections.abc import Sequence
from itertools import dropwhile, takewhile

from forge.timeline import events as ev
from forge.timeline.events import Event, last, opening, position
from forge.timeline.operations import in_force, operations
from forge.verdict.evidence import Evidence, Tally

TOO_BUSY = "The machine is too busy to judge."
HEALED = "The incident ended by itself, so no fix was put to the test. Mend the scenario."
# Other programs have used this share of what the services left of the cores.
CROWDED = 0.75


def since_deploy(events: Sequence[Event]) -> Evidence:
    return Evidence.of_run(events[position(events, ev.Deployed) or len(events) :])


def users_since_deploy(events: Sequence[Event]) -> Tally:
    """Without those that the deploy itself turned away."""
    slo, journeys = opening(events).terms.slo_seconds, since_deploy(events).journeys
    return Tally(list(dropwhile(lambda it: it.problem and it.seconds <= slo, journeys)), slo)


def late_alone(events: Sequence[Event]) -> bool:
    """Whether some journeys were late, and those on time were right. A time-out is late too."""
    users = users_since_deploy(events)
    prompt = Tally([it for it in users.journeys if it.seconds <= users.slo], users.slo)
    return bool(users.late) and not prompt.lost()


def crowded(events: Sequence[Event]) -> bool:
    """Whether other programs kept the services waiting, which can make a quick answer wrong too."""
    samples = [it for it in since_deploy(events).samples if it.cpu]
    if len(samples) < 2:
        return False
    others, own, waited, _ = (b - a for a, b in zip(samples[0].cpu, samples[-1].cpu, strict=True))
    whole = (opening(events).machine.get("cores") or 1) * (samples[-1].t - samples[0].t)
    return bool(others > CROWDED * (whole - own) and waited > own / 2)


def excuse(events: Sequence[Event]) -> str | None:
    """Why the last attempt's failure says nothing of its fix."""
    if not (control := last(in_force(events), ev.GoodRevisionRan)):
        return None
    if control.problem:
        problem = control.problem.removesuffix(f" {TOO_BUSY}")
        return f"The good revision fails here too: {problem} {TOO_BUSY}"
    users = users_since_deploy(events)
    # It passed, but by so little that the fix may only have had worse luck.
    if control.late and late_alone(events) and 2 * users.late < len(users.journeys):
        return f"The good revision was late for {control.late} journeys too. {TOO_BUSY}"
    return None


def quiet_unprompted(events: Sequence[Event]) -> float | None:
    """The seconds until the alert ended, if it did before the deploy, for no clear cause."""
    terms, paged, own = opening(events).terms, last(events, ev.Armed), in_force(events)
    if not (paged and own and (quiet := _quiet_span(events))):
        return None
    start, near = quiet[0], terms.max_clear_seconds
    # Where operations had been going on anyway, it shows nothing that one came just before.
    around = [
        it for it in operations(own) if it.began.t <= start and it.ended.t >= start - 2 * near
    ]
    prompted = around and around[0].began.t >= start - near
    return None if prompted else start - max(paged.t, own[0].t)


def ended_well(events: Sequence[Event]) -> bool:
    """Whether the attempt's last window had no alert, and users were served in it."""
    slo, paged = opening(events).terms.slo_seconds, last(events, ev.Armed)
    if not (paged and (quiet := _quiet_span(events))):
        return False
    start, end = quiet
    users = Evidence.of(in_force(events)).tally(end - slo - paged.window_seconds, end - slo, slo)
    return end - start >= paged.window_seconds and users.served


def _quiet_span(events: Sequence[Event]) -> tuple[float, float] | None:
    """From when the alert ended to the deploy, or else to the attempt's end."""
    terms, own = opening(events).terms, in_force(events)
    if not own:
        return None
    end = (last(own, ev.Deploying) or last(own, ev.Deployed) or own[-1]).t
    latest_first = (it for it in reversed(Evidence.of(own).samples) if it.t <= end)
    quiet = list(takewhile(lambda it: not any(map(terms.expects, it.alerts)), latest_first))
    return (quiet[-1].t, end) if quiet else None


def healed(events: Sequence[Event]) -> bool:
    control = last(in_force(events), ev.LeftAlone)
    return bool(control and control.healed)
