"""One run of one shot: render and audit each candidate, and save the progress."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from forge.assets.attempts import (
    RECHECKED,
    Candidate,
    Evidence,
    ShotAttempt,
    ShotClimb,
    ShotResult,
    Status,
    findings_of,
    proof_of,
)
from forge.assets.audit.auditor import ContinuityAuditor
from forge.assets.audit.findings import REPORTED, UNCHANGED, Audit, Category, Finding, Inspection
from forge.assets.budget import RENDERS
from forge.assets.lore.canon import Canon
from forge.assets.lore.phrases import mentions
from forge.assets.mending.changes import WatchedColumns
from forge.assets.output.folder import ShotFolder
from forge.assets.output.progress import Progress, Recheck, Rendered
from forge.assets.pictures import Unreadable
from forge.assets.renderers.base import NO_SEED, Renderer, RenderFailed, RenderJob, WorkflowRefused
from forge.errors import BadInput, CannotJudge
from forge.remediation import Ending, Proof, Proposal


class Stopped(Exception):
    """The batch was interrupted. What it cut short must not be recorded as a failure."""


@dataclass
class ShotRun:
    auditor: ContinuityAuditor
    renderer: Renderer | None
    canon: Canon
    folder: ShotFolder
    progress: Progress
    given: Path | None  # a picture that stands for the first render
    render_timeout: float
    stopping: threading.Event
    report: Audit | None = None  # the caller's, of the shot as it came
    references: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)
    given_by_shot: bool = False  # Its first picture is the row's own, and no render.
    failure: Exception | None = None

    def prove(self, climb: ShotClimb, proposal: Proposal[Candidate]) -> Proof[Evidence]:
        take = proposal.candidate
        try:
            image = self._picture(climb, take)
            inspection = self.auditor.inspect(image, take.prompt, self.canon, climb.seconds_left)
        except WorkflowRefused as error:
            raise BadInput(str(error)) from None
        except (Unreadable, CannotJudge) as error:
            self.failure = error
            raise CannotJudge(str(error)) from error
        finally:
            self._require_running()
        earlier = findings_of(climb.attempts[-1]) if climb.attempts else ()
        if self._reported(climb) and self.report and not inspection.findings:
            category = self.report.error_category or Category.SEMANTIC
            inspection = _failed(inspection, category, REPORTED, self.report.mismatch_report)
        elif image and not inspection.findings and (same := _same_picture(climb, inspection)):
            # If only the prompt was wrong, and the picture is seen to be right, it may stay.
            if not all(it.in_prompt and inspection.rules_out(it) for it in same):
                said = (
                    "The picture is the same as one that failed. Does the renderer use its prompt?"
                )
                inspection = _failed(inspection, same[0].category, UNCHANGED, said)
            earlier = ()
        if image and not getattr(self.renderer, "takes_seed", True):
            inspection = inspection.model_copy(update={"notes": (*inspection.notes, NO_SEED)})
        evidence = Evidence(inspection=inspection, image=str(image) if image else None)
        return proof_of(evidence, take, earlier)

    def _reported(self, climb: ShotClimb) -> bool:
        mended = self.progress.recheck and len(self.progress.recheck.attempts) > 1
        return bool(self.report and not (self.report.is_consistent or climb.attempts or mended))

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
        if recheck := self.progress.recheck:
            if climb.resolved and len(attempts) == 1:
                attempts, best = self._still_passes(recheck, attempts[0]), len(recheck.attempts) - 1
                climb = replace(climb, **{k: v for k, v in recheck if k != "attempts"})
            else:
                attempts[0] = attempts[0].model_copy(update={"root_cause": RECHECKED})
        mended = Status.REMEDIATED if len(attempts) > 1 else Status.PASSED
        shown = attempts[best or 0]
        # What the caller reported, and Forge did not find itself, it cannot rule out either.
        reported = [it.category for a in attempts for it in a.findings if it.fault == REPORTED]
        seen = self.auditor.vision and shown.image
        own_fault = isinstance(self.failure, Unreadable | RenderFailed)
        return ShotResult(
            shot_id=climb.subject.shot_id,
            status=mended if climb.resolved else Status.NEEDS_HUMAN_REVIEW,
            attempts=tuple(attempts),
            unchecked=tuple(dict.fromkeys([*shown.unchecked, *reported])),
            unchecked_facts=shown.unchecked_facts,
            prompt_only=bool(self.canon.facts) and not seen,
            retried=self.progress.retried,
            earlier=self.progress.earlier,
            best_attempt=best,
            ending=ending,
            setbacks=climb.setbacks,
            outage=ending is Ending.CANNOT_JUDGE and not own_fault,
            model_calls=climb.model_calls,
            learned=climb.learned,
            review_id=climb.review_id,
            rendered=shown.pixels if best or not self.given_by_shot else "",
        )

    def _still_passes(self, recheck: Recheck, judged: ShotAttempt) -> list[ShotAttempt]:
        """The attempts that made the picture, with its new audit."""
        *before, last = recheck.attempts
        made = {it: getattr(last, it) for it in ("tier", "root_cause", "skills")}
        attempts, earlier = (*before, judged.model_copy(update=made)), self.progress.earlier
        if earlier and earlier[-1].attempts == recheck.attempts and not earlier[-1].decision:
            earlier = earlier[:-1]
        changes = {"attempts": attempts, "earlier": earlier, "recheck": None}
        self.progress = self.progress.model_copy(update=changes)
        return list(attempts)

    def _picture(self, climb: ShotClimb, take: Candidate) -> Path | None:
        """None where there is no renderer, or the prompt is not worth a render."""
        if made := self._already_made(take):
            return made
        place = self.folder.free_place(self.progress.round, len(climb.attempts))
        columns, recheck = WatchedColumns(climb.subject.columns), self.progress.recheck
        if self.given and not climb.attempts:
            picture = self.given
        elif self._reported(climb):
            return None
        elif self.renderer and not self.auditor.inspect(None, take.prompt, self.canon).findings:
            self._require_running()
            shot, seconds = climb.subject, min(self.render_timeout, climb.seconds_left)
            self.auditor.budget.spend(RENDERS)
            unwanted = str(columns.get("negative", "")), _negative(self.canon, take.prompt)
            negative = ", ".join(filter(None, unwanted))
            about = place, columns, seconds, negative, self.references
            job = RenderJob(shot.shot_id, take.prompt, take.seed, *about)
            picture = Path(next(iter(self.renderer.dispatch_shots([job]) or ()), place))
            recheck = recheck if climb.attempts else None  # The picture to check again was gone.
        else:
            return None
        kept = self.folder.store_picture(picture, place)
        read = tuple(sorted({*self.progress.columns_read, *columns.read}))
        self.save(rendered=Rendered(take=take, image=str(kept)), columns_read=read, recheck=recheck)
        return kept

    def _already_made(self, take: Candidate) -> Path | None:
        made = self.progress.rendered
        if made and (made.take.prompt, made.take.seed) == (take.prompt, take.seed):
            return Path(made.image) if Path(made.image).exists() else None
        return None

    def _unjudged(self, attempt: ShotAttempt, take: Candidate) -> ShotAttempt:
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


def _same_picture(climb: ShotClimb, seen: Inspection) -> tuple[Finding, ...]:
    """The faults of an earlier attempt with the very same pixels."""
    earlier = (it.proof.evidence.inspection for it in climb.attempts if it.proof)
    return next((it.findings for it in earlier if it.pixels == seen.pixels), ())


def _failed(inspection: Inspection, category: Category, fault: str, report: str) -> Inspection:
    finding = Finding(category=category, fault=fault, report=report, confidence=0.8)
    audit = Audit(
        is_consistent=False, confidence_score=0.8, error_category=category, mismatch_report=report
    )
    return inspection.model_copy(update={"audit": audit, "findings": (finding,), "doubt": ""})


def _negative(canon: Canon, prompt: str) -> str:
    """What the lore rules out, unless someone else in the shot has it."""
    wanted = {it.noun for it in canon.facts if not it.forbidden}
    banned = (
        it for it in canon.settled if it.forbidden and (it.qualities or it.noun not in wanted)
    )
    free = (
        it
        for it in banned
        if all(said.negated for said in mentions(prompt, it.nouns)) or it.qualities
    )
    return ", ".join(dict.fromkeys(it.wording for it in free))
