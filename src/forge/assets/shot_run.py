"""One run of one shot: render and audit each candidate, and save the progress."""

import threading
from dataclasses import dataclass
from pathlib import Path

from forge.assets.attempts import (
    AuditedPicture,
    ShotAttempt,
    ShotCandidate,
    ShotClimb,
    ShotResult,
    Status,
    proof_of,
)
from forge.assets.audit.auditor import ContinuityAuditor
from forge.assets.audit.findings import Audit, Category
from forge.assets.folder import Rendered, ShotFolder, ShotProgress
from forge.assets.lore.canon import Canon
from forge.assets.pictures import Unreadable
from forge.assets.renderers.base import Renderer, RenderFailed, RenderJob
from forge.errors import CannotJudge
from forge.remediation import Ending, Proof, Proposal


class Stopped(Exception):
    """The batch was interrupted. What it cut short must not be recorded as a failure."""


@dataclass
class ShotRun:
    auditor: ContinuityAuditor
    renderer: Renderer | None
    canon: Canon
    folder: ShotFolder
    progress: ShotProgress
    given: Path | None  # a picture that stands for the first render
    render_timeout: float
    stopping: threading.Event
    failure: Exception | None = None

    def prove(self, climb: ShotClimb, proposal: Proposal[ShotCandidate]) -> Proof[AuditedPicture]:
        take = proposal.candidate
        try:
            image = self._picture(climb, take)
            inspection = self.auditor.inspect(image, take.prompt, self.canon, climb.seconds_left)
        except (Unreadable, CannotJudge) as error:
            self.failure = error
            raise CannotJudge(str(error)) from error
        finally:
            self._require_running()
        return proof_of(
            AuditedPicture(inspection=inspection, image=str(image) if image else None), take
        )

    def keep(self, climb: ShotClimb) -> None:
        judged = tuple(ShotAttempt.of(attempt) for attempt in climb.attempts if attempt.proof)
        self.save(attempts=judged, result=None)

    def save(self, **changes: object) -> None:
        self.progress = self.progress.model_copy(update=changes)
        self.folder.save(self.progress)

    def result(self, climb: ShotClimb) -> ShotResult:
        attempts = [ShotAttempt.of(attempt) for attempt in climb.attempts]
        ending = climb.ending or Ending.CANNOT_JUDGE
        if ending is Ending.CANNOT_JUDGE:
            attempts[-1] = self._unjudged(attempts[-1], climb.attempts[-1].proposal.candidate)
            ending = ending if climb.seconds_left else Ending.OUT_OF_TIME
        best = climb.attempts.index(climb.best) if climb.best else None
        mended = Status.REMEDIATED if len(attempts) > 1 else Status.PASSED
        own_fault = isinstance(self.failure, Unreadable | RenderFailed)
        return ShotResult(
            shot_id=climb.subject.shot_id,
            status=mended if climb.resolved else Status.NEEDS_HUMAN_REVIEW,
            attempts=tuple(attempts),
            unchecked=attempts[best or 0].unchecked,
            best_attempt=best,
            ending=ending,
            setbacks=climb.setbacks,
            outage=ending is Ending.CANNOT_JUDGE and not own_fault,
            model_calls=climb.model_calls,
            learned=climb.learned,
            review_id=climb.review_id,
        )

    def _picture(self, climb: ShotClimb, take: ShotCandidate) -> Path | None:
        """None where there is no renderer, or the prompt is not worth a render."""
        if made := self._already_made(take):
            return made
        place = self.folder.clear_place(self.progress.round, len(climb.attempts))
        if self.given and not climb.attempts:
            picture = self.given
        elif self.renderer and not self.auditor.inspect(None, take.prompt, self.canon).findings:
            self._require_running()
            shot, seconds = climb.subject, min(self.render_timeout, climb.seconds_left)
            job = RenderJob(shot.shot_id, take.prompt, take.seed, place, shot.columns, seconds)
            picture = Path(next(iter(self.renderer.dispatch_shots([job]) or ()), place))
        else:
            return None
        kept = self.folder.store_picture(picture, place)
        self.save(rendered=Rendered(take=take, image=str(kept)))
        return kept

    def _already_made(self, take: ShotCandidate) -> Path | None:
        made = self.progress.rendered
        if made and (made.take.prompt, made.take.seed) == (take.prompt, take.seed):
            return Path(made.image) if Path(made.image).exists() else None
        return None

    def _unjudged(self, attempt: ShotAttempt, take: ShotCandidate) -> ShotAttempt:
        if not isinstance(self.failure, Unreadable):
            made = self._already_made(take)
            return attempt.model_copy(update={"image": str(made) if made else None})
        self.save(rendered=None)  # The next run must not find this file and call it rendered.
        audit = Audit(
            is_consistent=False,
            confidence_score=1,
            error_category=Category.PHOTOMETRIC,
            mismatch_report=attempt.error,
        )
        return attempt.model_copy(update={"audit": audit})

    def _require_running(self) -> None:
        if self.stopping.is_set():
            raise Stopped
