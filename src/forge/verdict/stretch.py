"""The time from the window's start on, in which every journey counts, and how long to watch it."""

import math
from collections.abc import Sequence

from forge.timeline.events import Sample
from forge.verdict.checks import no_new_alerts, sustained_clear, telemetry_alive
from forge.verdict.evidence import RIGHT_PERCENT, TIMELY_PERCENT, Tally
from forge.verdict.observation import Observation, Span

# The longest further watch for a doubt. After it, the plain percentages decide.
DOUBT_SECONDS = 60
WRONG, LATE = 1 - RIGHT_PERCENT / 100, 1 - TIMELY_PERCENT / 100
# An error that follows this many right answers in a row is no longer a part of the restart.
RECOVERED_JOURNEYS = 10


def follow(seen: Observation, start: float, least_end: float, doubted: bool = False) -> Span:
    """From `start` to the present. It is whole once it is past `least_end` with no doubt left."""
    terms, evidence = seen.terms, seen.evidence
    samples = _up_to_a_break(seen, evidence.covering(start, math.inf))
    end = samples[-1].t if samples else start
    due = evidence.tally(start, math.inf, terms.slo_seconds).journeys
    # One that is already late counts, whenever it may end.
    slo, doubts_late = terms.slo_seconds, seen.doubts_late
    users = Tally([it for it in due if it.ended or (doubts_late and it.seconds > slo)], slo)
    answered = evidence.reported_until >= least_end and all(
        it.ended for it in due if it.t < least_end
    )
    long_enough = end > least_end and (answered or not terms.rate)
    out_of_time = long_enough and end > least_end + max(
        DOUBT_SECONDS, terms.sustained_clear_seconds
    )
    # An alert that was only pending paged nobody. Another whole window must follow it.
    active = [it for it in samples if seen.active(it)][-1:]
    unsettled = bool(active) and end - active[0].t < terms.sustained_clear_seconds
    firing = any(alert.firing for sample in active for alert in seen.active(sample))
    relapsed = firing or (unsettled and out_of_time)
    served = users.served or not terms.rate
    certain = served and not unsettled and (_few_errors(users) or not (doubted or users.wrong))
    certain &= not (doubts_late and users.late) or _few_late(users)
    return Span(
        start=start - seen.ready,
        end=end - seen.ready,
        whole=out_of_time or (long_enough and certain),
        relapse=sustained_clear.relapse(seen, active) if relapsed else None,
        newcomer=no_new_alerts.newcomer(seen, samples[-1:]),
        telemetry_gap=telemetry_alive.first_gap(seen, samples, long_enough),
        users=users,
        users_served=served,
        users_lost=_many_errors(users) or (out_of_time and not served),
        from_window=True,
    )


def stumbled(seen: Observation, window_start: float) -> bool:
    """Whether the window is only the first clean span of a service that still makes errors."""
    right = 0
    for journey in seen.evidence.tally(seen.ready, window_start, 0).journeys:
        if journey.problem and right >= RECOVERED_JOURNEYS:
            return True
        right = 0 if journey.problem else right + 1
    return False


def _up_to_a_break(seen: Observation, samples: Sequence[Sample]) -> Sequence[Sample]:
    for number, sample in enumerate(samples, 1):
        firing = any(alert.firing for alert in seen.active(sample))
        if firing or seen.new(sample) or telemetry_alive.gap(sample, seen.moved, seen.terms):
            return samples[:number]
    return samples


def _few_errors(users: Tally) -> bool:
    """A service with twice the allowed errors would do this well in under 5% of runs."""
    return _at_most(users.wrong, len(users.journeys), 2 * WRONG) < 0.05


def _few_late(users: Tally) -> bool:
    """A service with just the allowed share of late answers would do this well in under 5%."""
    return _at_most(users.late, len(users.journeys), LATE) < 0.05


def _many_errors(users: Tally) -> bool:
    """One with the allowed errors would do this badly in under 1%. Late answers come in bursts."""
    counts = (users.wrong, WRONG), (users.late, 2 * LATE)
    return any(_at_most(count - 1, len(users.journeys), share) > 0.99 for count, share in counts)


def _at_most(count: int, trials: int, chance: float) -> float:
    """The binomial distribution's probability of `count` or fewer."""
    logs = (
        math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1)
        + k * math.log(chance) + (trials - k) * math.log1p(-chance)
        for k in range(count + 1)
    )  # fmt: skip
    return sum(map(math.exp, logs))
