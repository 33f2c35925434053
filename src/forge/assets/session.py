"""One shot's time on the ladder: how a take is proved, and what is kept of it."""

import threading
from dataclasses import dataclass
from pathlib import Path

from forge.assets.audit.auditor import ContinuityAuditor
from forge.assets.audit.findings import Audit, Category
from forge.assets.folder import Progress, Rendered, ShotFolder
from forge.assets.lore.canon import Canon
from forge.assets.pictures import Unreadable
from forge.assets.renderers.base import Renderer, RenderFailed, RenderJob
from forge.assets.takes import Evidence, ShotAttempt, ShotClimb, ShotResult, Status, Take, proof_of
from forge.errors import CannotJudge
from forge.remediation import Ending, Proof, Proposal


class Stopped(Exception):
    """The batch was interrupted. What it cut short must not be recorded as a failure."""


@dataclass
class Session:
    auditor: ContinuityAuditor
    renderer: Renderer | None
    canon: Canon
    folder: ShotFolder
    progress: Progress
    given: Path | None  # a picture that stands for the first render
    render_timeout: float
    stopping: threading.Event
    failure: Exception | None = None

    def prove(self, climb: ShotClimb, proposal: Proposal[Take]) -> Proof[Evidence]:
        take = proposal.candidate
        try:
            image = self._picture(climb, take)
            inspection = self.auditor.inspect(image, take.prompt, self.canon, climb.seconds_left)
        except (Unreadable, CannotJudge) as error:
            self.failure = error
            raise CannotJudge(str(error)) from error
        finally:
            self._require_running()
        return proof_of(Evidence(inspection=inspection, image=str(image) if image else None), take)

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

    def _picture(self, climb: ShotClimb, take: Take) -> Path | None:
        """None where there is no renderer, or the prompt is not worth a render."""
        if made := self._already_made(take):
            return made
        place = self.folder.vacant(self.progress.round, len(climb.attempts))
        if self.given and not climb.attempts:
            picture = self.given
        elif self.renderer and not self.auditor.inspect(None, take.prompt, self.canon).findings:
            self._require_running()
            shot, seconds = climb.subject, min(self.render_timeout, climb.seconds_left)
            job = RenderJob(shot.shot_id, take.prompt, take.seed, place, shot.columns, seconds)
            picture = Path(next(iter(self.renderer.dispatch_shots([job]) or ()), place))
        else:
            return None
        kept = self.folder.take_in(picture, place)
        self.save(rendered=Rendered(take=take, image=str(kept)))
        return kept

    def _already_made(self, take: Take) -> Path | None:
        made = self.progress.rendered
        if made and (made.take.prompt, made.take.seed) == (take.prompt, take.seed):
            return Path(made.image) if Path(made.image).exists() else None
        return None

    def _unjudged(self, attempt: ShotAttempt, take: Take) -> ShotAttempt:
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
