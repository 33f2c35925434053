"""Take one shot from its first render to a winner or to a person."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from forge.assets.attempts import AuditedPicture, ShotCandidate, ShotResult, Status, seed_from
from forge.assets.audit.auditor import ContinuityAuditor, Default, ModelChoice
from forge.assets.folder import ShotFolder, ShotProgress, digest_of, new_review_id
from forge.assets.handover import entry_for
from forge.assets.learning import distil
from forge.assets.lore.canon import Canon, canon_for
from forge.assets.renderers.base import Renderer
from forge.assets.rungs import Proposers
from forge.assets.settings import asset_settings
from forge.assets.shot_run import ShotRun
from forge.assets.shots import Shot, shot_from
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
        folder = ShotFolder(self.out, shot.name)
        stored, entry = self._load(shot, folder)
        run = self._open(shot, folder, stored, entry, fresh)
        result = self._earlier_result(run, entry) or self._climb(shot, run)
        result = self._publish(result, run, entry)
        if result != run.progress.result:
            run.save(result=result, max_iterations=self.settings.max_iterations)
        return result

    def canon(self, shot: Shot) -> Canon:
        location = str(shot.columns.get("location", ""))
        try:
            return canon_for(
                self.auditor.lore, shot.prompt, shot.characters, shot.overrides, location
            )
        except BadInput as error:
            raise BadInput(f"Shot {shot.shot_id}: {error}") from None

    def _load(self, shot: Shot, folder: ShotFolder) -> tuple[ShotProgress | None, Entry | None]:
        """The shot's progress, and its review entry, which from now on points at this folder."""
        if not (stored := folder.load(shot.shot_id)):
            for entry in self._entries_of_deleted_shots:
                if entry.folder and entry.folder.marker == folder.for_review.marker:
                    self.queue.withdraw(entry.id, "The shot was started over.")
            return None, None
        if not (found := self.queue.find(stored.review_id)):
            return stored, None
        if found.folder and not found.folder.missing and found.folder.path != self.out:
            # This folder is a copy, and the original keeps the entry.
            own_id = {"review_id": new_review_id(shot.shot_id)}
            result = stored.result
            if result and result.review_id:
                result = result.model_copy(update=own_id)
            stored = stored.model_copy(update={**own_id, "result": result})
        folder.save(stored)
        return stored, self.queue.relocate(found.id, folder.for_review, stored.review_id)

    @cached_property
    def _entries_of_deleted_shots(self) -> list[Entry]:
        with suppress(BadInput):  # A damaged entry about something else must not stop a batch.
            waiting = self.queue.entries()
            return [
                e for e in waiting if e.folder and e.folder.missing and e.folder.path == self.out
            ]
        return []

    def _open(
        self,
        shot: Shot,
        folder: ShotFolder,
        stored: ShotProgress | None,
        entry: Entry | None,
        fresh: bool,
    ) -> ShotRun:
        """Go on from stored progress if it is about this very shot; else start a new round."""
        canon, given = self.canon(shot), Path(shot.image) if shot.image else None
        if given and not given.exists() and stored and stored.attempts and entry and entry.decision:
            # The list may name its image by a path from before a move. That is no edit.
            given = Path(stored.attempts[0].image or given)
        vision = self.auditor.vision.settings.name if self.auditor.vision else None
        asked = stable_id(
            "", shot.prompt, shot.seed, dict(shot.columns), given and digest_of(given)
        )
        judge = stable_id("", vision, _in_words(canon))
        progress = stored
        # Only a round that ended in this entry is retried, so one retry starts one new round.
        escalated = stored and stored.result and stored.result.review_id
        retry = entry if escalated and entry and entry.decision is Decision.RETRY else None
        if (
            not stored
            or fresh
            or retry
            or (stored.shot, stored.judge) != (asked, judge)
            or _lacks_a_picture(stored)
        ):
            number = stored.round + 1 if stored else 1
            own_seed = shot.seed is not None and not retry
            seed = shot.seed if own_seed else seed_from(shot.shot_id, number)
            first = ShotCandidate(prompt=shot.prompt, seed=seed or 0)
            if retry and retry.choices.get("prompt"):
                first, given = ShotCandidate(prompt=retry.choices["prompt"], seed=first.seed), None
            elif (
                stored and stored.shot == asked and not (fresh or retry or _lacks_a_picture(stored))
            ):
                first, given = _best_so_far(stored) or (first, given)  # Only the judge is new.
            review_id = stored.review_id if stored else new_review_id(shot.shot_id)
            progress = ShotProgress(
                review_id=review_id, shot=asked, judge=judge, round=number, first=first
            )
        assert progress
        timeout = self.settings.render_timeout
        return ShotRun(
            self.auditor, self.renderer, canon, folder, progress, given, timeout, self.stopping
        )

    def _earlier_result(self, run: ShotRun, entry: Entry | None) -> ShotResult | None:
        """An earlier result that there is no reason to redo."""
        result = run.progress.result
        if result is None or result.status is not Status.NEEDS_HUMAN_REVIEW:
            return result
        decision, accepted = result.decision, run.progress.accepted
        if entry and entry.decision in (Decision.ACCEPTED, Decision.DISMISSED):
            decision = entry.decision
            if decision is Decision.ACCEPTED:
                accepted = entry.choices.get("attempt", result.best_attempt)
        elif accepted is None and (shown := run.folder.published(result.attempts)) is not None:
            # Only a person puts an unresolved shot in final/: here, from another home.
            decision, accepted = Decision.ACCEPTED, shown
        if decision:
            if accepted != run.progress.accepted:
                run.save(accepted=accepted)
            if entry:
                self.queue.withdraw(entry.id, f"The shot was {decision} from another home.")
            return result.model_copy(update={"decision": decision})
        waiting = entry and entry.decision is not Decision.WITHDRAWN
        spent = result.ending in (Ending.OUT_OF_ITERATIONS, Ending.OUT_OF_CANDIDATES)
        more_allowed = self.settings.max_iterations > (run.progress.max_iterations or 0)
        return result if waiting and spent and not more_allowed else None

    def _climb(self, shot: Shot, run: ShotRun) -> ShotResult:
        auditor, canon, progress = self.auditor, run.canon, run.progress
        proposers = Proposers(canon, auditor.skills, auditor.min_confidence, self.model)
        model_name = self.model.settings.name if self.model else ""
        ladder = Ladder[Shot, ShotCandidate, AuditedPicture](
            rungs=proposers.rungs(),
            prove=run.prove,
            limits=self.settings.limits,
            identity=lambda take: (" ".join(take.prompt.casefold().split()), take.seed),
            skills=auditor.skills,
            distil=lambda climb: distil(climb, canon, proposers.reusable, model_name),
            queue=self.queue,
            report=lambda climb: entry_for(run.result(climb), run.folder, progress.review_id),
            on_attempt=run.keep,
        )
        earlier = [attempt.revived() for attempt in progress.attempts]
        subject = replace(shot, prompt=progress.first.prompt)
        return run.result(ladder.climb(subject, earlier, progress.first))

    def _publish(self, result: ShotResult, run: ShotRun, entry: Entry | None) -> ShotResult:
        """Keep final/ true: it holds this shot's winner, or nothing of it."""
        folder = run.folder
        if result.decision is Decision.ACCEPTED:
            winner = result.attempts[run.progress.accepted or 0].image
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


def _lacks_a_picture(stored: ShotProgress) -> bool:
    """Whether a picture was deleted, or a prompt passed with no picture to show for it."""
    images = [attempt.image for attempt in stored.attempts]
    passed_unseen = any(a.audit and a.audit.is_consistent and not a.image for a in stored.attempts)
    return passed_unseen or any(image and not Path(image).exists() for image in images)


def _best_so_far(stored: ShotProgress) -> tuple[ShotCandidate, Path] | None:
    best = stored.result.best_attempt if stored.result else None
    if best is None or not (image := stored.attempts[best].image):
        return None
    return ShotCandidate(
        prompt=stored.attempts[best].prompt, seed=stored.attempts[best].seed
    ), Path(image)
