"""A candidate for one shot, and what is kept of each attempt and of the shot as a whole."""

import hashlib
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from pydantic import Field

from forge.assets.audit.findings import UNCHANGED, Audit, Category, Finding, Frozen, Inspection
from forge.assets.shots import Shot
from forge.remediation import Attempt, Climb, Decision, Ending, Proof, Proposal, Setback

NEW_SEED = "The same prompt, with a new seed"
RECHECKED = "The same picture, held to new lore or a new vision model"


class Candidate(Frozen):
    prompt: str
    seed: int
    aims: dict[str, Category] = Field(default_factory=dict)  # the fault that each skill is for


class Evidence(Frozen):
    inspection: Inspection
    image: str | None  # None where the prompt failed before any render


ShotClimb = Climb[Shot, Candidate, Evidence]


class Status(StrEnum):
    PASSED = "passed"
    REMEDIATED = "remediated"
    NEEDS_HUMAN_REVIEW = "needs_human_review"


class ShotAttempt(Frozen):
    tier: int
    prompt: str
    audit: Audit | None  # None where `error` says why there is none
    seed: int
    image: str | None = None
    root_cause: str = ""
    skills: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Category, ...] = ()
    notes: tuple[str, ...] = ()
    error: str = ""
    unchecked_facts: tuple[str, ...] = ()
    doubt: str = ""
    pixels: str = ""
    likeness: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def of(cls, attempt: Attempt[Candidate, Evidence]) -> "ShotAttempt":
        proposal, evidence = attempt.proposal, attempt.proof.evidence if attempt.proof else None
        seen = dict(evidence.inspection) if evidence else {"audit": None, "unchecked": [*Category]}
        seen.pop("checked", None)
        return cls(
            tier=attempt.tier,
            prompt=proposal.candidate.prompt,
            seed=proposal.candidate.seed,
            image=evidence.image if evidence else None,
            root_cause=proposal.reason,
            skills=proposal.skills,
            error=attempt.error,
            **seen,
        )

    def revived(self) -> Attempt[Candidate, Evidence]:
        """This attempt as the ladder had it. Only one that was judged can be."""
        inspection = Inspection.model_validate(dict(self))
        proposal = Proposal(
            Candidate(prompt=self.prompt, seed=self.seed), self.root_cause, self.skills
        )
        return Attempt(
            self.tier, proposal, proof_of(Evidence(inspection=inspection, image=self.image))
        )


class Retried(Frozen):
    """The attempts that a person sent back, and what they said."""

    attempts: tuple[ShotAttempt, ...]
    note: str = ""
    prompt: str = ""


class Round(Retried):
    """Attempts from before a shot started over."""

    why: str
    decision: Decision | None = None


class ShotResult(Frozen):
    shot_id: str
    status: Status
    attempts: tuple[ShotAttempt, ...]
    unchecked: tuple[Category, ...] = ()
    final: str | None = None  # the winner, in final/
    best_attempt: int | None = None  # an index into `attempts`
    ending: Ending
    setbacks: tuple[Setback, ...] = ()
    outage: bool = False  # the renderer or the vision model was gone
    model_calls: int = 0  # at tier 2
    learned: tuple[str, ...] = ()
    review_id: str | None = None
    decision: Decision | None = None
    unchecked_facts: tuple[str, ...] = ()
    prompt_only: bool = False  # the lore was checked against its prompt, and not its picture
    accepted_attempt: int | None = None
    note: str = ""  # the person's, with the decision
    flags: tuple[str, ...] = ()  # what has changed since the decision
    retried: tuple[Retried, ...] = ()
    earlier: tuple[Round, ...] = ()
    columns: dict[str, Any] = Field(default_factory=dict)  # the rest of its row, as of its last run
    left_alone: tuple[str, ...] = ()  # files of its name in final/ that are not its winner
    doubt: str = ""  # why it waits for a person, though its audit found no fault
    rendered: str = ""  # a digest of its best picture, if a renderer made that
    looks: dict[str, str] = Field(default_factory=dict)  # as in its canon
    references: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    likeness: dict[str, float] = Field(default_factory=dict)  # to those, or to the other shots

    @property
    def best(self) -> ShotAttempt:
        return self.attempts[self.best_attempt or 0]

    @property
    def held(self) -> bool:
        """Whether its own audit found no fault."""
        return self.status is not Status.NEEDS_HUMAN_REVIEW or bool(self.doubt)

    @property
    def state(self) -> str:
        """For a person to read: their decision, or else the status."""
        return {Decision.RETRY: "sent back", None: self.status}.get(self.decision) or str(
            self.decision
        )

    @property
    def gap(self) -> str:
        """How a pass falls short of a check in full."""
        if not self.best.image:
            return "prompt only"
        if self.prompt_only or {Category.SEMANTIC, Category.ANATOMICAL} <= {*self.unchecked}:
            return "no vision check"
        return "checked in part" * bool(self.unchecked)

    @property
    def images(self) -> list[str]:
        """The pictures of every round."""
        before = (made for it in (*self.earlier, *self.retried) for made in it.attempts)
        return [it.image for it in (*before, *self.attempts) if it.image]

    @property
    def settled(self) -> bool:
        return self.status is not Status.NEEDS_HUMAN_REVIEW or self.decision is Decision.ACCEPTED


def proof_of(
    evidence: Evidence, take: Candidate | None = None, earlier: Sequence[Finding] = ()
) -> Proof[Evidence]:
    """`earlier` are the faults that this attempt was to mend."""
    inspection, aims = evidence.inspection, take.aims if take else {}
    # A renderer that gave the same picture again has tried no skill.
    failed = {it.category for it in inspection.findings if it.fault != UNCHANGED}
    unseen = {it.category for it in earlier if not inspection.rules_out(it)}
    # A picture that got as far as the vision model is closer than one that did not.
    spoiled = any(
        f.category in (Category.PHOTOMETRIC, Category.TEMPORAL) for f in inspection.findings
    )
    return Proof(
        held=inspection.audit.is_consistent,
        evidence=evidence,
        feedback=inspection.audit.mismatch_report,
        score=-len(inspection.findings) - 10 * spoiled - 100 * (evidence.image is None),
        blameless=tuple(skill for skill, aim in aims.items() if aim not in failed),
        unproven=tuple(skill for skill, aim in aims.items() if aim in unseen or not earlier),
    )


def findings_of(attempt: Attempt[Candidate, Evidence]) -> tuple[Finding, ...]:
    return attempt.proof.evidence.inspection.findings if attempt.proof else ()


def seed_from(*parts: object) -> int:
    """The same on every run, so that a batch can be repeated; 31 bits, which any sampler takes."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1
