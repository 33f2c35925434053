"""What the auditor concludes."""

from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from forge.assets.shots import Shot


class Category(StrEnum):
    PHOTOMETRIC = "Photometric"
    ANATOMICAL = "Anatomical"
    TEMPORAL = "Temporal"
    SEMANTIC = "Semantic"


# The faults that the auditor does not find itself: one in a report that the caller gave, and a
# picture that is the same as one that failed.
REPORTED, UNCHANGED = "reported", "unchanged"
UNLIKE = "unlike-reference"


@dataclass(frozen=True)
class About:
    """The shot that an audit is of. It is no part of the verdict, even when two are compared."""

    shot: Shot | None = field(default=None, compare=False)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Audit(Frozen):
    """The verdict on one picture. `model_dump()` gives exactly its five keys."""

    is_consistent: bool
    confidence_score: float = Field(ge=0, le=1)
    error_category: Category | None
    mismatch_report: str
    remediation_prompt: str | None = None
    _about: About = PrivateAttr(default=About())


class Finding(Frozen):
    """One thing that is wrong."""

    category: Category
    fault: str  # a short name, such as "underexposed"
    report: str
    confidence: float
    subject: str = ""  # for a contradiction: whose trait, which, and how the lore has it
    trait: str = ""
    expected: str = ""
    in_prompt: bool = False

    @property
    def observed(self) -> dict[str, str]:
        """What a skill is matched on."""
        details = {"subject": self.subject, "trait": self.trait, "expected": self.expected}
        named = {key: value for key, value in details.items() if value}
        return {"category": self.category.value, "fault": self.fault, **named}

    @property
    def kind(self) -> str:
        """The same for every failure that has the same cause."""
        return " ".join(
            filter(None, (self.category.lower(), self.subject, self.trait or self.fault))
        )

    @property
    def by_chance(self) -> bool:
        """Whether the same prompt could come out right from another seed."""
        return self.category is not Category.PHOTOMETRIC and not self.in_prompt


class Inspection(Frozen):
    """An audit, and what lies behind it."""

    audit: Audit
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Category, ...] = ()  # not judged on the picture, or not in full
    unchecked_facts: tuple[str, ...] = ()
    checked: frozenset[str] = frozenset()  # the kinds of finding that the vision model ruled out
    notes: tuple[str, ...] = ()  # why, and any single question that went unanswered
    doubt: str = ""  # why it is no pass, though nothing was found
    pixels: str = ""  # a digest
    likeness: dict[str, float] = Field(default_factory=dict)  # to each character's references

    def rules_out(self, finding: Finding) -> bool:
        """Whether the picture itself was checked for this earlier fault."""
        by_pixels = finding.category in (Category.PHOTOMETRIC, Category.TEMPORAL)
        return finding.fault != REPORTED and (by_pixels or finding.kind in self.checked)
