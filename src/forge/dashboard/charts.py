"""What users saw, as the load generator timed it: over a whole run, and over the last minute."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from forge.incident.record import Record
from forge.pages.chart import Chart, TimeAxis, duration, linear_scale, round_step, seconds_scale
from forge.timeline import events as ev
from forge.timeline.alerts import Alert
from forge.timeline.events import Event, last, opening
from forge.timeline.operations import operations
from forge.timeline.terms import Terms, stale_after
from forge.verdict.evidence import Evidence, Journey, Tally

MARKS: dict[type[Event], str] = {
    ev.Regressed: "fault",
    ev.Armed: "page",
    ev.Deployed: "deploy",
    ev.Provoking: "trigger",
    ev.Restarting: "kill",
    ev.RollingBack: "roll back",
}
RESTARTS: dict[type[Event], type[Event]] = {
    ev.Injecting: ev.Regressed,
    ev.RollingBack: ev.Regressed,
    ev.Deploying: ev.Deployed,
    ev.Restarting: ev.Restarted,
}
RUN_WIDTH, MOST_SLICES = 1120, 220
FEWEST_JOURNEYS_IN_A_SLICE = 5
# More would cover one another. The table below the chart has them all.
MOST_OPERATIONS = 30
# A longer wait is squeezed, so that an agent's minutes do not flatten the seconds that matter.
LONGEST_WAIT_SECONDS, SQUEEZED_SECONDS = 20, 8
LIVE_WIDTH, LIVE_SECONDS = 360, 60
Slice = tuple[float, float, Tally]


def run_chart(events: Sequence[Event], record: Record, narrow: bool = False) -> Chart | None:
    width, rows = (LIVE_WIDTH, 4) if narrow else (RUN_WIDTH, 2)
    # A stored run may hold samples that it took over from an earlier one.
    own = [it for it in events if it.t >= events[0].t]
    evidence, terms = Evidence.of_run(own), opening(events).terms
    times = [it.t for it in evidence.journeys] or [it.t for it in evidence.samples]
    if len(times) < 2:
        return None
    marks = [(it.t, _name(it)) for it in events if type(it) in MARKS]
    marks += ((it.began.t, f"ops {it.verb}") for it in operations(events)[:MOST_OPERATIONS])
    window: list[float] = []
    if record.span and (deployed := last(events, ev.Deployed)):
        window = [deployed.t + offset for offset in record.span]
        marks += [(window[0], "clear")] * record.recovered
    restarts = [event.t for event in events if type(event) in RESTARTS]
    knots = [times[0], times[-1], *(t for t, _ in marks), *restarts, *window]

    def room(start: float, end: float) -> float:
        waiting = end - start > LONGEST_WAIT_SECONDS and [start, end] != window
        return SQUEEZED_SECONDS if waiting else end - start

    x = TimeAxis.over(knots, width, room)
    most = MOST_SLICES * width // RUN_WIDTH
    count = max(1, min(most, len(evidence.journeys) // FEWEST_JOURNEYS_IN_A_SLICE))
    slices = [(a, b, evidence.tally(a, b, terms.slo_seconds)) for a, b in x.slices(count)]
    # From the page, as the record counts its operations.
    zero = (last(events, ev.Armed) or events[0]).t
    said = ", ".join(f"{name} at {t - zero:.1f} s" for t, name in sorted(marks))
    chart = _latency(f"Latency over the run: {said}", x, slices, width, 6 + 15 * rows, 250)
    for start, end in pairwise(x.times):
        if room(start, end) < end - start and start not in restarts:
            chart.add_band("plain", start, end, f"{duration(end - start)}, squeezed")
    steps = (it for it in events if type(it) in RESTARTS or type(it) in RESTARTS.values())
    for began, ended in pairwise(steps):
        if RESTARTS.get(type(began)) is type(ended):
            chart.add_band("plain", began.t, ended.t, "restart")
    if window and (record.escalated or record.false_alarm):
        chart.add_band(
            "plain", window[0], window[1], "escalated" if record.escalated else "false alarm"
        )
    elif window and record.recovered:
        chart.add_band("good", window[0], window[1], "sustained window")
    elif window:
        chart.add_band("warn", window[0], window[1], "closest span")
    chart.add_marks(marks, rows)
    if evidence.journeys:
        chart.add_strip("users", ((tone, a, b) for a, b, it in slices if (tone := _tone(it))))
    chart.add_strip("alert", _alert_states(evidence, terms, terms.expects))
    others = [
        *_alert_states(evidence, terms, lambda it: terms.scope.counts(it) and not terms.expects(it))
    ]
    if any(tone == "bad" for tone, *_ in others):
        chart.add_strip("others", others)
    step = round_step(sum(room(a, b) for a, b in pairwise(x.times)) / 14)
    counts = range(
        math.ceil((x.times[0] - zero) / step), math.floor((x.times[-1] - zero) / step) + 1
    )
    chart.add_ticks((zero + n * step, f"{n * step:g} s") for n in counts)
    return chart


def _name(event: Event) -> str:
    return (
        "submit" if isinstance(event, ev.Deployed) and not event.restarted else MARKS[type(event)]
    )


def live_charts(reports: Sequence[Event], slo: float, now: float) -> list[tuple[str, str, Chart]]:
    """Latency, traffic and errors, each with its latest value. Empty where no load has run."""
    evidence, end = Evidence.of_run(reports), int(now)
    x = TimeAxis.over([end - LIVE_SECONDS, end], LIVE_WIDTH)
    slices = [(a, b, evidence.tally(a, b, slo)) for a, b in x.slices(LIVE_SECONDS)]
    if not any(tally.journeys for *_, tally in slices):
        return []
    latency = _latency("Latency in the last minute", x, slices, LIVE_WIDTH, 8, 120)
    rates = [((a + b) / 2, len(it.journeys) / (b - a)) for a, b, it in slices]
    # Older reports are not kept, and the newest second may not be whole yet.
    known = [it for it in rates if it[0] > evidence.journeys[0].t + 0.5]
    known = known[:-1] if end - 1 < evidence.reported_until < end else known
    scale = linear_scale(1.05 * max(rate for _, rate in rates), 8, 120, "/s")
    traffic = Chart("Journeys a second in the last minute", LIVE_WIDTH, 8, 120, scale, x)
    traffic.add_line("first", known)
    ended = [it for it in evidence.journeys if it.ended]
    wrong = [((a + b) / 2, _percent_wrong(ended, a, b)) for a, b, _ in slices]
    scale = linear_scale(max(10, *(share or 0 for _, share in wrong)), 8, 120, "%")
    errors = Chart("Wrong answers in the last minute", LIVE_WIDTH, 8, 120, scale, x)
    errors.add_line("bad", wrong)
    for chart in (latency, traffic, errors):
        chart.add_ticks([(end - 60, "-60 s"), (end - 30, "-30 s"), (end, "now")])
    latest = evidence.tally(end - 3, end - 1, slo)
    p95, share = _quantile(latest, 0.95), _percent_wrong(ended, end - 2, end)
    return [
        ("Latency, p95 and median", "unknown" if p95 is None else duration(p95), latency),
        ("Traffic", f"{len(latest.journeys) / 2:g} journeys/s", traffic),
        ("Errors", "unknown" if share is None else f"{share:.1f}%", errors),
    ]


def _latency(
    label: str, x: TimeAxis, slices: Sequence[Slice], width: int, top: int, bottom: int
) -> Chart:
    slo = slices[0][2].slo
    lines = {
        style: [((a + b) / 2, _quantile(tally, share)) for a, b, tally in slices]
        for style, share in (("second", 0.5), ("first", 0.95))
    }
    values = [value for line in lines.values() for _, value in line if value is not None]
    chart = Chart(label, width, top, bottom, seconds_scale([*values, slo], top, bottom), x)
    if not values:
        chart.y.ticks.clear()
        chart.bottom = top + 24
        return chart
    chart.rule = round(chart.y.place(slo), 1), f"SLO {duration(slo)}"
    for style, points in lines.items():
        chart.add_line(style, points)
    return chart


def _quantile(tally: Tally, share: float) -> float | None:
    """Without quick failures, which would draw a dead service as a fast one."""
    shown = (it for it in tally.journeys if (it.ended and not it.problem) or it.seconds > tally.slo)
    times = sorted(journey.seconds for journey in shown)
    return times[min(len(times) - 1, int(share * len(times)))] if times else None


def _percent_wrong(ended: Sequence[Journey], start: float, end: float) -> float | None:
    """By when they ended, since one that is still waiting is neither right nor wrong."""
    wrong = [bool(it.problem) for it in ended if start <= it.t + it.seconds < end]
    return 100 * sum(wrong) / len(wrong) if wrong else None


def _tone(tally: Tally) -> str | None:
    if any(journey.problem for journey in tally.journeys):
        return "bad"
    if any(journey.harmed(tally.slo) for journey in tally.journeys):
        return "warn"
    return "good" if tally.right else None


def _alert_states(
    evidence: Evidence, terms: Terms, shown: Callable[[Alert], bool]
) -> Iterator[tuple[str, float, float]]:
    """Where the monitor was silent, nothing is drawn."""
    for sample, following in pairwise(evidence.samples):
        active = [alert for alert in sample.alerts if shown(alert)]
        tone = "bad" if any(alert.firing for alert in active) else "warn" if active else "good"
        yield tone, sample.t, min(following.t, sample.t + stale_after(terms.interval_seconds))
