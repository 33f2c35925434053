"""Take one shot from its first render to a winner or to a person."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forge.assets import decisions
from forge.assets.attempts import (
    AuditedPicture,
    Retried,
    ShotCandidate,
    ShotResult,
    Status,
    seed_from,
)
from forge.assets.audit.auditor import ContinuityAuditor, Default, ModelChoice
from forge.assets.audit.findings import Audit
from forge.assets.folder import ShotFolder, ShotProgress, digest_of, new_review_id
from forge.assets.handover import entry_for
from forge.assets.learning import distil
from forge.assets.lore.canon import LOOK_KEYS, Canon
from forge.assets.lore.model import Kind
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

    def remediate(
        self,
        shot: Shot | Mapping[str, Any],
        report: Audit | Mapping[str, Any] | str | None = None,
        *,
        fresh: bool = False,
    ) -> ShotResult:
        """The result for this shot, going on from what `out` holds of it unless `fresh`.

        `report` is an audit of the shot as it stands, or just the words of one. A fault in it is
        mended even if Forge cannot see it. A picture that a person accepted stays in any case.
        """
        shot = shot if isinstance(shot, Shot) else shot_from(shot, Path())
        folder = ShotFolder(self.out, shot.name)
        stored, entry = self._load(shot, folder)
        run = self._open(shot, folder, stored, entry, fresh, _audit(report))
        if stored and (decided := self._decided(stored, run, entry, fresh)):
            return decided
        result = self._earlier_result(run, entry) or self._climb(shot, run)
        # A person may have decided on the last round while this one ran.
        now = self.queue.find(run.progress.review_id)
        if stored and now != entry and (decided := self._decided(stored, run, now, fresh)):
            return decided
        result = self._publish(result, run)
        if result != run.progress.result:
            run.save(result=result, max_iterations=self.settings.max_iterations)
        return result

    def canon(self, shot: Shot) -> Canon:
        overrides = {key: shot.columns[key] for key in shot.columns.keys() & {"when"}}
        location = str(shot.columns.get("location", ""))
        try:
            return self.auditor.canon(
                shot.prompt, shot.characters, {**overrides, **shot.overrides}, location
            )
        except BadInput as error:
            raise BadInput(f"Shot {shot.shot_id}: {error}") from None

    def _decided(
        self, stored: ShotProgress, run: ShotRun, entry: Entry | None, fresh: bool
    ) -> ShotResult | None:
        """A person's decision, which no change undoes. A dismissed shot may be edited, though."""
        edited, judged = stored.shot != run.progress.shot, stored.judge != run.progress.judge
        result = decisions.standing(stored, entry, run.folder)
        if not result or (result.decision is Decision.DISMISSED and (edited or fresh)):
            return None
        if entry:
            self.queue.withdraw(entry.id, f"The shot was {result.decision} from another home.")
        changes = {
            "The shot was edited": edited,
            "The lore or the vision model has changed": judged and not edited,
            "The batch was started over": fresh,
        }
        since = [f"{what} since it was {result.decision}." for what, has in changes.items() if has]
        return decisions.keep(stored, result, run.folder, since)

    def _load(self, shot: Shot, folder: ShotFolder) -> tuple[ShotProgress | None, Entry | None]:
        """The shot's progress, and its review entry, which from now on points at this folder."""
        if not (stored := folder.load(shot.shot_id)):
            for entry in self._entries_of_deleted_shots:
                if entry.folder and entry.folder.marker == folder.for_review.marker:
                    if entry.decision is Decision.ACCEPTED and folder.winner:
                        first = ShotCandidate(prompt=shot.prompt, seed=0)
                        return ShotProgress(
                            review_id=entry.id, shot="", judge="", first=first
                        ), entry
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
            every = self.queue.entries(decided_too=True)
            return [e for e in every if e.folder and e.folder.missing and e.folder.path == self.out]
        return []

    def _open(
        self,
        shot: Shot,
        folder: ShotFolder,
        stored: ShotProgress | None,
        entry: Entry | None,
        fresh: bool,
        report: Audit | None,
    ) -> ShotRun:
        """Go on from stored progress if it is about this very shot; else start a new round."""
        given = Path(shot.image) if shot.image else None
        if given and not given.exists() and stored and stored.attempts and entry and entry.decision:
            # The list may name its image by a path from before a move. That is no edit.
            given = Path(stored.attempts[0].image or given)
        faulted = [report.mismatch_report] if report and not report.is_consistent else []
        asked = stable_id(
            "", shot.prompt, shot.seed, dict(shot.columns), given and digest_of(given), *faulted
        )
        same = stored if stored and stored.shot == asked and not fresh else None
        retried = same.retried if same else ()
        # Only a round that ended in this entry is retried, so one retry starts one new round.
        ended = stored.result if stored and stored.result and stored.result.review_id else None
        if retry := bool(ended and entry and entry.decision is Decision.RETRY):
            assert ended and entry
            typed = str(entry.choices.get("prompt", "")).strip()
            retried += (Retried(attempts=ended.attempts, note=entry.note, prompt=typed),)
        if typed := next((it.prompt for it in reversed(retried) if it.prompt), ""):
            shot, given, report = self._retyped(shot, typed), None, None
        canon = self.canon(shot)
        vision = self.auditor.vision.settings.name if self.auditor.vision else None
        judge = stable_id("", vision, _in_words(canon))
        resumable = same if same and not (retry or _lacks_a_picture(same)) else None
        if not (progress := resumable) or progress.judge != judge:
            number = stored.round + 1 if stored else 1
            seed = seed_from(shot.shot_id, number) if shot.seed is None or retry else shot.seed
            first = ShotCandidate(prompt=shot.prompt, seed=seed)
            if resumable:  # Only the judge is new.
                first, given = _best_so_far(resumable) or (first, given)
            progress = ShotProgress(
                review_id=stored.review_id if stored else new_review_id(shot.shot_id),
                shot=asked,
                judge=judge,
                round=number,
                first=first,
                retried=retried,
            )
        about = given, self.settings.render_timeout, self.stopping, report
        return ShotRun(self.auditor, self.renderer, canon, folder, progress, *about)

    def _retyped(self, shot: Shot, prompt: str) -> Shot:
        """The shot with a person's prompt, which may be about someone else altogether."""
        lore = self.auditor.lore
        cast = {it.name for *_, it in lore.find_names(prompt) if it.kind is Kind.CHARACTER}
        if not cast or cast == set(self.canon(shot).cast):
            return replace(shot, prompt=prompt, characters=self.canon(shot).expected)

        def still_meant(key: str) -> bool:
            who = lore.named(key.rpartition(".")[0] or key)
            return who.name in cast if who else bool(LOOK_KEYS.fullmatch(key)) or key == "when"

        overrides = {key: it for key, it in shot.overrides.items() if still_meant(key)}
        return replace(shot, prompt=prompt, characters=(), overrides=overrides)

    def _earlier_result(self, run: ShotRun, entry: Entry | None) -> ShotResult | None:
        """An earlier result that there is no reason to redo."""
        result = run.progress.result
        if result is None or result.status is not Status.NEEDS_HUMAN_REVIEW:
            return result
        waiting = entry and entry.decision is not Decision.WITHDRAWN
        spent = result.ending in (Ending.OUT_OF_ITERATIONS, Ending.OUT_OF_CANDIDATES)
        more_allowed = self.settings.max_iterations > (run.progress.max_iterations or 0)
        return result if waiting and spent and not more_allowed else None

    def _climb(self, shot: Shot, run: ShotRun) -> ShotResult:
        auditor, canon, progress = self.auditor, run.canon, run.progress
        suggested = run.report.remediation_prompt if run.report else None
        note = progress.retried[-1].note if progress.retried else ""
        proposers = Proposers(
            canon, auditor.skills, auditor.min_confidence, self.model, suggested or "", note
        )
        model_name = self.model.settings.name if self.model else ""
        ladder = Ladder[Shot, ShotCandidate, AuditedPicture](
            rungs=proposers.rungs(),
            prove=run.prove,
            limits=self.settings.limits,
            identity=lambda take: (" ".join(take.prompt.casefold().split()), take.seed),
            skills=auditor.skills,
            distil=lambda climb: distil(climb, canon, proposers.reusable, model_name),
            on_attempt=run.keep,
        )
        earlier = [attempt.revived() for attempt in progress.attempts]
        subject = replace(shot, prompt=progress.first.prompt)
        return run.result(ladder.climb(subject, earlier, progress.first))

    def _publish(self, result: ShotResult, run: ShotRun) -> ShotResult:
        """Keep final/ true: it holds this shot's winner, or else a person is asked."""
        folder, review_id = run.folder, run.progress.review_id
        if result.status is Status.NEEDS_HUMAN_REVIEW:
            folder.unpublish()
            if not result.review_id:
                self.queue.add(entry_for(result, folder, review_id))
            return result.model_copy(update={"review_id": review_id})
        self.queue.withdraw(review_id, "The shot has passed since.")
        if not (winner := result.attempts[-1].image):
            folder.unpublish()
        elif not (result.final and Path(result.final).exists()):
            return result.model_copy(update={"final": str(folder.publish(Path(winner)))})
        return result


def _audit(report: Audit | Mapping[str, Any] | str | None) -> Audit | None:
    if isinstance(report, str):
        found = {"is_consistent": not report.strip(), "mismatch_report": report}
        report = {"confidence_score": 1, "error_category": None, **found}
    try:
        return None if report is None else Audit.model_validate(report)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{it}: " for it in first["loc"])
        raise BadInput(f"The report is not an audit: {where}{first['msg']}.") from None


def _in_words(canon: Canon) -> list[object]:
    facts = [(fact.owner, fact.wording, fact.forbidden) for fact in canon.facts]
    return [facts, canon.counts, sorted(canon.allowed)]


def _lacks_a_picture(stored: ShotProgress) -> bool:
    """Whether a picture was deleted, or a prompt passed with no picture to show for it."""
    passed = stored.result and stored.result.status is not Status.NEEDS_HUMAN_REVIEW
    images = [attempt.image for attempt in stored.attempts[-1 if passed else 0 :]]
    passed_unseen = any(a.audit and a.audit.is_consistent and not a.image for a in stored.attempts)
    return passed_unseen or any(image and not Path(image).exists() for image in images)


def _best_so_far(stored: ShotProgress) -> tuple[ShotCandidate, Path] | None:
    best = stored.result.best_attempt if stored.result else None
    if best is None or not (image := stored.attempts[best].image):
        return None
    return ShotCandidate(
        prompt=stored.attempts[best].prompt, seed=stored.attempts[best].seed
    ), Path(image)
