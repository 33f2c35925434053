"""One attempt at an incident, from the page to the grade. Drills and live incidents share it."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Protocol

from forge.agents.access import Access
from forge.agents.responder import Responder, Response
from forge.agents.submission import MOST_NAMED, Submission
from forge.agents.transcripts.transcript import Transcript
from forge.agents.work_area import WorkArea
from forge.errors import CannotJudge, ForgeError
from forge.incident import work
from forge.incident.brief import Surroundings, Trigger, write_brief
from forge.incident.ci.change import Change
from forge.incident.ci.gate import CiResult
from forge.incident.observer import AfterWindow, Observer
from forge.incident.progress import Progress
from forge.incident.run import Run
from forge.masking import Masker
from forge.stack.layout import require_room
from forge.stack.runtimes.runtime import WillNotStart
from forge.store import write_atomic
from forge.timeline import events as ev
from forge.timeline.events import last
from forge.timeline.operations import Operation, in_force, last_deploy, operations
from forge.verdict.checks import AFTER_WINDOW
from forge.verdict.grade import Grade, grade_attempt, grade_attempts, wrong_escalation
from forge.verdict.impact import harm

DIFF_IN_FEEDBACK = 6000
NOTHING_NEW = "nothing new was deployed, and all that runs has passed CI"


class Backend(Protocol):
    """Where an incident plays out."""

    @property
    def area(self) -> WorkArea: ...

    @property
    def surroundings(self) -> Surroundings: ...

    @property
    def after_window(self) -> AfterWindow | None: ...

    def page(self) -> Trigger:
        """Undo any earlier attempt, and return the alert once it is confirmed to be firing."""

    def hide(self, masker: Masker) -> Masker:
        """Keep these secrets out of what the backend records. Returns all that it knows."""

    def gate(self, change: Change) -> CiResult: ...

    def deploy(self, commit: str) -> None:
        """Write `Deployed` as the new revision is ready. Raises WillNotStart if it never is."""

    def as_it_stands(self, change: Change) -> str | None:
        """The tree that runs, where operations are on and this change is nothing new."""

    def start_clock(self) -> None:
        """Write `Deployed`, with no deploy. Raises WillNotStart if an operation fails."""


@dataclass(frozen=True)
class Outcome:
    grade: Grade
    # What the next responder is told, where this attempt failed.
    feedback: str
    submission: Submission | None = None
    # The change as deployed, without what it did to protected paths.
    patch: bytes = b""
    commit: str = ""
    operations: Sequence[Operation] = ()


class Conductor:
    def __init__(
        self, backend: Backend, run: Run, progress: Progress, soak: float | None = None
    ) -> None:
        self.backend = backend
        self.run = run
        self.transcript = Transcript(
            run.folder / "transcript.json", run.id, backend.area.launcher.secrets.masker
        )
        self.timeline = run.timeline
        self._progress = progress
        self._soak = soak or 0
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
        if warning := described.get("warning"):
            self._progress.warn(warning)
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
        if earlier := sum(isinstance(it, ev.AttemptBegan) for it in self.timeline.read()):
            work.set_attempt_aside(self.run, earlier)
        self.timeline.append(ev.AttemptBegan(tier=tier, skill=skill, soak_seconds=self._soak))
        self._progress.phase(f"Respond ({who})")
        write_atomic(self.run.folder / work.BRIEF, self.transcript.masker(brief))
        self._handed_over = time.monotonic()
        return brief

    def judge(self, response: Response) -> Outcome:
        """The second half: CI, the deploy and the grade."""
        seconds = round(time.monotonic() - self._handed_over, 3)
        usage = response.usage
        self.timeline.append(
            ev.Responded(
                seconds=seconds,
                tokens=usage.prompt_tokens + usage.completion_tokens if usage else None,
                output_tokens=usage.completion_tokens if usage else None,
                cached_tokens=usage.cached_tokens if usage else None,
                model_calls=response.model_calls,
                outage=response.outage,
            )
        )
        # A person's shell, in another process, may have brought secrets of its own.
        self.hide(Masker())
        self._leave_the_work_area(response.submission)
        if response.outage == "claimed" and any(
            isinstance(it, ev.Operating | ev.Deploying) for it in self.timeline.read()
        ):
            # An agent could make an outage up, so it must not hide what the agent did.
            self.timeline.append(ev.NoSubmission(reason=response.failure))
            outcome, events = self._outcome(), self.timeline.read()
            if harm(events, grade_attempts(events)):
                return outcome
        if response.outage or response.to_a_person:
            raise CannotJudge(self.transcript.masker(response.failure))
        if not (submission := response.submission):
            self.timeline.append(ev.NoSubmission(reason=response.failure))
            return self._outcome()
        change = self._change(submission)
        running = None if submission.always_deploy else self.backend.as_it_stands(change)
        commit = self._commit(submission, change, running)
        if wrong_escalation(self.timeline.read()):
            return self._outcome(submission, commit)
        after = self.backend.after_window
        with after.prepared(commit) if after else nullcontext():
            ci = self._gate(change, change.dropped(submission), bool(running))
            if not ci.ok:
                return self._outcome(submission, commit, ci.output)
            return self.release(submission, commit)

    def hide(self, masker: Masker) -> None:
        self.transcript.masker |= masker
        self.transcript.masker |= self.backend.hide(self.transcript.masker)
        self.timeline.masker = self.transcript.masker

    def holds_a_secret(self, commit: str) -> bool:
        area = self.backend.area
        return work.holds_a_secret(area.repository, area.base, commit, self.transcript.masker)

    def release(self, submission: Submission, commit: str) -> Outcome:
        """What follows a green CI."""
        observer = Observer(self.timeline, self._progress, self.backend.after_window)
        for _ in range(2):
            if not self._deploy(commit):
                break
            observer.run()
            if not observer.outlasted_a_clock_step():
                break
        return self._outcome(submission, commit)

    def _leave_the_work_area(self, submission: Submission | None) -> None:
        area, masker = self.backend.area, self.transcript.masker
        try:
            if not submission:
                work.keep_unsubmitted(self.run, area.folder, area.repository, area.base, masker)
                require_room(self.run.folder, "Nothing was submitted")
        finally:
            work.put_away(self.run, area.folder, masker, self._progress)

    def _change(self, submission: Submission) -> Change:
        area, protection = self.backend.area, self.backend.surroundings.protection
        return Change.of(area.repository, area.base, submission.tree, protection)

    def _commit(self, submission: Submission, change: Change, running: str | None) -> str:
        area, masked = self.backend.area, self.transcript.masker
        shown = submission.tree if running in (None, change.deployed) else str(running)
        work.write_change(self.run, area.repository, area.base, shown, submission.rca, masked)
        note = masked(submission.note)[:2000]
        commit = area.repository.commit(
            running or change.deployed, area.base, note or "Fix the incident"
        )
        self.timeline.append(
            ev.Submitted(
                commit=commit,
                note=note,
                cause=submission.cause and masked(submission.cause),
                where=tuple(map(masked, submission.where)),
                escalate=not submission.mends,
                false_alarm=submission.false_alarm,
                deploys=not running,
            )
        )
        return commit

    def _gate(self, change: Change, dropped: Sequence[str], stands: bool) -> CiResult:
        if not stands:
            self._progress.phase("CI")
        for sentence in dropped:
            self._progress.note(self.transcript.masker(sentence))
        deploy = last_deploy(self.timeline.read())
        ci = CiResult(True, NOTHING_NEW, required_tests=deploy.required_tests if deploy else 0)
        ci = ci if stands else self.backend.gate(change)
        output = "\n".join(filter(None, [ci.output, *dropped]))
        tested = not stands or bool(deploy)
        self.timeline.append(
            ev.CiEnded(
                ok=ci.ok,
                detail=ci.detail,
                output=output,
                required_tests=ci.required_tests,
                tested=tested,
            )
        )
        return replace(ci, output=output)

    def _deploy(self, commit: str) -> bool:
        submitted, before = last(self.timeline.read(), ev.Submitted), len(self.timeline.read())
        assert submitted
        try:
            if submitted.deploys:
                self._progress.phase("Deploy")
                self.timeline.append(ev.Deploying())
                self.backend.deploy(commit)
            else:
                self.backend.start_clock()
        except WillNotStart as error:
            self.timeline.append(ev.DeployFailed(reason=str(error)))
            return False
        if not last(self.timeline.read()[before:], ev.Deployed):
            raise CannotJudge("The fix is in place, but the run is no longer being recorded.")
        return True

    def _seek_harm_in_a_failure(self) -> None:
        """The verdict is earned already, so what cannot be found out here does not change it."""
        events, after = self.timeline.read(), self.backend.after_window
        own = in_force(events)
        acted = last(own, ev.Operating) or last(own, ev.Deploying)
        if not (after and acted) or last(own, ev.HarmSought):
            return
        grade = grade_attempt(events)
        known = any(it.id == "no_harm" for it in grade.failed_checks)
        if grade.verdict in ("failed", "rejected") and not known:
            try:
                after.seek_harm(held=False)
            except ForgeError as error:
                self._progress.warn(f"What is stored was not compared. {error}")

    def _outcome(
        self, submission: Submission | None = None, commit: str = "", ci_output: str = ""
    ) -> Outcome:
        self._seek_harm_in_a_failure()
        if after := self.backend.after_window:
            after.run_controls()
        grade, area = grade_attempt(self.timeline.read()), self.backend.area
        patch = area.repository.diff(area.base, commit) if commit else b""
        lines = [grade.reason, *filter(None, [ci_output])]
        for check in (it for it in grade.failed_checks if it.measured):
            lines.append(
                f"- {check.id}" + ("" if check.id in AFTER_WINDOW else f": {check.detail}")
            )
        if submission and not ci_output:
            lines += self._change(submission).dropped(submission)
        if done := operations(in_force(self.timeline.read())):
            lines += ["", "The operations were:", ""]
            lines += (f"    ops {it.began.command[:300]}" for it in done[:MOST_NAMED])
        if patch:
            lines += ["", "The change was:", "", patch[:DIFF_IN_FEEDBACK].decode(errors="replace")]
        feedback = self.transcript.masker("\n".join(lines))
        return Outcome(grade, feedback, submission, patch, commit, done)
