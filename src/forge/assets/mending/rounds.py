"""A shot's next round, which keeps all that came before it."""

from collections.abc import Sequence

from forge.assets.attempts import Candidate, Retried, Round, seed_from
from forge.assets.output.folder import new_review_id
from forge.assets.output.progress import Inputs, Progress, Rendered
from forge.assets.review import decisions
from forge.assets.review.handover import stamp
from forge.assets.shots import Shot
from forge.remediation import Decision, Entry


def next_round(
    shot: Shot,
    asked: Inputs,
    judge: str,
    stored: Progress | None,
    entry: Entry | None,
    changes: Sequence[str],
    retried: tuple[Retried, ...],
) -> Progress:
    number = stored.round + 1 if stored else 1
    own_seed = None if pending_retry(stored, entry) else shot.seed
    seed = seed_from(shot.shot_id, number) if own_seed is None else own_seed
    return Progress(
        review_id=stored.review_id if stored else new_review_id(shot.shot_id),
        asked=asked,
        judge=judge,
        round=number,
        first=Candidate(prompt=shot.prompt, seed=seed),
        retried=retried,
        earlier=_history(stored, entry, changes, retried) if stored else (),
        answered=stamp(entry) if entry and entry.decision else "",
    )


def rechecking(progress: Progress, before: Progress) -> Progress:
    """A new round that starts from the best picture of the one before, if that has any."""
    if not (recheck := before.to_recheck()):
        return progress
    best = recheck.attempts[-1]
    first = Candidate(prompt=best.prompt, seed=best.seed)
    rendered = Rendered(take=first, image=best.image or "")
    kept = {"asked": before.asked, "columns_read": before.columns_read}
    return progress.model_copy(
        update={**kept, "first": first, "rendered": rendered, "recheck": recheck}
    )


def pending_retry(stored: Progress | None, entry: Entry | None) -> tuple[Retried, ...]:
    """A person's retry that no round has taken up yet."""
    if not (stored and entry):
        return ()
    ended = stored.result if stored.result and stored.result.review_id else None
    stopped = not stored.result
    if entry.decision is not Decision.RETRY or not (ended or stopped):
        return ()
    if stopped and decisions.answered(stored, entry):
        return ()
    attempts = ended.attempts if ended else stored.attempts or entry.data["attempts"]
    typed = str(entry.choices.get("prompt", "")).strip()
    return (Retried(attempts=attempts, note=entry.note, prompt=typed),)


def _history(
    stored: Progress, entry: Entry | None, changes: Sequence[str], retried: Sequence[Retried]
) -> tuple[Round, ...]:
    """All that came before a new round, but for what `retried` holds."""
    earlier = stored.earlier
    if tuple(retried[: len(stored.retried)]) != stored.retried:
        earlier += stored.retries_as_rounds()
    if pending_retry(stored, entry):
        return earlier
    why = " ".join(f"{it}." for it in changes or ["A picture was missing"])
    if entry and entry.decision is Decision.DISMISSED and stored.answered != stamp(entry):
        return earlier + stored.as_round(why, entry.decision, entry.note)
    if stored.result:
        return earlier + stored.as_round(why, stored.result.decision, stored.result.note)
    return earlier + stored.as_round(why)
