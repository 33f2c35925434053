"""Made-up timelines under today's rules: a page, a deploy at READY, and what the functions say."""

from forge.timeline.events import parse
from forge.timeline.terms import RULES_VERSION, Terms
from forge.verdict.checks import no_harm, no_leak
from forge.verdict.grade import observe
from forge.verdict.standing import standing

READY, STEP = 1000.0, 0.25
TERMS = Terms(
    alert="Slow",
    services=("api",),
    targets=("api",),
    selectors=("requests",),
    alive=None,
    interval_seconds=STEP,
    rate=20,
    slo_seconds=0.2,
    max_clear_seconds=4,
    sustained_clear_seconds=2,
    rules_version=RULES_VERSION,
)
OPENING = {
    "timeline_version": 2,
    "run_id": "run",
    "forge_version": "0",
    "machine": {},
    "use_case": "shop",
    "use_case_key": "shop",
    "use_case_hash": "0123",
    "scenario_id": "slow",
}


def alert(name="Slow", state="firing", **labels):
    return {"labels": {"alertname": name, "service": "api", **labels}, "state": state}


def timeline(
    alerts=lambda t: [],
    journey=lambda t: (0.01, None),
    up=lambda t: True,
    reading=lambda t: 100 + t,
    lag=lambda t: 0,
    at_hand_off=(),
    seconds=8,
):
    """Each function gets the seconds since ready. A journey is (seconds taken, problem)."""

    def sample(t, active, is_up, value):
        readings = [] if value is None else [[0, "api", value]]
        return event(t, "sample", alerts=active, targets={"api": is_up}, readings=readings)

    events = [
        event(-20, "opened", **OPENING, terms=TERMS.model_dump()),
        *(sample(-19 + n * STEP, [], True, n) for n in range(6)),
        event(-17, "healthy", since=READY - 19, warm_up_seconds=0),
        sample(-6, [alert(), *at_hand_off], True, 50),
        event(-5, "armed", window_seconds=TERMS.sustained_clear_seconds),
        event(-4, "attempt", tier=1, skill=None),
        event(-2, "ci", ok=True, detail="passed", output=""),
        event(0, "deployed"),
    ]
    due = [n / TERMS.rate for n in range(int(seconds * TERMS.rate))]
    for t in (n * STEP for n in range(1, int(seconds / STEP) + 1)):
        begun = [[READY + it, lag(it)] for it in due if t - STEP <= it < t]
        ended = [[READY + it, *journey(it)] for it in due if t - STEP <= it + journey(it)[0] < t]
        events.append(event(t, "journeys", until=READY + t, begun=begun, ended=ended))
        events.append(sample(t, alerts(t), up(t), reading(t)))
    return [*events, event(seconds, "observed")]


def event(t, kind, **fields):
    return {"t": READY + t, "kind": kind, **fields}


def typed(events):
    return [parse(it) for it in events]


def drill(
    alerts=lambda t: [],
    journey=lambda t: (0.01, None),
    usage=lambda t: (20, 4, 50),
    up=lambda t: True,
    reading=lambda t: t,
    audit=None,
    soak=0,
    chronic=(),
    growth=(),
    **terms,
):
    """A drill, cut where the observer would have stopped watching, and then killed and audited."""
    terms = TERMS.model_copy(update={"drill": True, "leak_watch_seconds": 30, **terms})
    opened, *before, _ = timeline(seconds=0)
    opened["terms"] = terms.model_dump()
    for it in before:
        it.update(window_seconds=terms.sustained_clear_seconds, soak_seconds=soak, required_tests=1)
    events, under_way, due, t = typed([opened, *before]), [], 0, 0

    def advance(seconds):
        nonlocal t, due, under_way
        for _ in range(round(seconds / STEP)):
            t, begun = t + STEP, []
            while (at := due / terms.rate) < t:
                begun.append([READY + at, 0])
                under_way.append([READY + at, *journey(at)])
                due += 1
            ended = [it for it in under_way if it[0] + it[1] < READY + t]
            under_way = [it for it in under_way if it not in ended]
            seen = {
                "targets": {"api": up(t)},
                "readings": [] if reading(t) is None else [[0, "api", reading(t)]],
                "usage": {"api": usage(t)},
            }
            add("journeys", until=READY + t, begun=begun, ended=ended)
            add("sample", alerts=alerts(t), **seen)

    def add(kind, **fields):
        events.append(parse(event(t, kind, **fields)))

    step = "watch"
    while step in ("watch", "provoke"):
        advance(STEP * (1 + t // 8 * 3))
        seen = observe(events)
        if (step := standing(seen).step) == "failed":
            step = standing(no_leak.with_any_growth_usual(seen.without_newcomers())).step
        if step == "provoke":
            add("provoking", until=READY + t)
            add("provoked")
    add("observed", until=READY + t)
    if step == "held" and terms.drill:
        add("restarting")
        add("restarted", problem=None)
        while not (back := no_harm.recovery(events, terms)):
            advance(1)
        if back.served:
            add("audited", audits=1, problem=audit)
            add("compared", chronic=chronic, growth=dict(growth))
    return events
