"""One attempt at an incident, from the page to the grade. Drills and live incidents share it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from forge.agents.responder import Responder
from forge.agents.transcript import Transcript
from forge.agents.work_area import Submission, WorkArea
from forge.errors import CannotJudge
from forge.incident.brief import Surroundings, Trigger, write_brief
from forge.incident.ci import CiResult
from forge.incident.progress import Progress
from forge.incident.record import Run
from forge.stack.layout import require_room
from forge.stack.runtimes.runtime import WillNotStart
from forge.store import write_atomic
from forge.timeline.file import Follower
from forge.verdict.grade import Grade, blindness, grade_attempt, observe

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
        self.transcript = Transcript(run.folder / "transcript.json", run.id)
        self.transcript.hide(backend.area.launcher.secrets.spellings)
        self._timeline = run.timeline
        self._progress = progress

    def attempt(
        self,
        responder: Responder,
        tier: int,
        feedback: Sequence[str] = (),
        skill: str | None = None,
    ) -> Outcome:
        trigger = self.backend.page()
        brief = write_brief(trigger, self.backend.surroundings, feedback)
        self._timeline.append("attempt", tier=tier, skill=skill)
        if not (submission := self._respond(responder, brief)):
            return self._outcome()
        commit = self._commit(submission)
        ci = self._gate(commit)
        if not ci.ok:
            return self._outcome(submission, commit, ci.output)
        return self.release(submission, commit)

    def release(self, submission: Submission, commit: str) -> Outcome:
        """What follows a green CI."""
        if self._deploy(commit):
            self._observe()
        return self._outcome(submission, commit)

    def _respond(self, responder: Responder, brief: str) -> Submission | None:
        described = responder.describe()
        who = described.get("agent") or described.get("model") or described.get("patch")
        self._progress.phase(f"Respond ({who})")
        write_atomic(self.run.folder / "brief.md", brief)
        began = time.monotonic()
        response = responder.respond(brief, self.backend.area, self.transcript)
        spent = {"tokens": response.tokens, "model_calls": response.model_calls}
        self._timeline.append("responded", seconds=round(time.monotonic() - began, 3), **spent)
        try:
            if not response.submission:
                require_room(self.run.folder, "Nothing was submitted")
        finally:
            self.backend.area.clear()
        if response.outage:
            raise CannotJudge(self.transcript.masked(response.failure))
        if not response.submission:
            self._timeline.append("no_submission", reason=self.transcript.masked(response.failure))
        return response.submission

    def _commit(self, submission: Submission) -> str:
        area, masked = self.backend.area, self.transcript.masked
        diff = area.repository.diff(area.base, submission.tree).decode(errors="surrogateescape")
        write_atomic(self.run.folder / "diff.patch", masked(diff).encode(errors="surrogateescape"))
        write_atomic(self.run.folder / "rca.md", masked(submission.rca))
        note = masked(submission.note)[:2000]
        tree = area.repository.restored(
            submission.tree, area.base, self.backend.surroundings.protected
        )
        commit = area.repository.commit(tree, area.base, note or "Fix the incident")
        self._timeline.append("submitted", commit=commit, note=note)
        return commit

    def _gate(self, commit: str) -> CiResult:
        self._progress.phase("CI")
        ci = self.backend.gate(commit)
        self._timeline.append(
            "ci", ok=ci.ok, detail=ci.detail, output=self.transcript.masked(ci.output)
        )
        return ci

    def _deploy(self, commit: str) -> bool:
        self._progress.phase("Deploy")
        self._timeline.append("deploying")
        try:
            self.backend.deploy(commit)
        except WillNotStart as error:
            self._timeline.append("deploy_failed", reason=self.transcript.masked(str(error)))
            return False
        self._timeline.append("deployed")
        return True

    def _observe(self) -> None:
        """Watch until the verdict is certain, and no longer."""
        self._progress.phase("Observe")
        follower = Follower(self._timeline.path)
        while True:
            seen = observe(follower.events())
            spans = seen.spans()
            if seen.settled(spans) or blindness(seen, time.time()):
                break
            length, elapsed = seen.terms.sustained_clear_seconds, time.time() - seen.ready
            if best := next((span for span in spans if not span.broken), None):
                self._progress.waiting(
                    f"clear for {min(elapsed - best.start, length):.1f} s of {length:g}"
                )
            else:
                self._progress.waiting("not recovered yet")
            time.sleep(max(POLL_SECONDS, seen.terms.interval_seconds / 5))
        self._timeline.append("observed")

    def _outcome(
        self, submission: Submission | None = None, commit: str = "", ci_output: str = ""
    ) -> Outcome:
        grade, area = grade_attempt(self._timeline.read()), self.backend.area
        patch = area.repository.diff(area.base, commit) if commit else b""
        lines = [grade.reason, *filter(None, [ci_output])]
        lines += [
            f"- {it.id}: {it.detail}" for it in grade.failed_checks if it.detail != "not measured"
        ]
        if patch:
            lines += ["", "The change was:", "", patch[:DIFF_IN_FEEDBACK].decode(errors="replace")]
        feedback = self.transcript.masked("\n".join(lines))
        return Outcome(grade, feedback, submission, patch, commit)
