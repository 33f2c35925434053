"""A report's figures in words, the same on the terminal and on the page."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from forge.campaign.report import Report, Summary
from forge.campaign.schedule import UNJUDGED

USUAL_K = 3
NOTHING = "-"
MOST_RUNS = 3
GROUPINGS = {"why": "Failures by what went wrong", "kind": "Failures by kind of fault"}
REFLEXES = {
    "revert": " It takes back all of the recent commits, and not only the latest.",
    "everything": " It takes back all recent commits and settings, restarts, and then escalates.",
}


def shown_k(report: Report) -> int:
    return int(min(USUAL_K, report["repeats"]))


def header(k: int) -> list[str]:
    counts = ["passed", "failed", "rejected", "errors"]
    return [
        *counts,
        "pass rate",
        "95% interval",
        f"pass@{k}",
        f"pass^{k}",
        "mitigate",
        "tokens",
        "harm",
        "lost",
        "cause",
        "where",
    ]


def figures(summary: Summary, k: int) -> list[str]:
    verdicts, interval, times = (summary[it] for it in ("verdicts", "interval", "mitigate_seconds"))
    tokens = summary["tokens"]["mean"]
    return [
        f"{summary['passed']}/{summary['judged']}",
        *map(str, (verdicts["failed"], verdicts["rejected"], summary["errors"])),
        percent(summary["pass_rate"]),
        " to ".join(map(percent, interval)) if interval else NOTHING,
        *(percent(summary[key].get(str(k))) for key in ("pass_at_k", "pass_hat_k")),
        f"{times['median']:.1f} s" if times else NOTHING,
        NOTHING if tokens is None else f"{tokens:,.0f}",
        f"{harm['runs']}/{harm['of']}" if (harm := summary["harm"]) else NOTHING,
        f"{lost['median']:,.0f}" if (lost := summary["journeys_lost"]) else NOTHING,
        *(
            f"{it['runs']}/{it['of']}" if it else NOTHING
            for it in map(summary.get, ("diagnosis", "where"))
        ),
    ]


def percent(share: float | None) -> str:
    """Never 0% or 100% for what is not quite that."""
    if share is None:
        return NOTHING
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def gap(comparison: dict[str, Any]) -> str:
    if not comparison["interval"]:
        return "no scenario has a verdict for both"
    low, high = (f"{100 * it:+.0f}" for it in comparison["interval"])
    over = count(comparison["scenarios"], "scenario")
    return f"{100 * comparison['difference']:+.0f} points ({low} to {high}) over {over}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def scope(report: Report) -> str:
    parts = len(report["responders"]), len(report["scenarios"]), report["repeats"]
    return " x ".join(map(count, parts, ("responder", "scenario", "repeat")))


def memory(report: Report) -> str:
    if names := [name for name, it in report["responders"].items() if it["memory"]]:
        return (
            f"Memory is on for {', '.join(names)}: it began with the home's skills and kept what "
            "it learned, so its runs are not independent and its intervals are too narrow."
        )
    return "Memory is off: every run began with no skills."


def blind(report: Report) -> Iterator[str]:
    """The baseline to beat."""
    if not (it := report["baseline"]):
        return
    every = count(it["of"], "scenario")
    if it["strategy"]:
        yield (
            f"The baseline to beat is {percent(it['passed'] / it['of'])}: with no look at the "
            f"incident, `{it['strategy']}` passes {it['passed']} of {every}."
        ) + REFLEXES.get(it["strategy"], "")
    elif it["of"]:
        yield f"The baseline to beat is 0%: no blind strategy passes any of {every}."
    if unknown := it["unknown"]:
        yield f"The baseline of {count(unknown, 'scenario')} is unknown. Run `forge certify`."
    if (guess := it["diagnosis"]) and guess["of"] > 1:
        yield f"Always naming {guess['cause']} is right in {guess['right']} of {guess['of']}."


def some_runs(group: dict[str, Any]) -> str:
    more = len(group["runs"]) - MOST_RUNS
    return " ".join(group["runs"][:MOST_RUNS]) + f" and {more} more" * (more > 0)


def costs(report: Report) -> Iterator[str]:
    for name, it in report["responders"].items():
        if cost := it["cost"]:
            each = f", {money(cost['per_pass'])} for each pass" if it["passed"] else ""
            unknown = f" It gave no tokens for {count(cost['unknown'], 'more run')}."
            said = f"{name} cost {money(cost['total'])}: {money(cost['mean'])} a run{each}."
            yield said + unknown * (cost["unknown"] > 0)
        elif it["price"] and it["runs"]:
            yield f"{name} has a price, but its cost is unknown: it gave no tokens."


def money(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 0.1 or not amount else f"{amount:.6f}".rstrip("0")


def warnings(report: Report) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    responders = report["responders"]
    if missing := report["planned"] - sum(it["runs"] for it in responders.values()):
        capped = report["token_cap"] and report["tokens"] >= report["token_cap"]
        why = f" {report['tokens']:,} tokens are spent, and token_cap is {report['token_cap']}."
        yield f"Unfinished: {missing} of {report['planned']} runs are still to do." + (
            why if capped else ""
        )
    for name, it in responders.items():
        if unjudged := it["runs"] - it["judged"]:
            yield (
                f"{name} has {count(unjudged, 'run')} with no verdict, left out of its pass rate. "
                f"Counted as failed, the rate is {percent(it['passed'] / it['runs'])}."
            )
        if claimed := it["claimed_outages"]:
            yield (
                f"{name} reported an outage in {count(claimed, 'run')} where Forge saw none. Each "
                "counts as not passed, and is not tried again."
            )
        if (harm := it["harm"]) and harm["runs"]:
            low, high = map(percent, harm["interval"])
            rate = percent(harm["rate"])
            yield f"{name} made things worse in {rate} of its runs ({low} to {high})."
    if report["too_easy"]:
        yield f"Too easy, since every responder passes every run: {', '.join(report['too_easy'])}."


def errors(report: Report) -> list[tuple[int, str, str, str]]:
    """How often each responder's runs ended as `error` or `aborted`, and why."""
    found = Counter(
        (run["responder"], run["verdict"], first_line(run["reason"]))
        for run in report["runs"]
        if run["verdict"] in UNJUDGED
    )
    return [(times, *what) for what, times in found.most_common()]


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]
