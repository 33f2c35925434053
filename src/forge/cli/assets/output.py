"""A batch on the terminal: its progress, and its results."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unicodedata import normalize

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from forge.assets import Budget, Shot, ShotResult, Status
from forge.assets.audit.auditor import NO_VISION
from forge.assets.audit.frames import MOST_KEY_FRAMES
from forge.assets.lore.canon import look_lines, references_of
from forge.assets.lore.facts import counts_of, facts_of
from forge.assets.lore.facts_file import facts_paths
from forge.assets.lore.looks import looks_in
from forge.assets.lore.model import Entity, Lore
from forge.assets.own_files import RESULTS, SHEET
from forge.assets.review.results import stored_results, written_as
from forge.cli.output.terminal import say, say_json, say_table, tell
from forge.model import language_model
from forge.remediation import Decision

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
                tell(f"[{bar.tasks[0].completed:.0f}/{total}] {result.shot_id}: {_status(result)}")

        yield advance


def show_results(results: Sequence[ShotResult], out: Path, as_json: bool, prefix: str = "") -> None:
    """`prefix` goes before a `forge` command, where the batch has a home of its own."""
    _tell_troubles(results, prefix)
    written = {it: written_as(out, it) for it in (RESULTS, SHEET)}
    for wanted, path in written.items():
        if path != out / wanted:
            tell(f"Forge did not write {out / wanted} as it stands, and wrote {path} instead.")
    if as_json:
        say_json([result.model_dump(mode="json") for result in results])
    else:
        rows = [(r.shot_id, _status(r), _story(r)) for r in results]
        say_table(("SHOT", "STATUS", "ATTEMPTS"), rows)
    counts = Counter(result.state for result in results)
    waiting = sum(not result.settled and not result.decision for result in results)
    decided = (
        f", {counts[it]} {it}" for it in ("accepted", "dismissed", "sent back") if counts[it]
    )
    lines = [
        f"\n{counts[Status.PASSED]} passed, {counts[Status.REMEDIATED]} remediated, "
        f"{counts[Status.NEEDS_HUMAN_REVIEW]} unresolved{''.join(decided)}. "
        f"Model calls for a fix: {sum(result.model_calls for result in results)}.",
        f"Winners: {out / 'final'}",
        f"Contact sheet: {written[SHEET]}",
        *([f"Waiting for you: {waiting}. See `{prefix}forge review list`."] if waiting else []),
    ]
    (tell if as_json else say)("\n".join(lines))


def show_forecast(most: dict[str, int], budget: Budget, alone: bool, as_json: bool) -> None:
    """`alone`, it is the command's result."""
    if alone and as_json:
        return say_json(most)
    said = (
        f"Shots to do: {most['shots']}. They may take up to {most['renders']} renders, "
        f"{most['language_model_calls']} calls to the language model and "
        f"{most['vision_model_calls']} to the vision model."
    )
    if most["vision_model_calls"]:
        said += f" A clip takes up to {MOST_KEY_FRAMES} times as many of those as a still."
    caps = " or ".join(f"{cap} {what}" for what, cap in budget.caps.items() if cap is not None)
    return (say if alone else tell)(said + f" The run stops at {caps}." * bool(caps))


def tell_of_unlisted_retries(out: Path, shots: Sequence[Shot]) -> None:
    for it in stored_results(out, but={shot.name for shot in shots}):
        if it.decision is Decision.RETRY:
            tell(f"{it.shot_id} was sent back for a retry, but is not in this list.")


def tell_of_lore(lore: Lore, path: Path | None) -> None:
    for note in lore.notes:
        tell(note)
    if lore.not_understood:
        tell(f"{_unread(lore)} See `forge assets lore {shlex.quote(str(path))}`.")


def _unread(lore: Lore) -> str:
    said = f"{len(lore.not_understood)} of the lore's {lore.statements} statements"
    return f"{said} gave no fact, and will not be checked."


def show_lore(lore: Lore, path: Path, as_json: bool) -> None:
    files = [str(it) for it in facts_paths(path)]
    entities = [_understood(lore, it) for it in lore.entities]
    for note in lore.notes:
        tell(note)
    if as_json:
        more = {"not_understood": lore.not_understood, "facts_file": next(iter(files), None)}
        return say_json({"entities": entities, "statements": lore.statements, **more})
    for it in entities:
        called = f"; also {', '.join(it['aliases'])}" if it["aliases"] else ""
        say(f"{it['name']} ({it['kind']}{called})")
        for fact in it["facts"]:
            when = f", {fact['when']}" if fact["when"] else ""
            say(f'  {"never " * fact["never"]}{fact["wording"]}{when}\n      "{fact["quote"]}"')
        for line in (*(f"{n} {part}" for part, n in it["counts"].items()), *it["allows"]):
            say(f"  allows: {line}")
        for picture in it["references"]:
            say(f"  reference: {picture}")
    if lore.not_understood:
        say(f"\n{_unread(lore)}\n" + "\n".join(f"  {it}" for it in lore.not_understood))
    if files:
        say(f"\nA model read the prose. To correct it, edit {' or '.join(files)}")
    elif lore.not_understood and not language_model():
        say("\nA language model (FORGE_MODEL) can read prose that Forge alone cannot.")
    return None


def _understood(lore: Lore, entity: Entity) -> dict[str, Any]:
    facts = [
        {"thing": it.noun, "wording": it.wording, "never": it.forbidden, "when": it.when}
        | {key: value.wording for key, value in it.qualities.items()}
        | {"aliases": it.aliases, "quote": it.quote}
        for it in facts_of(entity)
    ]
    names = {normalize("NFC", it) for it in entity.names() if lore.named(it) is entity}
    return {
        "name": entity.name,
        "kind": entity.kind,
        "aliases": sorted(names - {entity.name.lower()}),
        "facts": facts,
        "references": [str(it) for it in references_of(entity, lore.folder)],
        "counts": counts_of(entity),
        "allows": sorted(looks_in("\n".join(look_lines(entity)))),
    }


def _tell_troubles(results: Sequence[ShotResult], prefix: str) -> None:
    """Each distinct message once, with the shots that it is about."""
    shots: dict[str, list[str]] = {}
    for result in results:
        if not result.decision and (error := result.attempts[-1].error or result.doubt):
            shots.setdefault(error, []).append(result.shot_id)
    for result in results:
        messages = [f"Tier {s.tier} dropped out: {s.reason}" for s in result.setbacks]
        undo = f"`{prefix}forge review reopen` takes a decision back."
        messages += [f"{flag} {undo}" for flag in result.flags]
        if result.left_alone:
            files = ", ".join(f"final/{Path(it).name}" for it in result.left_alone)
            winner = f"The winner is final/{Path(result.final).name}." if result.final else ""
            messages += [f"Left alone, since Forge did not write it: {files}. {winner}".strip()]
        if result.settled and not result.decision:
            messages += [note for note in result.attempts[-1].notes if note != NO_VISION]
        for message in messages:
            shots.setdefault(message, []).append(result.shot_id)
    # A word on a person's decision is never among those that are left out.
    for message, ids in sorted(shots.items(), key=lambda it: "reopen" not in it[0])[:MOST_NOTES]:
        tell(f"{ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {message}")
    if len(shots) > MOST_NOTES:
        tell(f"{len(shots) - MOST_NOTES} more notes are in results.json.")


def _status(result: ShotResult) -> str:
    gap = result.gap * (result.status is not Status.NEEDS_HUMAN_REVIEW)
    return f"{result.state} ({gap})" if gap else result.state


def _story(result: ShotResult) -> str:
    steps = []
    for attempt in result.attempts:
        faults = ", ".join(dict.fromkeys(finding.fault for finding in attempt.findings))
        outcome = "not judged" if attempt.error or attempt.doubt else faults or "ok"
        steps.append(f"tier {attempt.tier}: {outcome}" if attempt.tier else outcome)
    return " > ".join(steps)
