"""A short stall of the machine while the alert is still active. No window can lie there."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from forge.timeline.events import Blind, Event, Sample
from forge.timeline.terms import STALL_SECONDS, Terms, stale_after
from forge.verdict.evidence import Silence, when


def is_stall(silence: Silence, samples: Sequence[Sample], terms: Terms) -> bool:
    before = samples[: bisect_left(samples, silence.end, key=when)][-1:]
    return any(_excuses(sample, silence.seconds, terms) for sample in before)


def without_stalls(events: Sequence[Event], terms: Terms) -> Iterator[Event]:
    """The monitor's last complaints in a long silence stay, since they say more than its length."""
    latest: Sample | None = None
    for event in events:
        if isinstance(event, Sample):
            latest = event
        slow = isinstance(event, Blind) and event.stall
        if not (slow and latest and _excuses(latest, event.t - latest.t + 1, terms)):
            yield event


def _excuses(before: Sample, seconds: float, terms: Terms) -> bool:
    brief = seconds <= stale_after(terms.interval_seconds) + STALL_SECONDS
    return terms.drill and brief and any(map(terms.expects, before.alerts))
