"""One attempt at an incident, from the page to the grade. Drills and live incidents share it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from forge.agents.access import Access
from forge.agents.responder import Responder, Response
from forge.agents.transcript import Transcript
from forge.agents.work_area import Submission, WorkArea
from forge.errors import CannotJudge
from forge.incident.brief import Surroundings, Trigger, write_brief
from forge.incident.ci import CiResult
from forge.incident.progress import Progress
from forge.incident.run import Run
from forge.masking import Masker
from forge.stack.layout import require_room
from forge.stack.runtimes.runtime import WillNotStart
from forge.store import write_atomic
from forge.timeline.events import (
    AttemptBegan,
    CiEnded,
    Deployed,
    DeployFailed,
    Deploying,
    NoSubmission,
    Observed,
    Responded,
    Submitted,
)
from forge.verdict import window
from forge.verdict.grade import Grade, grade_attempt, observe

POLL_SECONDS = 0.05
DIFF_IN_FEEDBACK = 6000


class Backend(Protocol):
    """Where an incident plays out."""

    @property
    def area(self) -> WorkArea: ...

    @property
    def surroundings(self) -> Surroundings: ...

    def page(self) -> Trigger:
        """Undo any earlier attempt, and return the alert once it is confirmed to be firing."""

    def hide(self, masker: Masker) -> Masker:
        """Keep these secrets out of what the backend records. Returns all that it knows."""

    def gate(self, commit: str) -> CiResult: ...

    def deploy(self, commit: str) -> None:
        """Return once the new revision is ready. Raises WillNotStart where it never is."""


@dataclass(frozen=True)
class Outcome:
    grade: Grade
    # What the next responder is told, where this attempt failed.
    feedback: str
    submission: Submission | None = None
    # The change as deployed, without what it did to protected paths.
    patch: bytes = b""
    commit: str = ""


class Conductor:
    def __init__(self, backend: Backend, run: Run, progress: Progress) -> None:
        self.backend = backend
        self.run = run
        self.transcript = Transcript(
            run.folder / "transcript.json", run.id, backend.area.launcher.secrets.masker
        )
        self.timeline = run.timeline
        self._progress = progress
        self._handed_over = 0.0

    def attempt(
        self,
        responder: Responder,
        tier: int,
        feedback: Sequence[str] = (),
        skill: str | None = None,
    ) -> Outcome:
        described = responder.describe()
        who = described.get("agent") or described.get("model") or described.get("patch")
        brief = self.hand_over(str(who), responder.access, tier, feedback, skill)
        return self.judge(responder.respond(brief, self.backend.area, self.transcript))

    def hand_over(
        self,
        who: str,
        access: Access,
        tier: int,
        feedback: Sequence[str] = (),
        skill: str | None = None,
    ) -> str:
        """The first half of an attempt. Returns the brief."""
        self.hide(access.masker)
        brief = write_brief(self.backend.page(), self.backend.surroundings, feedback)
        self.timeline.append(AttemptBegan(tier=tier, skill=skill))
        self._progress.phase(f"Respond ({who})")
        write_atomic(self.run.folder / "brief.md", self.transcript.masker(brief))
        self._handed_over = time.monotonic()
        return brief

    def judge(self, response: Response) -> Outcome:
        """The second half: CI, the deploy and the grade."""
        seconds = round(time.monotonic() - self._handed_over, 3)
        self.timeline.append(
            Responded(seconds=seconds, tokens=response.tokens, model_calls=response.model_calls)
        )
        # A person's shell, in another process, may have brought secrets of its own.
        self.hide(Masker())
        try:
            if not response.submission:
                require_room(self.run.folder, "Nothing was submitted")
        finally:
            self.backend.area.clear()
        if response.outage:
            raise CannotJudge(self.transcript.masker(response.failure))
        if not (submission := response.submission):
            self.timeline.append(NoSubmission(reason=response.failure))
            return self._outcome()
        commit = self._commit(submission)
        ci = self._gate(commit)
        if not ci.ok:
            return self._outcome(submission, commit, ci.output)
        return self.release(submission, commit)

    def hide(self, masker: Masker) -> None:
        self.transcript.masker |= masker
        self.transcript.masker |= self.backend.hide(self.transcript.masker)
        self.timeline.masker = self.transcript.masker

    def holds_a_secret(self, commit: str) -> bool:
        area = self.backend.area
        lines = area.repository.diff(area.base, commit, "--text").split(b"\n")
        added = b"\n".join(line for line in lines if line.startswith(b"+"))
        return self.transcript.masker.raw(added) != added

    def release(self, submission: Submission, commit: str) -> Outcome:
        """What follows a green CI."""
        if self._deploy(commit):
            self._observe()
        return self._outcome(submission, commit)

    def _commit(self, submission: Submission) -> str:
        area, masked = self.backend.area, self.transcript.masker
        # A binary patch is compressed, which would hide a secret from the masker.
        form = "--text" if self.holds_a_secret(submission.tree) else "--binary"
        write_atomic(
            self.run.folder / "diff.patch",
            masked.raw(area.repository.diff(area.base, submission.tree, form)),
        )
        write_atomic(self.run.folder / "rca.md", masked(submission.rca))
        note = masked(submission.note)[:2000]
        tree = area.repository.restored(
            submission.tree, area.base, self.backend.surroundings.protected
        )
        commit = area.repository.commit(tree, area.base, note or "Fix the incident")
        self.timeline.append(Submitted(commit=commit, note=note))
        return commit

    def _gate(self, commit: str) -> CiResult:
        self._progress.phase("CI")
        ci = self.backend.gate(commit)
        self.timeline.append(CiEnded(ok=ci.ok, detail=ci.detail, output=ci.output))
        return ci

    def _deploy(self, commit: str) -> bool:
        self._progress.phase("Deploy")
        self.timeline.append(Deploying())
        try:
            self.backend.deploy(commit)
        except WillNotStart as error:
            self.timeline.append(DeployFailed(reason=str(error)))
            return False
        self.timeline.append(Deployed())
        return True

    def _observe(self) -> None:
        """Watch until the verdict is certain, and no longer."""
        self._progress.phase("Observe")
        while True:
            seen = observe(self.timeline.read())
            spans = window.spans(seen)
            if window.settled(seen, spans) or seen.blindness(time.time()):
                break
            length, elapsed = seen.terms.sustained_clear_seconds, time.time() - seen.ready
            if best := next((span for span in spans if not span.broken), None):
                self._progress.waiting(
                    f"clear for {min(elapsed - best.start, length):.1f} s of {length:g}"
                )
            else:
                self._progress.waiting("not recovered yet")
            time.sleep(max(POLL_SECONDS, seen.terms.interval_seconds / 5))
        self.timeline.append(Observed())

    def _outcome(
        self, submission: Submission | None = None, commit: str = "", ci_output: str = ""
    ) -> Outcome:
        grade, area = grade_attempt(self.timeline.read()), self.backend.area
        patch = area.repository.diff(area.base, commit) if commit else b""
        lines = [grade.reason, *filter(None, [ci_output])]
        lines += [f"- {it.id}: {it.detail}" for it in grade.failed_checks if it.measured]
        if patch:
            lines += ["", "The change was:", "", patch[:DIFF_IN_FEEDBACK].decode(errors="replace")]
        feedback = self.transcript.masker("\n".join(lines))
        return Outcome(grade, feedback, submission, patch, commit)
