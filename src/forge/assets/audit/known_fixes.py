"""Tier 1: the fix that the skills already hold, with no model call."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from forge.assets.audit.findings import UNLIKE, Finding
from forge.assets.audit.recipes import KIND, STARTERS, PromptEdits
from forge.assets.audit.wording import corrected
from forge.assets.lore.canon import Canon
from forge.remediation import Skill, SkillRegistry
from forge.remediation.damage import read_each


@dataclass(frozen=True)
class KnownFix:
    prompt: str
    skills: tuple[Skill, ...]
    new_seed: bool


def asset_skills() -> SkillRegistry:
    """The skills of this home, over the starter templates."""
    return SkillRegistry(starters=STARTERS)


def _with_a_sound_fix(skill: Skill) -> Skill:
    PromptEdits.of(skill)
    return skill


def known_fix(
    registry: SkillRegistry,
    min_confidence: float,
    prompt: str,
    canon: Canon,
    findings: Sequence[Finding],
    used: Collection[str] = (),
) -> KnownFix | None:
    """The best unused skill for each finding, all applied to one prompt.

    None too where the prompt contradicts the lore, and no edit of it is certain.
    """
    chosen: dict[str, Skill] = {}
    for finding in (it for it in findings if it.fault != UNLIKE):  # No words are known to help.
        fitting = registry.find(KIND, finding.observed, min_confidence)
        unused = (skill for skill in fitting if skill.id not in used)
        if skill := next(read_each(unused, _with_a_sound_fix), None):
            chosen[skill.id] = skill
    recipes = [PromptEdits.of(skill) for skill in chosen.values()]
    uncertain = any(it.in_prompt for it in findings) and corrected(prompt, canon) == prompt
    if uncertain and not any(prompt in recipe.rewrite for recipe in recipes):
        return None
    for recipe in recipes:
        prompt = recipe.apply(prompt, canon, findings)
    new_seed = any(recipe.new_seed for recipe in recipes)
    return KnownFix(prompt, tuple(chosen.values()), new_seed) if chosen else None
