"""Judge one picture against the lore: pixels first, then the vision model."""

import math
import time
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any, Literal

from forge.assets import pictures
from forge.assets.audit.findings import Audit, Category, Finding, Inspection
from forge.assets.audit.known_fixes import asset_skills, known_fix
from forge.assets.audit.photometric import photometric
from forge.assets.audit.temporal import temporal
from forge.assets.audit.vision import Answers, look
from forge.assets.audit.wording import contradictions
from forge.assets.lore.canon import Canon, canon_for
from forge.assets.lore.files import load_lore
from forge.assets.lore.model import Lore
from forge.assets.lore.prompts import PromptReader
from forge.assets.settings import asset_settings
from forge.errors import CannotJudge
from forge.home import state
from forge.model import BadAnswer, ModelClient, ModelOutage, language_model, vision_model
from forge.remediation import SkillRegistry

NEEDS_VISION = (Category.SEMANTIC, Category.ANATOMICAL)
NO_VISION = (
    "The Semantic and Anatomical checks of the picture were skipped: no vision model is "
    "configured (FORGE_VISION_MODEL)."
)
SURE, DOUBT_PER_CATEGORY, DOUBT_PER_NOTE = 0.95, 0.15, 0.03


class Default(Enum):
    CONFIGURED = "whatever the environment and forge.toml name"


ModelChoice = ModelClient | Literal[Default.CONFIGURED] | None


class ContinuityAuditor:
    def __init__(
        self,
        lore: Lore | Path | str | None = None,
        *,
        vision: ModelChoice = Default.CONFIGURED,
        skills: SkillRegistry | None = None,
        min_confidence: float | None = None,
        model: ModelChoice = Default.CONFIGURED,
    ) -> None:
        """`vision` looks at pictures. `model` reads the lore's prose, and prompts."""
        if model is Default.CONFIGURED:
            model = ModelClient(settings) if lore and (settings := language_model()) else None
        self.lore = load_lore(lore, model) if isinstance(lore, Path | str) else lore or Lore()
        self._reader = PromptReader(model, state() / "readings") if model else None
        if vision is Default.CONFIGURED:
            vision = ModelClient(settings) if (settings := vision_model()) else None
        self.vision = vision
        self.skills = skills or asset_skills()
        self.min_confidence = asset_settings(min_confidence=min_confidence).min_confidence

    def audit_asset(
        self,
        image: Path | str | None,
        prompt: str | None = None,
        *,
        characters: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
    ) -> Audit:
        """Judge a still, an animated image or a folder of frames; with None, the prompt alone.

        Raises BadInput for a picture that cannot be read, and CannotJudge when the vision model
        is configured but gives no usable answer.
        """
        canon = self.canon(prompt, characters, overrides)
        return self.inspect(Path(image) if image else None, prompt, canon).audit

    def canon(
        self,
        prompt: str | None,
        characters: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
    ) -> Canon:
        """What must hold in a shot, for `inspect`."""
        return canon_for(self.lore, prompt, characters, overrides, columns, self._reader)

    def inspect(
        self, image: Path | None, prompt: str | None, canon: Canon, seconds: float = math.inf
    ) -> Inspection:
        """The audit, with its findings and what went unchecked."""
        findings, doubts = contradictions(prompt or "", canon)
        # Until the vision model says otherwise, no fact has been seen in the picture.
        answers = Answers(unchecked=[(Category.SEMANTIC, str(it)) for it in canon.facts])
        if image is None:
            answers.notes = ["There was no picture: only the prompt was checked."]
        else:
            frames = pictures.load(image)
            findings += (flaws := _pixel_findings(frames, canon))
            if not self.vision:
                answers.notes = [NO_VISION]
            elif flaws:  # Its answers about a black or smeared picture would be guesses.
                answers.notes = ["The vision model was not asked, since the pixel checks failed."]
            else:
                answers = _ask_vision(self.vision, frames, canon, time.monotonic() + seconds)
                if not canon.facts:
                    answers.notes.append(
                        "The lore says nothing of anyone or anything in this shot."
                    )
        findings += answers.findings
        in_full = answers.answered - {category for category, _ in answers.unchecked}
        unchecked = [it for it in (NEEDS_VISION if image else Category) if it not in in_full]
        notes = [*answers.notes, *doubts, *canon.notes]
        return Inspection(
            audit=self._audit(findings, prompt or "", canon, unchecked, notes),
            findings=tuple(findings),
            unchecked=tuple(unchecked),
            unchecked_facts=tuple(what for _, what in answers.unchecked),
            checked=frozenset(answers.checked),
            notes=tuple(notes),
        )

    def _audit(
        self,
        findings: Sequence[Finding],
        prompt: str,
        canon: Canon,
        unchecked: Sequence[Category],
        notes: Sequence[str],
    ) -> Audit:
        if not findings:
            doubt = DOUBT_PER_CATEGORY * len(unchecked) + DOUBT_PER_NOTE * min(len(notes), 4)
            doubt -= DOUBT_PER_NOTE * bool(self.vision and unchecked)  # It did look.
            return Audit(
                is_consistent=True,
                confidence_score=round(SURE - doubt, 2),
                error_category=None,
                mismatch_report="",
            )
        fix = known_fix(self.skills, self.min_confidence, prompt, canon, findings)
        return Audit(
            is_consistent=False,
            confidence_score=round(
                findings[0].confidence - DOUBT_PER_CATEGORY * (not self.vision), 2
            ),
            error_category=findings[0].category,
            mismatch_report=" ".join(finding.report for finding in findings),
            remediation_prompt=fix.prompt if fix else None,
        )


def _pixel_findings(frames: pictures.Frames, canon: Canon) -> list[Finding]:
    """A fault of the whole shot is photometric; one that comes and goes is temporal."""
    if unsteady := temporal(frames.thumbnails, canon.allowed):
        return unsteady
    by_frame = [photometric(frame, canon.allowed) for frame in frames.samples.values()]
    # A flash or a fade that the lore allows may darken one frame, so most of them must agree.
    faults = [finding.fault for findings in by_frame for finding in findings]
    common = (
        f for findings in by_frame for f in findings if faults.count(f.fault) * 2 >= len(by_frame)
    )
    return list({finding.fault: finding for finding in common}.values())


def _ask_vision(
    vision: ModelClient, frames: pictures.Frames, canon: Canon, deadline: float
) -> Answers:
    """The first frame and, if that is right, the last: a character can drift on the way."""

    def ask(picture: bytes, question: str) -> str:
        return vision.ask(question, images=[picture], seconds=deadline - time.monotonic())

    last = max(frames.samples)
    try:
        answers = look(partial(ask, pictures.encoded(frames.samples[1])), canon)
        if last > 1 and not answers.findings:
            ending = look(partial(ask, pictures.encoded(frames.samples[last])), canon)
            answers.findings += [_at_the_end(finding, last) for finding in ending.findings]
    except (BadAnswer, ModelOutage) as error:
        raise CannotJudge(f"The vision model could not check the picture. {error}") from error
    return answers


def _at_the_end(finding: Finding, frame: int) -> Finding:
    report = f"The shot starts right, but has drifted by frame {frame}. {finding.report}"
    if finding.category is Category.ANATOMICAL:
        return finding.model_copy(update={"report": report})
    changes = {"category": Category.TEMPORAL, "fault": "identity-drift", "report": report}
    return finding.model_copy(update=changes)
