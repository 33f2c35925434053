"""A campaign's report as one HTML page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from forge import pages
from forge.campaign import wording
from forge.campaign.report import Report
from forge.pages.chart import round_step

MOST_RUNS_IN_A_CELL = 30
SIGNS = {
    "passed": ("✓", "good"),
    "failed": ("✗", "bad"),
    "rejected": ("R", "bad"),
    "aborted": ("A", "warn"),
    "error": ("!", "warn"),
}


def render(
    report: Report,
    k: int,
    source: str | None = None,
    problems: Sequence[str] = (),
    pages_at: Mapping[str, str] = {},
) -> str:
    """With `source`, its id in the dashboard, it is the dashboard's page.

    Otherwise `pages_at` gives the address of each run that has a page.
    """
    ids = (it["run_id"] for it in report["runs"])
    links = {it: f"/runs/{quote(it)}?in={source}" for it in ids} if source else pages_at
    runs = defaultdict(list)
    for run in report["runs"]:
        runs[run["responder"], run["scenario"]].append(run)
    times = [it["mitigate_seconds"] for it in report["responders"].values()]
    slowest = max((it["max"] for it in times if it), default=0)
    return pages.render(
        "campaign.html",
        section=source and "campaigns",
        source=source,
        report=report,
        k=k,
        links=links,
        problems=problems,
        words=wording,
        runs=runs,
        by_id={it["run_id"]: it for it in report["runs"]},
        most=MOST_RUNS_IN_A_CELL,
        signs=SIGNS,
        slowest=slowest and round_step(slowest),
    )
