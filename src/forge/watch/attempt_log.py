"""How far a live run has come, read from its timeline: the one account that outlives a kill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forge.agents.responder import Responder
from forge.agents.scripted import Scripted
from forge.incident.conductor import Outcome
from forge.incident.record import Run
from forge.remediation import Attempt, Proof, Proposal, SkillRegistry
from forge.timeline.file import Event
from forge.verdict.grade import grade_attempts

CUT_SHORT = "Forge was stopped during this attempt, before anything was deployed."
Marks = Mapping[str, Event]


@dataclass(frozen=True)
class AttemptLog:
    events: Sequence[Event]
    # For each attempt, its latest event of each kind.
    attempts: Sequence[Marks]

    @classmethod
    def of(cls, run: Run) -> "AttemptLog":
        events, attempts = run.timeline.read(), list[dict[str, Event]]()
        for event in events:
            if event["kind"] == "attempt":
                attempts.append({})
            if attempts:
                attempts[-1][event["kind"]] = event
        return cls(events, attempts)

    @property
    def current(self) -> Marks:
        return self.attempts[-1] if self.attempts else {}

    @property
    def fix(self) -> str | None:
        """The commit that has passed CI, and has neither failed nor been dropped."""
        marks = self.current
        green = "ci" in marks and marks["ci"]["ok"]
        return marks["submitted"]["commit"] if green and "settled" not in marks else None

    def unfinished(self) -> Proposal[Responder] | None:
        return _proposal(self.current, b"") if self.fix else None

    def earlier(self, skills: SkillRegistry) -> list[Attempt[Responder, Outcome]]:
        """The attempts that are over, as the ladder left them."""
        over = self.attempts[:-1] if self.fix else self.attempts
        patches = {it.id: it.fix.encode(errors="surrogateescape") for it in skills.all()}
        found: list[Attempt[Responder, Outcome]] = []
        for marks, grade in zip(over, grade_attempts(self.events), strict=False):
            settled = marks.get("settled", {"feedback": CUT_SHORT})
            # A stored patch that never had its chance may be offered again.
            patch = patches.get(marks["attempt"]["skill"], b"") if settled.get("tried") else b""
            tier, feedback = marks["attempt"]["tier"], settled["feedback"]
            proof = Proof(False, Outcome(grade, feedback), feedback, grade.score)
            judged = None if settled.get("unjudged") else proof
            found.append(Attempt(tier, _proposal(marks, patch), judged, feedback))
        return found


def _proposal(marks: Marks, patch: bytes) -> Proposal[Responder]:
    skill = marks["attempt"]["skill"]
    return Proposal(Scripted(patch, skill or "agent"), skills=(skill,) if skill else ())
