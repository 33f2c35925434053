"""A person's decision on a shot. It holds until a person takes it back."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from forge.assets.attempts import ShotResult, Status
from forge.assets.audit.recipes import KIND
from forge.assets.output import migration
from forge.assets.output.folder import ShotFolder
from forge.assets.output.progress import Progress
from forge.assets.review import handover
from forge.assets.review.results import write_results
from forge.errors import BadInput, CannotJudge
from forge.remediation import Decision, Ending, Entry, ReviewQueue
from forge.store import locked

GONE = "The accepted picture has been deleted."


def answered(stored: Progress, entry: Entry) -> bool:
    """Whether a round has started since this decision, and so has taken it into account."""
    return stored.answered == handover.stamp(entry) or migration.answered(stored, entry.decision)


def standing(stored: Progress, entry: Entry | None, folder: ShotFolder) -> ShotResult | None:
    """The shot as a person accepted or dismissed it, if one did."""
    result = stored.result
    if result and result.status is not Status.NEEDS_HUMAN_REVIEW:
        return None
    if entry and entry.decision in (Decision.ACCEPTED, Decision.DISMISSED):
        # The entry has what they saw, even if the batch has gone on since.
        seen = ShotResult.model_validate(
            {"status": Status.NEEDS_HUMAN_REVIEW, "ending": Ending.OUT_OF_CANDIDATES, **entry.data}
        )
        if not result and entry.decision is Decision.DISMISSED and answered(stored, entry):
            return None  # It was edited after that, and its new round was stopped.
        result = result if result and result.attempts == seen.attempts else seen
        chosen = entry.choices.get("attempt", result.best_attempt or 0)
        decided = {"decision": entry.decision, "note": entry.note, "review_id": entry.id}
        accepted = chosen if entry.decision is Decision.ACCEPTED else None
        return result.model_copy(update={**decided, "accepted_attempt": accepted})
    if not result or (entry and entry.decision is Decision.RETRY):
        return None
    # Only a person puts an unresolved shot in final/: here, from another home.
    if (accepted := stored.accepted) is None:
        accepted = folder.final.published(result.attempts)
    if accepted is not None:
        return result.model_copy(
            update={"decision": Decision.ACCEPTED, "accepted_attempt": accepted}
        )
    return result if result.decision in (Decision.ACCEPTED, Decision.DISMISSED) else None


def accepted_picture(stored: Progress, entry: Entry | None, folder: ShotFolder) -> Path | None:
    """What final/ holds of an accepted shot, even if no record was kept when it was put there."""
    if (result := standing(stored, entry, folder)) and result.accepted_attempt is not None:
        folder.final.adopt(Path(result.attempts[result.accepted_attempt].image or ""))
        return folder.final.winner
    return None


def keep(
    stored: Progress, result: ShotResult, folder: ShotFolder, flags: Sequence[str] = ()
) -> ShotResult:
    """Store a decided shot. What is in final/ stays as it is, even if a person has retouched it."""
    final, number = None, result.accepted_attempt
    if number is None:
        folder.final.unpublish()
    else:
        folder.final.adopt(source := Path(result.attempts[number].image or ""))
        if not (final := folder.final.winner):
            final = folder.final.publish(source) if source.name and source.exists() else None
            flags = [*flags, *[GONE] * (not final)]
    path = str(final) if final else None
    shown = {"final": path, "left_alone": folder.final.others(path)}
    result = result.model_copy(update={**shown, "flags": tuple(flags), "earlier": stored.earlier})
    folder.save(stored.model_copy(update={"result": result, "accepted": number}))
    return result


def sent_back(
    stored: Progress, entry: Entry | None, folder: ShotFolder, flags: Sequence[str] = ()
) -> ShotResult:
    """Store that a person's retry waits for a run."""
    assert stored.result and entry
    said = {"decision": Decision.RETRY, "note": entry.note, "flags": tuple(flags)}
    folder.save(
        stored.model_copy(update={"result": (result := stored.result.model_copy(update=said))})
    )
    return result


def accept(queue: ReviewQueue, entry: Entry, attempt: int | None, note: str) -> tuple[Entry, Path]:
    """Make an attempt the winner, by default the best one."""
    folder = _folder(entry)
    offered = {number: image for number, image in enumerate(handover.pictures_of(entry)) if image}
    if not offered:
        raise BadInput(f"{entry.id} has no picture to accept. Retry it, or dismiss it.")
    if attempt is None:
        best = entry.data["best_attempt"]
        attempt = best if best in offered else max(offered)
    if attempt not in offered:
        raise BadInput(f"--attempt must be one with a picture: {', '.join(map(str, offered))}.")
    folder.load(entry.data["shot_id"])  # It learns which files in final/ are Forge's.
    decided = queue.decide(entry.id, Decision.ACCEPTED, note, attempt=attempt)
    final = folder.final.publish(offered[attempt])
    record(queue, folder.out)
    return decided, final


def record(queue: ReviewQueue, out: Path) -> None:
    """Show every decision in the batch's results.

    Whoever has the batch calls this on letting it go, so a decision that finds it busy is not lost.
    """
    done: set[tuple[str, str]] = set()
    while new := [it for it in _unrecorded(queue, out) if (it.id, handover.stamp(it)) not in done]:
        done |= {(it.id, handover.stamp(it)) for it in new}
        with suppress(BadInput), holding(out):
            for entry in new:
                if not (stored := (folder := _folder(entry)).load(entry.data["shot_id"])):
                    continue
                if result := standing(stored, entry, folder):
                    keep(stored, result, folder)
                elif _retry_waits(stored, entry):
                    sent_back(stored, entry, folder)
            if (out / "batch.json").exists():
                write_results(out, queue)


def _unrecorded(queue: ReviewQueue, out: Path) -> Iterator[Entry]:
    for entry in queue.entries(decided_too=True, unreadable=[]):
        ours = entry.folder and not entry.folder.missing and entry.folder.path == out
        if ours and entry.kind == KIND and entry.decision not in (None, Decision.WITHDRAWN):
            with suppress(BadInput):
                stored = _folder(entry).load(entry.data["shot_id"])
                recorded = stored and stored.result and stored.result.decision is entry.decision
                if stored and not (recorded or stored.passed):
                    yield entry


def _retry_waits(stored: Progress, entry: Entry) -> bool:
    return entry.decision is Decision.RETRY and bool(stored.result and stored.result.review_id)


def reopen(queue: ReviewQueue, entry: Entry) -> Entry:
    """Take a decision back. An accepted picture leaves final/, and stays among the attempts."""
    folder = _folder(entry)
    with holding(folder.out):
        if not (stored := folder.load(entry.data["shot_id"])):
            raise BadInput(f"{folder.path} is gone. Repeat `forge assets run` first.")
        result = stored.result if _retry_waits(stored, entry) else standing(stored, entry, folder)
        if not result:
            raise BadInput(f"No decision on {entry.id} stands, so there is nothing to undo.")
        if accepted_picture(stored, entry, folder):
            folder.final.unpublish(retouched_to=f"accepted-{stored.round}")
        undone: dict[str, object] = dict.fromkeys(("decision", "accepted_attempt", "final"))
        result = result.model_copy(update={**undone, "note": "", "flags": ()})
        folder.save(stored.model_copy(update={"result": result, "accepted": None}))
        entry = queue.add(handover.entry_for(result, folder, entry.id))
        if (folder.out / "batch.json").exists():
            write_results(folder.out, queue)
    record(queue, folder.out)
    return entry


def _folder(entry: Entry) -> ShotFolder:
    if entry.folder and entry.folder.missing:
        raise BadInput(
            f"The batch of {entry.id} is no longer at {entry.folder.path}, or belongs to the home "
            "that this one is a copy of. Repeat `forge assets run` with its present --out first."
        )
    return ShotFolder(Path(entry.data["out"]), entry.data["name"])


@contextmanager
def holding(out: Path) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(locked(out / "batch.json", wait_seconds=0))
        except CannotJudge:
            raise BadInput(f"Another batch is running in {out}. Wait for it to end.") from None
        yield
