"""A candidate for one shot, and what is kept of each attempt and of the shot as a whole."""

import hashlib
from enum import StrEnum

from pydantic import Field

from forge.assets.audit.findings import Audit, Category, Finding, Frozen, Inspection
from forge.assets.shots import Shot
from forge.remediation import Attempt, Climb, Decision, Ending, Proof, Proposal, Setback


class ShotCandidate(Frozen):
    prompt: str
    seed: int
    aims: dict[str, Category] = Field(default_factory=dict)  # the fault that each skill is for


class AuditedPicture(Frozen):
    inspection: Inspection
    image: str | None  # None where the prompt failed before any render


ShotClimb = Climb[Shot, ShotCandidate, AuditedPicture]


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

    @classmethod
    def of(cls, attempt: Attempt[ShotCandidate, AuditedPicture]) -> "ShotAttempt":
        proposal, evidence = attempt.proposal, attempt.proof.evidence if attempt.proof else None
        seen = dict(evidence.inspection) if evidence else {"audit": None, "unchecked": [*Category]}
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

    def revived(self) -> Attempt[ShotCandidate, AuditedPicture]:
        """This attempt as the ladder had it. Only one that was judged can be."""
        inspection = Inspection.model_validate(dict(self))
        proposal = Proposal(
            ShotCandidate(prompt=self.prompt, seed=self.seed), self.root_cause, self.skills
        )
        return Attempt(
            self.tier, proposal, proof_of(AuditedPicture(inspection=inspection, image=self.image))
        )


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

    @property
    def settled(self) -> bool:
        return self.status is not Status.NEEDS_HUMAN_REVIEW or self.decision is Decision.ACCEPTED


def proof_of(evidence: AuditedPicture, take: ShotCandidate | None = None) -> Proof[AuditedPicture]:
    inspection = evidence.inspection
    failed = {finding.category for finding in inspection.findings}
    # A picture that got as far as the vision model is closer than one that did not.
    spoiled = any(
        f.category in (Category.PHOTOMETRIC, Category.TEMPORAL) for f in inspection.findings
    )
    return Proof(
        held=inspection.audit.is_consistent,
        evidence=evidence,
        feedback=inspection.audit.mismatch_report,
        score=-len(inspection.findings) - 10 * spoiled - 100 * (evidence.image is None),
        blameless=tuple(s for s, aim in (take.aims if take else {}).items() if aim not in failed),
    )


def findings_of(attempt: Attempt[ShotCandidate, AuditedPicture]) -> tuple[Finding, ...]:
    return attempt.proof.evidence.inspection.findings if attempt.proof else ()


def seed_from(*parts: object) -> int:
    """The same on every run, so that a batch can be repeated; 31 bits, which any sampler takes."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1
