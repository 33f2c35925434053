"""Before a hand-off: whether a revision is well, or truly ill. Pure functions of the evidence."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import fmean

from forge.timeline.alerts import Alert
from forge.timeline.events import Sample
from forge.timeline.terms import Terms
from forge.verdict.checks import telemetry_alive
from forge.verdict.evidence import Evidence

HEALTHY_SAMPLES = 5
HEALTHY_JOURNEYS = 10
HARMED_JOURNEYS = 10
# A fault that leaves users alone for this long after a restart is one that a restart hides.
HIDDEN_SECONDS = 1.0
HIDDEN_JOURNEYS = 10
# Unless it goes on to harm so few that such a gap between them is at least this likely.
CHANCE = 0.02


def healthy_since(evidence: Evidence, terms: Terms, chronic: Collection[Alert] = ()) -> float | str:
    """The start of a recent stretch in which all was well, or else what is wrong."""
    if not evidence.journeys or not evidence.samples:
        return "no journey has run yet"
    end = evidence.reported_until
    samples = [sample for sample in evidence.samples if sample.t >= evidence.journeys[0].t]
    since = min(
        end - HEALTHY_JOURNEYS / terms.rate, samples[-HEALTHY_SAMPLES:][0].t if samples else 0
    )
    users = evidence.tally(since, end, terms.slo_seconds)
    if users.lost():
        return f"users are not served: {users}"
    if len(samples) < HEALTHY_SAMPLES or since < evidence.journeys[0].t:
        return "too little has been seen yet"
    # Journeys that are under way and still in time count neither way.
    ended = [journey for journey in users.journeys if journey.ended]
    if 2 * len(ended) < len(users.journeys):
        return f"journeys have not ended: {users}"
    for alert in filter(terms.scope.counts, samples[-1].alerts):
        if alert not in chronic:
            return f"{alert} is {alert.state}"
    return telemetry_alive.gap(samples[-1], {}, terms) or since


def disturbance(evidence: Evidence, terms: Terms, start: float, end: float) -> str | None:
    """What, from start to end, would have failed a fix."""
    for sample in evidence.covering(start, end):
        for alert in filter(terms.expects, sample.alerts):
            return f"{alert} was {alert.state}"
    users = evidence.tally(start, end, terms.slo_seconds)
    return None if users.served else f"users are not served: {users}"


def kept_waiting(evidence: Evidence, terms: Terms) -> bool:
    """Whether users were slow while the services waited for the CPU longer than they had it."""
    counted = [sample.cpu for sample in evidence.samples if sample.cpu]
    if not (counted and evidence.tally(0, evidence.reported_until, terms.slo_seconds).slow):
        return False
    others, own, waited, _ = (b - a for a, b in zip(counted[0], counted[-1], strict=True))
    seconds = evidence.samples[-1].t - evidence.samples[0].t
    return min(others, waited) > max(2 * own, seconds / 2)


def lasting_alerts(samples: Sequence[Sample], terms: Terms) -> set[Alert]:
    """The other alerts in scope that are active in every one of these samples."""
    always = set.intersection(*(set(sample.alerts) for sample in samples)) if samples else set()
    return {it for it in always if terms.scope.counts(it) and not terms.expects(it)}


def warm_up_seconds(evidence: Evidence, terms: Terms) -> float:
    """For how long after its start the healthy revision still served users badly."""
    harmed = [journey.t for journey in evidence.journeys if journey.harmed(terms.slo_seconds)]
    return harmed[-1] - evidence.journeys[0].t if harmed else 0


def missing_symptom(
    evidence: Evidence, terms: Terms, also: list[str], not_before: float
) -> str | None:
    """None once the alerts fire and users are harmed (or for a false alarm, are not)."""
    if not evidence.samples:
        return "nothing has been seen yet"
    alerts = evidence.samples[-1].alerts
    if not (expected := [alert for alert in alerts if terms.expects(alert)]):
        return f"{terms.alert} is inactive"
    if not any(alert.firing for alert in expected):
        return f"{terms.alert} is pending"
    for name in also:
        if not any(alert.firing and alert.name == name for alert in alerts):
            return f"{name} is not firing"
    end = evidence.reported_until
    since = end - terms.slo_seconds - max(0.5, HARMED_JOURNEYS / terms.rate)
    if since < not_before:
        return "the restart may still be the cause"
    users = evidence.tally(since, end, terms.slo_seconds)
    harmed = sum(journey.harmed(terms.slo_seconds) for journey in users.journeys)
    if terms.false_alarm:
        well = users.journeys and not harmed
        return None if well else f"{terms.alert} fires, but it is no false alarm: {users}"
    # One bad journey among so few is chance.
    if harmed < 2 or not users.lost():
        return f"{terms.alert} fires, but users see no harm: {users}"
    return None


def window_seconds(evidence: Evidence, terms: Terms, ready: float) -> float:
    """Twice the time for which the fault stayed out of sight, where that is the longer."""
    journeys = [(it.t, it.harmed(terms.slo_seconds)) for it in evidence.journeys if it.t >= ready]
    # The restart itself harms a few journeys, so a quiet may come after some harm.
    harmed = [ready, *(t for t, harm in journeys if harm)]
    least = max(HIDDEN_SECONDS, HIDDEN_JOURNEYS / terms.rate)
    firing = (
        sample.t
        for sample in evidence.samples
        if any(alert.firing and terms.expects(alert) for alert in sample.alerts)
    )
    unseen = 0.0
    for start, end in pairwise(harmed):
        if end - start < least:
            continue
        unharmed = [not harm for t, harm in journeys if t > end] or [True]
        if fmean(unharmed) ** ((end - start) * terms.rate) < CHANCE:
            unseen = max(unseen, end - ready, next(firing, ready) - ready)
            break
        unseen = max(unseen, end - start)
    return max(terms.sustained_clear_seconds, round(2 * unseen, 1))
