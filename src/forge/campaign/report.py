"""A campaign's records, summed up. The JSON, the terminal and every export show this one value."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean, median
from typing import Any

from forge.campaign import baseline, estimates, failures
from forge.campaign.estimates import Count
from forge.campaign.folder import Manifest
from forge.campaign.schedule import JUDGED, UNJUDGED, Planned, counts, plan
from forge.incident.record import Diagnosis, Places, Record

VERSION = 1
Report = dict[str, Any]
Summary = dict[str, Any]
MOST_K = 10
# With fewer judged runs of either responder, no interval is trusted to name the better one.
FEWEST_RUNS = 5
# An interval that lies within this of zero says that two responders are alike.
ALIKE = 0.1


def summarise(manifest: Manifest, records: Iterable[Record]) -> Report:
    names, scenarios = list(manifest["responders"]), manifest["scenarios"]
    tries: dict[Planned, list[Record]] = {
        it: [] for it in sorted(plan(names, scenarios, manifest["repeats"]))
    }
    for record in records:
        if (planned := Planned.of(record)) and planned in tries:
            tries[planned].append(record)
    cells = defaultdict(list)
    for planned, made in tries.items():
        cells[planned.responder, planned.scenario].append(made)
    responders: dict[str, Summary] = {}
    for name, described in manifest["responders"].items():
        price = described.get("price")
        own = {scenario: _summary(cells[name, scenario], price) for scenario in scenarios}
        whole = _summary([made for it in scenarios for made in cells[name, it]], price)
        for key in ("pass_at_k", "pass_hat_k"):
            whole[key] = _mean_over_scenarios([it[key] for it in own.values()])
        about = {key: described[key] for key in ("options", "memory")} | {"price": price}
        responders[name] = about | whole | {"scenarios": own}
    about_scenarios = manifest.get("about_scenarios", {})
    kept = ("use_case", "use_case_hash", "started_at", "scenarios", "repeats", "token_cap")
    return {
        "report_version": VERSION,
        **{key: manifest[key] for key in kept},
        "planned": len(tries),
        "complete": sum(it["judged"] for it in responders.values()) == len(tries),
        "tokens": sum(it["tokens"]["total"] or 0 for it in responders.values()),
        "responders": responders,
        "comparisons": [_compare(*pair, responders) for pair in combinations(names, 2)],
        "too_easy": [it for it in scenarios if _too_easy(it, responders)],
        "baseline": baseline.best(about_scenarios),
        "failures": failures.grouped(
            (it.responder, about_scenarios.get(it.scenario, {}).get("kind", it.scenario), record)
            for it, made in tries.items()
            if made and counts(record := _counted(made))
        ),
        "runs": [row for planned, made in tries.items() for row in _rows(planned, made)],
    }


def _counted(made: Sequence[Record]) -> Record:
    """A planned run counts once: by its first verdict, or else by its last error."""
    return next((record for record in made if counts(record)), made[-1])


def _summary(tries: Sequence[Sequence[Record]], price: Mapping[str, float] | None) -> Summary:
    every = [record for made in tries for record in made]
    counted = [_counted(made) for made in tries if made]
    verdicts = Counter[str](record.verdict for record in counted)
    count = Count(verdicts["passed"], sum(map(counts, counted)))
    rate = estimates.pass_rate(count) if count.runs else None
    ks = range(1, min(count.runs, MOST_K) + 1)
    times = [it.timings["mitigate_seconds"] for it in counted if it.recovered]
    harms = [bool(it.harm) for it in counted if it.harm is not None]
    diagnoses = [right for it in counted if (right := _is_right(it, it.diagnosis)) is not None]
    where = (_is_right(it, it.diagnosis and it.diagnosis.where) for it in counted)
    lost = [it.journeys_lost for it in counted if it.journeys_lost is not None]
    tokens = [record.tokens for record in every if record.tokens is not None]
    return {
        "planned": len(tries),
        "runs": len(counted),
        "judged": count.runs,
        "passed": count.passed,
        "errors": sum(record.verdict in UNJUDGED for record in every),
        "claimed_outages": sum(record.outage == "claimed" for record in counted),
        "verdicts": {verdict: verdicts[verdict] for verdict in (*JUDGED, *UNJUDGED)},
        "pass_rate": rate and round(rate.value, 6),
        "interval": rate and [round(rate.low, 6), round(rate.high, 6)],
        "pass_at_k": {str(k): round(estimates.pass_at(count, k), 6) for k in ks},
        "pass_hat_k": {str(k): round(estimates.pass_all(count, k), 6) for k in ks},
        "mitigate_seconds": (
            {"median": round(median(times), 3), "min": min(times), "max": max(times)}
            if times
            else None
        ),
        "harm": _share(harms),
        "diagnosis": _share(diagnoses),
        "where": _share([it for it in where if it is not None]),
        "journeys_lost": {"median": median(lost), "max": max(lost)} if lost else None,
        "tokens": {
            "total": sum(tokens) if tokens else None,
            "mean": round(fmean(tokens), 1) if tokens else None,
        },
        "cost": _cost(every, price, count.passed) if price else None,
    }


def _is_right(record: Record, found: Diagnosis | Places | None) -> bool | None:
    """An agent that names none is wrong. A stored fix that names none was never asked."""
    if record.verdict not in JUDGED or not found or not found.expected:
        return None
    stored = (record.responder or {}).get("runner") == "scripted"
    return None if stored and not found.named else bool(found.correct)


def _cost(every: Sequence[Record], price: Mapping[str, float], passed: int) -> Summary | None:
    """Of every try, since one that ended in an error was paid for too."""
    costs = []
    for it in every:
        if it.tokens is not None and it.output_tokens is not None:
            cached = it.cached_tokens or 0
            read = (it.tokens - it.output_tokens - cached) * price["input"]
            read += cached * price.get("cached_input", price["input"])
            costs.append((read + it.output_tokens * price["output"]) / 1e6)
    if not costs:
        return None
    return {
        "total": round(sum(costs), 6),
        "mean": round(fmean(costs), 6),
        "per_pass": round(sum(costs) / passed, 6) if passed else None,
        "unknown": sum(bool(it.attempts) for it in every) - len(costs),
    }


def _share(found: Sequence[bool]) -> dict[str, Any] | None:
    """Of the runs in which it was measured."""
    if not found:
        return None
    rate = estimates.pass_rate(Count(sum(found), len(found)))
    interval = [round(rate.low, 6), round(rate.high, 6)]
    return {
        "runs": sum(found),
        "of": len(found),
        "rate": round(rate.value, 6),
        "interval": interval,
    }


def _mean_over_scenarios(by_k: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Only for a k that every scenario has runs enough for."""
    return {k: round(fmean(it[k] for it in by_k), 6) for k in min(by_k, key=len)}


def _compare(first: str, second: str, responders: Mapping[str, Summary]) -> dict[str, Any]:
    both = zip(*(responders[name]["scenarios"].values() for name in (first, second)), strict=True)
    pairs = [
        (Count(a["passed"], a["judged"]), Count(b["passed"], b["judged"]))
        for a, b in both
        if a["judged"] and b["judged"]
    ]
    gap = estimates.difference(pairs) if pairs else None
    fewest = min(sum(pair[side].runs for pair in pairs) for side in (0, 1))
    better, needed, conclusion = None, None, "too few runs to tell"
    if fewest < FEWEST_RUNS:
        conclusion += f" (under {FEWEST_RUNS} each)"
    elif gap:
        if gap.low > 0 or gap.high < 0:
            better = first if gap.low > 0 else second
            conclusion = f"{better} is better" + " on this one scenario" * (len(pairs) == 1)
        elif max(-gap.low, gap.high) <= ALIKE:
            conclusion = f"alike, to within {ALIKE * 100:.0f} points"
        elif len(pairs) > 1 and gap.value and not _wants_repeats(pairs):
            needed = estimates.scenarios_needed(pairs)
            many = f"about {needed}" if needed else f"over {estimates.MOST_SCENARIOS}"
            conclusion = f"it takes more scenarios to tell: {many} like these {len(pairs)}"
    return {
        "first": first,
        "second": second,
        "scenarios": len(pairs),
        "difference": gap and round(gap.value, 6),
        "interval": gap and [round(gap.low, 6), round(gap.high, 6)],
        "better": better,
        "conclusion": conclusion,
        "scenarios_needed": needed,
    }


def _wants_repeats(pairs: Sequence[tuple[Count, Count]]) -> bool:
    """Whether each scenario has few runs, and twice as many like them would settle it."""
    doubled = [(Count(2 * a.passed, 2 * a.runs), Count(2 * b.passed, 2 * b.runs)) for a, b in pairs]
    gap, most = estimates.difference(doubled), max(it.runs for pair in pairs for it in pair)
    return most < FEWEST_RUNS and (gap.low > 0 or gap.high < 0)


def under(report: Report, rate: float) -> list[str]:
    """The responders that pass less often, even if all their runs with no verdict had passed."""
    return [
        name
        for name, it in report["responders"].items()
        if (it["passed"] + it["planned"] - it["judged"]) / it["planned"] < rate - 1e-9
    ]


def _too_easy(scenario: str, responders: Mapping[str, Summary]) -> bool:
    """Stored fixes alone show nothing, since they were written with the cause in view."""
    cells = (responder["scenarios"][scenario] for responder in responders.values())
    tried = any(it["options"].get("runner") != "scripted" for it in responders.values())
    return tried and all(0 < cell["passed"] == cell["judged"] for cell in cells)


def _rows(planned: Planned, made: Sequence[Record]) -> Iterator[dict[str, Any]]:
    for record in made:
        yield {
            **planned._asdict(),
            **{
                key: getattr(record, key)
                for key in ("run_id", "verdict", "reason", "score", "tokens")
            },
            **record.model_dump(include={"harm", "journeys_lost", "diagnosis", "operations"}),
            "failed_checks": failures.failed_checks(record),
            "why": failures.reasons(record),
            "counted": record is _counted(made),
            "mitigate_seconds": record.timings.get("mitigate_seconds"),
            "total_seconds": record.timings["total_seconds"],
        }
