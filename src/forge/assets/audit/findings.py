"""What the auditor concludes."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field


class Category(StrEnum):
    PHOTOMETRIC = "Photometric"
    ANATOMICAL = "Anatomical"
    TEMPORAL = "Temporal"
    SEMANTIC = "Semantic"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Audit(Frozen):
    """The verdict on one picture. `model_dump()` gives exactly its five keys."""

    is_consistent: bool
    confidence_score: float = Field(ge=0, le=1)
    error_category: Category | None
    mismatch_report: str
    remediation_prompt: str | None = None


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
    unchecked: tuple[Category, ...] = ()  # not judged on the picture at all
    notes: tuple[str, ...] = ()  # why, and any single question that went unanswered
