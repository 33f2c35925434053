"""The fix that an asset's skill holds: a few edits that carry over from one scene to the next."""

import re
from collections.abc import Sequence

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from forge.assets.audit.findings import Category, Finding
from forge.assets.audit.wording import corrected
from forge.assets.lore.canon import Canon
from forge.errors import BadInput
from forge.remediation import Skill
from forge.yaml_files import safe_load

KIND = "asset"


class PromptEdits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    correct_from_lore: bool = False
    remove: list[str] = []
    add: list[str] = []
    new_seed: bool = False  # The fix may be the same prompt again.
    rewrite: dict[str, str] = {}  # Whole prompts, where the fix was more than these edits.

    @classmethod
    def of(cls, skill: Skill) -> "PromptEdits":
        try:
            return cls.model_validate(safe_load(skill.fix, f"The fix of the skill {skill.id}"))
        except (yaml.YAMLError, ValidationError):
            raise BadInput(
                f"The fix of the skill {skill.id} is not YAML with the keys "
                f"{', '.join(cls.model_fields)}. Mend it, or run `forge skills forget {skill.id}`."
            ) from None

    def text(self) -> str:
        steps = self.model_dump(exclude_defaults=True)
        return yaml.safe_dump(steps, sort_keys=False, allow_unicode=True, width=100)

    def apply(self, prompt: str, canon: Canon, findings: Sequence[Finding] = ()) -> str:
        if prompt in self.rewrite:
            return self.rewrite[prompt]
        restated = []
        if self.correct_from_lore:
            prompt = corrected(prompt, canon)
            missed = (f for f in findings if f.category is Category.SEMANTIC and not f.in_prompt)
            restated = [
                f"{it.subject} with {it.expected}" if it.expected else f"{it.subject} in full view"
                for it in missed
                # To name a forbidden thing would be to ask for it.
                if it.subject and not it.expected.startswith("no ")
            ]
        for phrase in self.remove:
            prompt = _without(prompt, phrase)
        return with_phrases(prompt, [*restated, *self.add])


def with_phrases(prompt: str, phrases: Sequence[str]) -> str:
    for phrase in phrases:
        if not _pattern(phrase).search(prompt):
            prompt = f"{prompt.rstrip(' .,;')}, {phrase}" if prompt.strip() else phrase
    return prompt


def _without(prompt: str, phrase: str) -> str:
    """Only as a clause of its own."""
    clauses = prompt.split(",")
    kept = [it for it in clauses if it.strip(" .").casefold() != phrase.casefold()]
    return ",".join(kept).strip() if kept else prompt


def _pattern(phrase: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(phrase)}(?![\w-])", re.IGNORECASE)


def _starter(fault: str, title: str, add: str) -> Skill:
    # Each says what is wanted, never "no blur": image models draw the words that they are given.
    recipe = PromptEdits(add=add.split(", "))
    return Skill(
        id=f"starter-{fault}",
        kind=KIND,
        title=title,
        match={"category": Category.PHOTOMETRIC.value, "fault": fault},
        fix=recipe.text(),
        origin={"source": "starter"},
    )


STARTERS = (
    _starter(
        "underexposed",
        "Light a picture that came out too dark",
        "well-lit, bright even lighting, balanced exposure",
    ),
    _starter(
        "overexposed",
        "Tame a picture that came out too bright",
        "balanced exposure, soft even lighting, detail in the highlights",
    ),
    _starter(
        "clipped-highlights",
        "Bring back highlights that are pure white",
        "balanced exposure, soft even lighting, detail in the highlights",
    ),
    _starter(
        "clipped-shadows",
        "Bring back shadows that are pure black",
        "well-lit, balanced exposure, soft fill light",
    ),
    _starter(
        "low-contrast",
        "Give a flat picture its range of tones",
        "rich contrast, full tonal range, clear air",
    ),
    _starter(
        "colour-cast", "Take a tint off the whole picture", "neutral white balance, natural colours"
    ),
    _starter("blur", "Sharpen a blurred picture", "sharp focus, crisp detail"),
    _starter("blank", "Render again what came out blank", "detailed scene"),
    Skill(
        id="starter-contradicts-lore",
        kind=KIND,
        title="Put the lore's words in place of those that contradict it",
        match={"category": Category.SEMANTIC.value},
        fix=PromptEdits(correct_from_lore=True).text(),
        origin={"source": "starter"},
    ),
)
