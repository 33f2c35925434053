"""The ladder: a known fix, then reasoning, then a person. It knows no kind of subject."""

from forge.remediation.climb import (
    Attempt,
    Climb,
    Ending,
    Limits,
    NoProposal,
    Proof,
    Proposal,
    Setback,
)
from forge.remediation.ladder import Ladder, Rung
from forge.remediation.registry import SkillRegistry
from forge.remediation.review import Decision, Entry, ReviewQueue
from forge.remediation.skill import Skill

__all__ = [
    "Attempt",
    "Climb",
    "Decision",
    "Ending",
    "Entry",
    "Ladder",
    "Limits",
    "NoProposal",
    "Proof",
    "Proposal",
    "ReviewQueue",
    "Rung",
    "Setback",
    "Skill",
    "SkillRegistry",
]
