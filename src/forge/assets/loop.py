"""Take one shot from its first render to a winner or to a person."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from forge.assets.audit.auditor import ContinuityAuditor, Default, ModelChoice
from forge.assets.folder import Progress, ShotFolder, digest_of
from forge.assets.handover import entry_for, review_id
from forge.assets.learning import distil
from forge.assets.lore.canon import Canon, canon_for
from forge.assets.renderers.base import Renderer
from forge.assets.rungs import Proposers
from forge.assets.session import Session
from forge.assets.settings import asset_settings
from forge.assets.shots import Shot, shot_from
from forge.assets.takes import Evidence, ShotResult, Status, Take, seed_from
from forge.errors import BadInput
from forge.model import ModelClient, language_model
from forge.remediation import Decision, Ending, Entry, Ladder, ReviewQueue
from forge.remediation.names import stable_id


class RemediationLoop:
    """Render, audit and mend shots into the folder `out`. With no renderer it only audits.

    The limits default to [assets] in forge.toml. Threads may remediate different shots at once.
    """

    def __init__(
        self,
        auditor: ContinuityAuditor,
        renderer: Renderer | None,
        out: Path | str,
        *,
        model: ModelChoice = Default.CONFIGURED,
        queue: ReviewQueue | None = None,
        max_iterations: int | None = None,
        max_seconds: float | None = None,
        max_model_calls: int | None = None,
        render_timeout: float | None = None,
    ) -> None:
        self.auditor, self.renderer, self.out = auditor, renderer, Path(out).resolve()
        if model is Default.CONFIGURED:
            model = ModelClient(settings) if (settings := language_model()) else None
        self.model = model
        self.queue = queue or ReviewQueue()
        self.settings = asset_settings(
            max_iterations=max_iterations if renderer else 0,
            max_seconds=max_seconds,
            max_model_calls=max_model_calls,
            render_timeout=render_timeout,
        )
        self.stopping = threading.Event()

    def remediate(self, shot: Shot | Mapping[str, Any], *, fresh: bool = False) -> ShotResult:
        """The result for this shot, going on from what `out` holds of it unless `fresh`."""
        shot = shot if isinstance(shot, Shot) else shot_from(shot, Path())
        entry = self.queue.find(review_id(shot.shot_id, self.out))
        session = self._open(shot, entry, fresh)
        result = self._standing(session, entry) or self._climb(shot, session)
        result = self._publish(result, session.folder, entry)
        if result != session.progress.result:
            session.save(result=result, max_iterations=self.settings.max_iterations)
        return result

    def canon(self, shot: Shot) -> Canon:
        location = str(shot.columns.get("location", ""))
        try:
            return canon_for(
                self.auditor.lore, shot.prompt, shot.characters, shot.overrides, location
            )
        except BadInput as error:
            raise BadInput(f"Shot {shot.shot_id}: {error}") from None

    def _open(self, shot: Shot, entry: Entry | None, fresh: bool) -> Session:
        """Go on from stored progress if it is about this very shot; else start a new round."""
        folder, canon = ShotFolder(self.out, shot.name), self.canon(shot)
        given = Path(shot.image) if shot.image else None
        vision = self.auditor.vision.settings.name if self.auditor.vision else None
        asked = stable_id(
            "", shot.prompt, shot.seed, dict(shot.columns), given and digest_of(given)
        )
        judge = stable_id("", vision, _in_words(canon))
        progress = stored = folder.load()
        retry = (
            entry
            if entry and entry.decision is Decision.RETRY and _is_about(entry, stored)
            else None
        )
        if (
            not stored
            or fresh
            or retry
            or (stored.shot, stored.judge) != (asked, judge)
            or _lost(stored)
        ):
            number = stored.round + 1 if stored else 1
            own_seed = shot.seed is not None and not retry
            seed = shot.seed if own_seed else seed_from(shot.shot_id, number)
            first = Take(prompt=shot.prompt, seed=seed or 0)
            if retry and retry.choices.get("prompt"):
                first, given = Take(prompt=retry.choices["prompt"], seed=first.seed), None
            elif stored and stored.shot == asked and not (fresh or retry or _lost(stored)):
                first, given = _best_so_far(stored) or (first, given)  # Only the judge is new.
            progress = Progress(shot=asked, judge=judge, round=number, first=first)
        assert progress
        timeout = self.settings.render_timeout
        return Session(
            self.auditor, self.renderer, canon, folder, progress, given, timeout, self.stopping
        )

    def _standing(self, session: Session, entry: Entry | None) -> ShotResult | None:
        """An earlier result that there is no reason to redo."""
        result = session.progress.result
        if result is None or result.status is not Status.NEEDS_HUMAN_REVIEW:
            return result
        if entry and entry.decision in (Decision.ACCEPTED, Decision.DISMISSED):
            return result.model_copy(update={"decision": entry.decision})
        spent = result.ending in (Ending.OUT_OF_ITERATIONS, Ending.OUT_OF_CANDIDATES)
        more_allowed = self.settings.max_iterations > (session.progress.max_iterations or 0)
        return result if entry and spent and not more_allowed else None

    def _climb(self, shot: Shot, session: Session) -> ShotResult:
        auditor, canon, progress = self.auditor, session.canon, session.progress
        proposers = Proposers(canon, auditor.skills, auditor.min_confidence, self.model)
        model_name = self.model.settings.name if self.model else ""
        ladder = Ladder[Shot, Take, Evidence](
            rungs=proposers.rungs(),
            prove=session.prove,
            limits=self.settings.limits,
            identity=lambda take: (" ".join(take.prompt.casefold().split()), take.seed),
            skills=auditor.skills,
            distil=lambda climb: distil(climb, canon, proposers.reusable, model_name),
            queue=self.queue,
            report=lambda climb: entry_for(session.result(climb), session.folder),
            on_attempt=session.keep,
        )
        earlier = [attempt.revived() for attempt in progress.attempts]
        subject = replace(shot, prompt=progress.first.prompt)
        return session.result(ladder.climb(subject, earlier, progress.first))

    def _publish(self, result: ShotResult, folder: ShotFolder, entry: Entry | None) -> ShotResult:
        """Keep final/ true: it holds this shot's winner, or nothing of it."""
        if result.decision is Decision.ACCEPTED and entry:
            winner = result.attempts[entry.choices.get("attempt", result.best_attempt or 0)].image
        elif result.status is Status.NEEDS_HUMAN_REVIEW:
            winner = None
        else:
            winner = result.attempts[-1].image
            if entry:
                self.queue.withdraw(entry.id, "The shot has passed since.")
        if winner is None:
            folder.unpublish()
        elif not (result.final and Path(result.final).exists()):
            return result.model_copy(update={"final": str(folder.publish(Path(winner)))})
        return result


def _in_words(canon: Canon) -> list[object]:
    facts = [(fact.owner, fact.wording, fact.forbidden) for fact in canon.facts]
    return [facts, canon.counts, sorted(canon.allowed)]


def _is_about(entry: Entry, stored: Progress | None) -> bool:
    """Whether the entry was made for this round, so that one retry starts one new round."""
    return bool(stored and stored.result and stored.result.review_id == entry.id)


def _lost(stored: Progress) -> bool:
    """Whether a picture was deleted, or a prompt passed with no picture to show for it."""
    images = [attempt.image for attempt in stored.attempts]
    passed_unseen = any(a.audit and a.audit.is_consistent and not a.image for a in stored.attempts)
    return passed_unseen or any(image and not Path(image).exists() for image in images)


def _best_so_far(stored: Progress) -> tuple[Take, Path] | None:
    best = stored.result.best_attempt if stored.result else None
    if best is None or not (image := stored.attempts[best].image):
        return None
    return Take(prompt=stored.attempts[best].prompt, seed=stored.attempts[best].seed), Path(image)
