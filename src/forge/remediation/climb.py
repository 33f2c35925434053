"""The values that describe one subject's way up the ladder."""

import math
import time
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from forge.errors import BadInput, ForgeError

S = TypeVar("S")  # the subject: what is broken
C = TypeVar("C")  # a candidate: what might mend it
E = TypeVar("E")  # the evidence that proving a candidate leaves


class NoProposal(ForgeError):
    """A rung tried and has nothing to offer. The message goes into the report."""


class Ending(StrEnum):
    RESOLVED = "resolved"
    OUT_OF_ITERATIONS = "out_of_iterations"
    OUT_OF_TIME = "out_of_time"
    OUT_OF_CANDIDATES = "out_of_candidates"
    CANNOT_JUDGE = "cannot_judge"


@dataclass(frozen=True)
class Limits:
    max_iterations: int = 3  # candidates proved; an attempt at tier 0 is not one
    max_seconds: float = math.inf
    max_model_calls: int = 10  # times that a rung which reasons is asked

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value >= 0:
                raise BadInput(f"{name} must be 0 or more, not {value}.")


@dataclass(frozen=True)
class Proposal(Generic[C]):
    candidate: C
    reason: str = ""  # the root cause, or why this should help
    skills: tuple[str, ...] = ()  # the ids of the skills that it applies


@dataclass(frozen=True)
class Proof(Generic[E]):
    held: bool
    evidence: E
    feedback: str = ""  # what was still wrong, for the next proposer and for a person
    score: float = 0  # ranks failed attempts, higher first; it never rescues one
    # Skills that mended their part of a candidate which failed for another reason.
    blameless: tuple[str, ...] = ()
    # Skills that get no credit though the candidate held, since nothing checked their part.
    unproven: tuple[str, ...] = ()


@dataclass(frozen=True)
class Attempt(Generic[C, E]):
    tier: int
    proposal: Proposal[C]
    proof: Proof[E] | None  # None where it could not be judged
    error: str = ""

    @property
    def held(self) -> bool:
        return self.proof is not None and self.proof.held

    @property
    def feedback(self) -> str:
        return self.proof.feedback if self.proof else self.error


@dataclass(frozen=True)
class Setback:
    """Why a rung dropped out of the climb."""

    tier: int
    reason: str
    outage: bool = False


@dataclass(frozen=True)
class Climb(Generic[S, C, E]):
    """The story so far: what a rung reasons from and, once it has an ending, the result."""

    subject: S
    limits: Limits
    deadline: float  # on the monotonic clock
    attempts: tuple[Attempt[C, E], ...] = ()
    setbacks: tuple[Setback, ...] = ()
    model_calls: int = 0
    ending: Ending | None = None
    learned: tuple[str, ...] = ()  # the ids of the skills that it taught
    review_id: str | None = None

    @property
    def resolved(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].held

    @property
    def iterations_left(self) -> int:
        return self.limits.max_iterations - sum(attempt.tier > 0 for attempt in self.attempts)

    @property
    def seconds_left(self) -> float:
        return max(0, self.deadline - time.monotonic())

    @property
    def best(self) -> Attempt[C, E] | None:
        """The attempt that held, else the earliest of those that came closest."""
        ranked = [(a.proof.held, a.proof.score, -n) for n, a in enumerate(self.attempts) if a.proof]
        return self.attempts[-max(ranked)[2]] if ranked else None

    def tries(self, tier: int) -> int:
        return sum(attempt.tier == tier for attempt in self.attempts)

    def dropped(self, tier: int) -> bool:
        return any(setback.tier == tier for setback in self.setbacks)
