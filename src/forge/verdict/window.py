"""The search for the window: the earliest span in which four checks hold together."""

import math
from collections.abc import Iterator, Sequence
from itertools import takewhile

from forge.verdict.checks import no_new_alerts, sustained_clear, telemetry_alive
from forge.verdict.observation import Observation, Span


def spans(seen: Observation) -> Iterator[Span]:
    """One from each sample at which the window may begin."""
    latest = seen.ready + seen.terms.max_clear_seconds
    for sample in takewhile(lambda it: it.t <= latest, seen.evidence.samples):
        if sample.t >= seen.ready:
            yield _span(seen, sample.t)


def candidates(seen: Observation) -> list[Span]:
    """The spans up to the first that is unbroken. No later one counts until that is decided."""
    found = []
    for span in spans(seen):
        found.append(span)
        if not span.broken:
            break
    return found


def settled(seen: Observation, candidates: Sequence[Span]) -> bool:
    """Whether nothing that is still to come can change which span is the window."""
    if candidate := next((span for span in candidates if not span.broken), None):
        return candidate.holds
    samples, latest = seen.evidence.samples, seen.ready + seen.terms.max_clear_seconds
    return bool(samples) and samples[-1].t > latest and any(span.whole for span in candidates)


def closest(candidates: Sequence[Span]) -> Span:
    """The window where there is one; otherwise the span that came nearest."""
    if window := next((span for span in candidates if span.holds), None):
        return window
    whole = [span for span in candidates if span.whole]
    # Once the alert has cleared for good, the reason that there is no window lies after that.
    cleared = list(takewhile(lambda span: not span.relapse, reversed(whole)))[::-1]
    return least_broken(cleared or whole)


def least_broken(spans: Sequence[Span]) -> Span:
    """The first whole span with the fewest checks broken, and then the best served users."""

    def distance(span: Span) -> tuple[int, float]:
        users = span.users
        return span.faults, -(users.right + users.timely) / (len(users.journeys) or 1)

    return min((span for span in spans if span.whole), key=distance)


def _span(seen: Observation, start: float) -> Span:
    terms, evidence = seen.terms, seen.evidence
    end = start + terms.sustained_clear_seconds
    samples, users = evidence.covering(start, end), evidence.tally(start, end, terms.slo_seconds)
    sampled, reported = samples[-1].t > end, evidence.reported_until >= end or not terms.rate
    to_come = math.ceil((end - max(start, evidence.reported_until)) * terms.rate) + 1
    nobody = bool(terms.rate) and reported and not users.journeys
    return Span(
        start=start - seen.ready,
        end=end - seen.ready,
        whole=sampled and reported,
        relapse=sustained_clear.relapse(seen, samples),
        newcomer=no_new_alerts.newcomer(seen, samples),
        telemetry_gap=telemetry_alive.first_gap(seen, samples, sampled),
        users=users,
        users_served=users.served or not terms.rate,
        users_lost=nobody or users.lost(0 if reported else to_come),
    )
