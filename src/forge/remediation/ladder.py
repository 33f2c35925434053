"""Propose, prove, and go round again; then learn from a fix or hand over to a person."""

import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic

from forge.errors import CannotJudge
from forge.model import BadAnswer
from forge.remediation.climb import (
    Attempt,
    C,
    Climb,
    E,
    Ending,
    Limits,
    NoProposal,
    Proof,
    Proposal,
    S,
    Setback,
)
from forge.remediation.damage import read_each
from forge.remediation.names import now
from forge.remediation.registry import SkillRegistry
from forge.remediation.review import Entry, ReviewQueue
from forge.remediation.skill import Skill


@dataclass(frozen=True)
class Rung(Generic[S, C, E]):
    """A source of candidates. It drops out by raising NoProposal, BadAnswer or CannotJudge."""

    tier: int
    propose: Callable[[Climb[S, C, E]], Iterable[Proposal[C]]]  # best first
    reasons: bool = False  # asking costs a model call, and a fix that holds is worth learning
    max_tries: int | None = None
    last_resort: bool = False  # after its one try, the climb is over


@dataclass(frozen=True)
class Ladder(Generic[S, C, E]):
    rungs: Sequence[Rung[S, C, E]]  # cheapest first
    prove: Callable[[Climb[S, C, E], Proposal[C]], Proof[E]]  # may raise CannotJudge
    limits: Limits = field(default_factory=Limits)
    # What makes two candidates the same. None marks one that is never a repeat.
    identity: Callable[[C], Hashable] = field(default=lambda candidate: candidate)
    skills: SkillRegistry | None = None
    distil: Callable[[Climb[S, C, E]], Iterable[Skill]] | None = None
    queue: ReviewQueue | None = None
    report: Callable[[Climb[S, C, E]], Entry] | None = None
    on_attempt: Callable[[Climb[S, C, E]], object] | None = None

    def climb(
        self, subject: S, attempts: Sequence[Attempt[C, E]] = (), first: C | None = None
    ) -> Climb[S, C, E]:
        """Mend `subject`, going on from earlier `attempts` or proving `first` at tier 0."""
        deadline = time.monotonic() + self.limits.max_seconds
        climb = Climb(subject, self.limits, deadline, tuple(attempts))
        if first is not None and not attempts:
            climb = self._attempt(climb, 0, Proposal(first))
        while not (ending := self._ending(climb)):
            climb, offer = self._next_offer(climb)
            if offer and climb.seconds_left:
                climb = self._attempt(climb, *offer)
            else:
                ending = Ending.OUT_OF_CANDIDATES if climb.seconds_left else Ending.OUT_OF_TIME
                break
        climb = replace(climb, ending=ending)
        if not climb.resolved:
            return self._escalate(climb)
        return self._learn(climb) if len(climb.attempts) > len(attempts) else climb

    def _ending(self, climb: Climb[S, C, E]) -> Ending | None:
        if climb.resolved:
            return Ending.RESOLVED
        if climb.attempts and climb.attempts[-1].proof is None:
            return Ending.CANNOT_JUDGE
        if climb.iterations_left <= 0:
            return Ending.OUT_OF_ITERATIONS
        if any(rung.last_resort and climb.tries(rung.tier) for rung in self.rungs):
            return Ending.OUT_OF_CANDIDATES
        return None if climb.seconds_left else Ending.OUT_OF_TIME

    def _next_offer(
        self, climb: Climb[S, C, E]
    ) -> tuple[Climb[S, C, E], tuple[int, Proposal[C]] | None]:
        """Ask from the bottom each time: a fix may uncover a fault that a cheap rung knows."""
        tried = {self.identity(attempt.proposal.candidate) for attempt in climb.attempts} - {None}
        for rung in self.rungs:
            spent = rung.max_tries is not None and climb.tries(rung.tier) >= rung.max_tries
            if spent or climb.dropped(rung.tier) or not climb.seconds_left:
                continue
            climb, proposal = self._ask(rung, climb, tried)
            if proposal:
                return climb, (rung.tier, proposal)
        return climb, None

    def _ask(
        self, rung: Rung[S, C, E], climb: Climb[S, C, E], tried: set[Hashable]
    ) -> tuple[Climb[S, C, E], Proposal[C] | None]:
        if rung.reasons and climb.model_calls >= self.limits.max_model_calls:
            reason = f"The limit of {self.limits.max_model_calls} model calls was reached."
            return replace(climb, setbacks=(*climb.setbacks, Setback(rung.tier, reason))), None
        asked = replace(climb, model_calls=climb.model_calls + rung.reasons)
        try:
            offered = False
            for proposal in rung.propose(climb):
                if self.identity(proposal.candidate) not in tried:
                    return asked, proposal
                offered = True
            if not (offered and rung.reasons):
                return climb, None
            setback = Setback(rung.tier, "It proposed what had already been tried.")
        except (NoProposal, BadAnswer, CannotJudge) as error:
            setback = Setback(rung.tier, str(error), outage=isinstance(error, CannotJudge))
        return replace(asked, setbacks=(*climb.setbacks, setback)), None

    def _attempt(self, climb: Climb[S, C, E], tier: int, proposal: Proposal[C]) -> Climb[S, C, E]:
        try:
            attempt = Attempt(tier, proposal, self.prove(climb, proposal))
        except CannotJudge as error:
            attempt = Attempt(tier, proposal, None, str(error))
        if self.skills:
            proof = attempt.proof
            for skill_id in proposal.skills:
                if not proof or skill_id in (proof.unproven if attempt.held else proof.blameless):
                    self.skills.add_origin(skill_id, "unjudged", f"last used on {now()[:10]}")
                else:
                    self.skills.record(skill_id, held=attempt.held)
        climb = replace(climb, attempts=(*climb.attempts, attempt))
        if self.on_attempt:
            self.on_attempt(climb)
        return climb

    def _learn(self, climb: Climb[S, C, E]) -> Climb[S, C, E]:
        reasoned = any(r.reasons and r.tier == climb.attempts[-1].tier for r in self.rungs)
        if not (reasoned and self.skills and self.distil):
            return climb
        kept = read_each(self.distil(climb), self.skills.learn)
        return replace(climb, learned=tuple(skill.id for skill in kept))

    def _escalate(self, climb: Climb[S, C, E]) -> Climb[S, C, E]:
        if not (self.queue and self.report):
            return climb
        return replace(climb, review_id=self.queue.add(self.report(climb)).id)
