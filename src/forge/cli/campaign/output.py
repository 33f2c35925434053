"""A campaign on the terminal: how far it is, and its report."""

import sys
import time

from forge.campaign import wording
from forge.campaign.report import Report
from forge.campaign.running import Tell
from forge.campaign.schedule import UNJUDGED, Planned, Schedule, counts
from forge.cli.output.terminal import say, say_table
from forge.incident.progress import Progress
from forge.incident.record import Record

BAR_WIDTH = 24


def progress_bar(progress: Progress) -> Tell:
    began, done_before = 0.0, 0

    def tell(schedule: Schedule, record: Record | None, again: bool) -> None:
        nonlocal began, done_before
        if not record:
            began, done_before = time.monotonic(), schedule.done
        parts = [f"{schedule.done}/{schedule.total}"]
        if sys.stderr.isatty():
            full = BAR_WIDTH * schedule.done // schedule.total
            parts.insert(0, "█" * full + "░" * (BAR_WIDTH - full))
        if done_before < schedule.done < schedule.total:
            pace = (time.monotonic() - began) / (schedule.done - done_before)
            parts.append(f"about {_duration(pace * (schedule.total - schedule.done))} left")
        if schedule.tokens:
            parts.append(f"{schedule.tokens:,} tokens")
        if record:
            parts.append(ended := f"{Planned.of(record)}: {record.verdict}")
            if record.verdict in UNJUDGED:
                then = "It counts as not passed." if counts(record) else "It has no tries left."
                then = "Trying it again." if again else then
                progress.warn(f"{ended}. {wording.first_line(record.reason)} {then}")
        progress.step("  ".join(parts))

    return tell


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def show_report(report: Report, k: int) -> None:
    say(f"{report['use_case']}: {wording.scope(report)}\n{wording.memory(report)}\n")
    rows = []
    for name, responder in report["responders"].items():
        rows.append([name, "(all)", *wording.figures(responder, k)])
        if len(report["scenarios"]) == 1:
            rows[-1][1] = report["scenarios"][0]
            continue
        rows += (["", key, *wording.figures(it, k)] for key, it in responder["scenarios"].items())
    say_table([it.upper() for it in ("responder", "scenario", *wording.header(k))], rows)
    say("MITIGATE is the median of passed runs, and TOKENS the mean of all.")
    say("HARM: runs that made things worse. CAUSE, WHERE: the right service, and place.")
    say("PASS@K: the chance that one of K runs passes. PASS^K: that all do.")
    say("LOST: journeys, the median. A run with no recovery counts 15 minutes of them.")
    notes = [
        f"{it['first']} against {it['second']}: {wording.gap(it)}: {it['conclusion']}."
        for it in report["comparisons"]
    ]
    notes += [*wording.blind(report), *wording.costs(report), *wording.warnings(report)]
    for by, title in wording.GROUPINGS.items():
        if groups := report["failures"][by]:
            say(f"\n{title}")
            say_table(
                [it.upper() for it in ("responder", by, "failed", "runs")],
                [
                    [it["responder"], it[by], str(len(it["runs"])), wording.some_runs(it)]
                    for it in groups
                ],
            )
    notes += (
        f"{n} x {verdict} for {name}: {why}" for n, name, verdict, why in wording.errors(report)
    )
    if notes:
        say("\n" + "\n".join(notes))
