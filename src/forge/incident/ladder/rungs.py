"""An incident's way up the ladder: a stored fix, then the agent, then a person."""

import hashlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forge.agents.responder import Responder
from forge.agents.responders.scripted import Scripted
from forge.agents.work_area import WorkArea
from forge.errors import CannotJudge
from forge.incident.brief import Trigger
from forge.incident.conductor import Conductor, Outcome
from forge.incident.ladder.replay import Replay
from forge.masking import MARK
from forge.remediation import (
    Attempt,
    Climb,
    Entry,
    Ladder,
    Limits,
    Proof,
    Proposal,
    ReviewQueue,
    Rung,
    Skill,
    SkillRegistry,
)
from forge.stack.git.repository import DoesNotApply
from forge.timeline.events import AttemptBegan, Climbed, NoSubmission, Submitted, last

KIND = "incident"
# Every attempt is filed by tier, on the ladder or not: a given patch is a known fix.
KNOWN_FIX, REASONING, PERSON = 1, 2, 3
ATTEMPTS = 3
# Labels that name a process or a machine, and so differ between two times of one fault.
FLEETING_LABELS = {"instance", "pod", "container_id", "node", "host", "hostname"}
# In a skill's origin: a digest of the fix with which a journey got right answers.
CHECKED = "checked_on_users"
IncidentClimb = Climb[Trigger, Responder, Outcome]


@dataclass(frozen=True)
class Memory:
    """What outlives a ladder run. A campaign has skills of its own, and no queue or ledger."""

    skills: SkillRegistry
    queue: ReviewQueue | None = None
    lessons: bool = False

    @classmethod
    def of_home(cls) -> "Memory":
        return cls(SkillRegistry(), ReviewQueue(), lessons=True)


class Rungs:
    def __init__(
        self, conductor: Conductor, use_case: str, agent: Responder | None, memory: Memory
    ) -> None:
        self._conductor = conductor
        self._use_case = use_case
        self._agent = agent
        self._memory = memory
        # Why the climb could not be judged, where it could not.
        self.failure: CannotJudge | None = None

    def climb(
        self,
        trigger: Trigger,
        attempts: int | None = None,
        earlier: Sequence[Attempt[Responder, Outcome]] = (),
        unfinished: Proposal[Responder] | None = None,
    ) -> IncidentClimb:
        """Also notes on the timeline what was learned, or who was asked.

        A climb that was left off goes on after `earlier`, and finishes `unfinished` first.
        """
        attempts = max(attempts or ATTEMPTS, len(earlier) + bool(unfinished))
        first: list[Rung[Trigger, Responder, Outcome]] = []
        if unfinished:
            tier, offers = KNOWN_FIX if unfinished.skills else REASONING, iter([unfinished])
            first.append(Rung(tier, lambda _: offers))
        # Stored patches never use up the agent's one chance.
        patches = max(1, attempts - 1) if self._agent else None
        ladder: Ladder[Trigger, Responder, Outcome] = Ladder(
            rungs=[
                *first,
                Rung(KNOWN_FIX, self._stored_patches, max_tries=patches),
                Rung(REASONING, self._ask_agent, reasons=True),
            ],
            prove=self._prove,
            limits=Limits(max_iterations=attempts, max_model_calls=attempts),
            identity=lambda it: (it.patch or None) if isinstance(it, Scripted) else None,
            skills=self._memory.skills,
            distil=self._distil,
            queue=self._memory.queue,
            report=self._report,
        )
        climb, timeline = ladder.climb(trigger, earlier), self._conductor.timeline
        self._note_checked(climb)
        if not climb.attempts:
            timeline.append(AttemptBegan(tier=PERSON, skill=None))
            timeline.append(NoSubmission(reason=self._nothing_to_try))
        timeline.append(Climbed(learned=climb.learned, review_id=climb.review_id))
        return climb

    @property
    def _nothing_to_try(self) -> str:
        return "No stored fix applies and no agent is configured, so it is left for a person."

    def _observed(self, trigger: Trigger) -> dict[str, str]:
        labels = {key: text for key, text in trigger.labels.items() if key not in FLEETING_LABELS}
        return {**labels, "use_case": self._use_case}

    def _stored_patches(self, climb: IncidentClimb) -> Iterator[Proposal[Responder]]:
        area = self._conductor.backend.area
        deployed = area.repository.tree_of(area.base)
        found = self._memory.skills.find(KIND, self._observed(climb.subject))
        # One that was learned on this very code comes before those that merely apply.
        for skill in sorted(found, key=lambda skill: skill.origin.get("tree") != deployed):
            patch = skill.fix.encode(errors="surrogateescape")
            rca, is_script = skill.origin.get("rca", ""), skill.fix.startswith("#!")
            if (is_script and not area.operator) or skill.origin.get(
                "only_on", deployed
            ) != deployed:
                continue
            stored = Scripted(patch, skill.id, rca, note=skill.title, is_script=is_script)
            try:
                stored.tree(area.repository, area.base)
            except DoesNotApply:
                continue
            yield Proposal(stored, skill.title, (skill.id,))

    def _ask_agent(self, climb: IncidentClimb) -> list[Proposal[Responder]]:
        return [Proposal(self._agent)] if self._agent else []

    def _prove(self, climb: IncidentClimb, proposal: Proposal[Responder]) -> Proof[Outcome]:
        tier, skill = (KNOWN_FIX, proposal.skills[0]) if proposal.skills else (REASONING, None)
        feedback = [attempt.feedback for attempt in climb.attempts]
        try:
            outcome = self._conductor.attempt(proposal.candidate, tier, feedback, skill)
            if outcome.grade.verdict == "error":
                raise CannotJudge(outcome.grade.reason)
        except CannotJudge as error:
            self.failure = error
            raise
        grade = outcome.grade
        unproven = () if checked_on_users(self._conductor) else proposal.skills
        return Proof(grade.held, outcome, outcome.feedback, grade.points, unproven=unproven)

    def _note_checked(self, climb: IncidentClimb) -> None:
        if not (outcome := held(climb)) or not checked_on_users(self._conductor):
            return
        skills, area = self._memory.skills, self._conductor.backend.area
        for id in (*climb.attempts[-1].proposal.skills, *climb.learned):
            # A person may have edited it since it was applied.
            if (skill := skills.readable(id)) and gives(skill, area, outcome.commit):
                skills.add_origin(id, CHECKED, _digest(skill))

    def _distil(self, climb: IncidentClimb) -> list[Skill]:
        area, masked = self._conductor.backend.area, self._conductor.transcript.masker
        outcome = held(climb)
        assert outcome and outcome.submission
        origin = {
            "run": self._conductor.run.id,
            "tree": area.repository.tree_of(area.base),
            "rca": masked(outcome.submission.rca)[:4000],
        }
        fix, commits = outcome.patch.decode(errors="surrogateescape"), [outcome.commit]
        if (replay := Replay.of(area.repository, area.base, outcome.operations)).lines:
            if (
                submitted := last(self._conductor.timeline.read(), Submitted)
            ) and submitted.deploys:
                replay.edit(outcome.commit)
            if cause := outcome.submission.cause:
                replay.lines.append(shlex.join(["submit", "--cause", cause]))
            fix, commits = replay.script, replay.commits
            origin |= {"only_on": origin["tree"]} if commits else {}
        # A bare redeploy teaches nothing, nor does an escalation. A secret must not be kept.
        secret = (
            MARK in fix or masked(fix) != fix or any(map(self._conductor.holds_a_secret, commits))
        )
        if not fix or secret or not outcome.submission.mends:
            return []
        skill = Skill.new(KIND, climb.subject.name, self._observed(climb.subject), fix, origin)
        title = " ".join(masked(outcome.submission.note).split())[:200] or skill.title
        return [skill.model_copy(update={"title": title})]

    def _report(self, climb: IncidentClimb) -> Entry:
        run = self._conductor.run
        lines = [f"The run is in {run.folder}."] + [self._nothing_to_try] * (not climb.attempts)
        for number, attempt in enumerate(climb.attempts, 1):
            best = ", the closest" if attempt is climb.best else ""
            lines += ["", f"Attempt {number} (tier {attempt.tier}{best})", attempt.feedback]
        return Entry(
            id=f"{KIND}-{run.id}",
            kind=KIND,
            title=f"{climb.subject.name} on {self._use_case} is not mended",
            report="\n".join(lines),
            data={"run_id": run.id, "use_case": self._use_case, "alert": climb.subject.name},
        )


def checked_on_users(conductor: Conductor) -> bool:
    """Whether a journey judges this run's fixes."""
    return bool(conductor.timeline.opening().terms.rate)


def was_checked(skill: Skill) -> bool:
    return skill.origin.get(CHECKED) == _digest(skill)


def gives(skill: Skill, area: WorkArea, commit: str) -> bool:
    """Whether the skill is a patch that makes this very commit. A script is none."""
    patch, repository = skill.fix.encode(errors="surrogateescape"), area.repository
    try:
        made = not patch.startswith(b"#!") and repository.patched(area.base, patch, skill.id)
    except DoesNotApply:
        return False
    return made == repository.tree_of(commit)


def _digest(skill: Skill) -> str:
    return hashlib.sha256(skill.fix.encode(errors="surrogateescape")).hexdigest()[:16]


def held(climb: IncidentClimb) -> Outcome | None:
    """The attempt whose fix stays."""
    proof = climb.attempts[-1].proof if climb.resolved else None
    return proof.evidence if proof else None
