"""Why each responder's runs failed, from their records alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from forge.incident.record import HARM, Record

UNSUBMITTED = {
    r"ran out of time|ran past its limit of \S+ s\b|Nobody submitted within": "out of time",
    r"ran out of (tokens|steps)|went past its limit": "out of tokens or steps",
    "": "nothing submitted",
}
BY_CHECK = {
    "ci_green": "red CI",
    "escalation": "escalated wrongly",
    "false_alarm": "dismissed a real incident",
    "claimed_outage": "claimed an outage",
    "telemetry_alive": "stopped the alert's metrics",
    "alert_cleared": "no recovery",
    "users_served": "no recovery",
    "no_relapse": "the fault came back",
}
# These fail along with most others, and say something only when alone.
ALONE = {"sustained_clear": "the fault came back", "time_to_clear": "recovered too late"}
# By how a difference begins.
DIFFERENCES = {
    r"\S+\.log ": "what is logged",
    r"[A-Z]+ \S+ (was acknowledged|is acknowledged)": "a write lost or doubled",
    r"[A-Z]+ \S+ at \S+: |\S+ (refused|was sent) \d|\S+: over all routes": "calls changed",
    r"[A-Z]+ /": "answers changed",
    r"\S+: |damage is left": "stored data",
    "": HARM["no_harm"],
}


def failed_checks(record: Record) -> list[str]:
    """Or, for a run that got no further, the step at which it ended."""
    if named := [it.id for it in record.checks if it.measured and not it.ok]:
        return named
    if record.verdict not in ("failed", "rejected") and record.outage != "claimed":
        return []
    deployed = "would_not_start" in (record.harm or ()) and "ci_seconds" in record.timings
    return ["claimed_outage" if record.outage else "deploy" if deployed else "no_submission"]


def reasons(record: Record) -> list[str]:
    """All that went wrong in a run that failed. A diagnosis that was never given is not wrong."""
    if not (checks := failed_checks(record)):
        return []
    # A service that is still down gives no metrics either.
    named = (it for it in checks if it != "telemetry_alive" or "users_served" not in checks)
    found = [BY_CHECK[it] for it in named if it in BY_CHECK] + [*_harm(record)]
    if "no_submission" in checks:
        found.append(_sort(record.reason.partition("\n")[0], UNSUBMITTED, anywhere=True))
    found = found or [next((ALONE[it] for it in ALONE if it in checks), checks[0])]
    given = record.diagnosis
    for name, it in (("wrong cause", given), ("wrong place", given and given.where)):
        found += [name] * bool(it and it.named and it.correct is False)
    return list(dict.fromkeys(found))


def grouped(runs: Iterable[tuple[str, str, Record]]) -> dict[str, list[dict[str, Any]]]:
    """From each counted run's responder, kind of fault and record. The commonest come first."""
    groups = {by: defaultdict[tuple[str, str], list[str]](list) for by in ("why", "check", "kind")}
    tried = Counter[tuple[str, str | None]]()
    for responder, kind, record in runs:
        tried.update([(responder, kind), (responder, None)])
        checks = failed_checks(record)
        own = {"why": reasons(record), "check": checks, "kind": [kind] * bool(checks)}
        for by, names in own.items():
            for name in names:
                groups[by][responder, name].append(record.run_id)
    return {
        by: [
            {
                "responder": who,
                by: name,
                "runs": ids,
                "of": tried[who, name if by == "kind" else None],
            }
            for (who, name), ids in sorted(own.items(), key=lambda it: (it[0][0], -len(it[1])))
        ]
        for by, own in groups.items()
    }


def _harm(record: Record) -> Iterator[str]:
    for sort in record.harm or ():
        seen = [_sort(it, DIFFERENCES) for it in record.differences if sort == "no_harm"]
        yield from (f"harm: {it}" for it in seen or [HARM.get(sort, sort)])


def _sort(text: str, sorts: Mapping[str, str], anywhere: bool = False) -> str:
    find = re.search if anywhere else re.match
    return next(name for pattern, name in sorts.items() if find(pattern, text))
