"""A batch on the terminal: its progress, and its results."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from forge.assets import ShotResult, Status
from forge.assets.audit.auditor import NO_VISION
from forge.assets.sheet import SHEET
from forge.cli.terminal import say, say_json, say_table, tell

MOST_NOTES = 10


@contextmanager
def progress(total: int) -> Iterator[Callable[[ShotResult], None]]:
    """A bar on a terminal; in a log, a line for each shot."""
    console = Console(stderr=True)
    columns = ("Shots", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def advance(result: ShotResult) -> None:
            bar.advance(task)
            if bar.disable:
                tell(f"[{bar.tasks[0].completed:.0f}/{total}] {result.shot_id}: {result.status}")

        yield advance


def show_results(results: Sequence[ShotResult], out: Path, as_json: bool, prefix: str = "") -> None:
    """`prefix` goes before a `forge` command, where the batch has a home of its own."""
    _tell_troubles(results)
    if as_json:
        say_json([result.model_dump(mode="json") for result in results])
    else:
        rows = [(r.shot_id, _status(r), _story(r)) for r in results]
        say_table(("SHOT", "STATUS", "ATTEMPTS"), rows)
    counts = Counter(result.status for result in results)
    waiting = sum(not result.settled and not result.decision for result in results)
    lines = [
        f"\n{counts[Status.PASSED]} passed, {counts[Status.REMEDIATED]} remediated, "
        f"{counts[Status.NEEDS_HUMAN_REVIEW]} unresolved. "
        f"Model calls for a fix: {sum(result.model_calls for result in results)}.",
        f"Winners: {out / 'final'}",
        f"Contact sheet: {out / SHEET}",
        *([f"Waiting for you: {waiting}. See `{prefix}forge review list`."] if waiting else []),
    ]
    (tell if as_json else say)("\n".join(lines))


def _tell_troubles(results: Sequence[ShotResult]) -> None:
    """Each distinct message once, with the shots that it is about."""
    shots: dict[str, list[str]] = {}
    for result in results:
        if error := result.attempts[-1].error:
            shots.setdefault(error, []).append(result.shot_id)
    for result in results:
        messages = [f"Tier {s.tier} dropped out: {s.reason}" for s in result.setbacks]
        if result.settled:
            messages += [note for note in result.attempts[-1].notes if note != NO_VISION]
        for message in messages:
            shots.setdefault(message, []).append(result.shot_id)
    for message, ids in list(shots.items())[:MOST_NOTES]:
        tell(f"{ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {message}")
    if len(shots) > MOST_NOTES:
        tell(f"{len(shots) - MOST_NOTES} more notes are in results.json.")


def _status(result: ShotResult) -> str:
    return f"{result.status} ({result.decision})" if result.decision else result.status


def _story(result: ShotResult) -> str:
    steps = []
    for attempt in result.attempts:
        faults = ", ".join(dict.fromkeys(finding.fault for finding in attempt.findings))
        outcome = "not judged" if attempt.error else faults or "ok"
        steps.append(f"tier {attempt.tier}: {outcome}" if attempt.tier else outcome)
    return " > ".join(steps)
