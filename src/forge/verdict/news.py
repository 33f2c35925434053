"""Whether what has come since a watch was last graded could change how it stands."""

from collections.abc import Sequence

from forge.timeline.events import Event, Journeys, Sample
from forge.verdict.checks import telemetry_alive
from forge.verdict.observation import Observation


def all_is_well(seen: Observation, since: Sequence[Event]) -> bool:
    """If so, a span that was unbroken still is. A journey that hangs shows once it has ended."""
    return all(_well(seen, event) for event in since)


def _well(seen: Observation, event: Event) -> bool:
    if isinstance(event, Sample):
        gap = telemetry_alive.gap(event, seen.moved, seen.terms)
        return not (gap or seen.active(event) or seen.new(event))
    if isinstance(event, Journeys):
        slo = seen.terms.slo_seconds
        return all(problem is None and seconds <= slo for _, seconds, problem in event.ended)
    return False
