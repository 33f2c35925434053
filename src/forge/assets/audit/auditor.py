"""Judge one picture against the lore: pixels first, then the vision model."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path
from statistics import median_high
from typing import Any, Literal

from PIL.Image import Image

from forge.assets import pictures
from forge.assets.audit import frames, likeness
from forge.assets.audit.findings import UNLIKE, About, Audit, Category, Finding, Inspection
from forge.assets.audit.known_fixes import asset_skills, known_fix
from forge.assets.audit.likeness import ALIKE
from forge.assets.audit.vision import Answers, look_through
from forge.assets.audit.wording import contradictions
from forge.assets.budget import Budget
from forge.assets.lore.canon import Canon, canon_for, references_of
from forge.assets.lore.files import load_lore
from forge.assets.lore.model import Lore
from forge.assets.lore.prompts import PromptReader
from forge.assets.settings import asset_settings
from forge.assets.shots import Shot, shot_from
from forge.errors import BadInput, CannotJudge
from forge.home import state
from forge.model import BadAnswer, ModelClient, ModelOutage, language_model, vision_model
from forge.remediation import SkillRegistry
from forge.remediation.names import stable_id

NEEDS_VISION = (Category.SEMANTIC, Category.ANATOMICAL)
NO_VISION = (
    "The Semantic and Anatomical checks of the picture were skipped: no vision model is "
    "configured (FORGE_VISION_MODEL)."
)
NOT_ASKED = "The vision model was not asked, since the pixel checks failed."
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
        identity: bool | None = None,
        budget: Budget | None = None,
    ) -> None:
        """`vision` looks at pictures. `model` reads the lore's prose, and prompts.

        `identity` compares characters by their pictures; by default, if the lore names any.
        """
        own = asset_settings(min_confidence=min_confidence, identity=identity)
        self.budget = budget or Budget(own.budget_renders, own.budget_calls)
        if model is Default.CONFIGURED:
            model = ModelClient(settings) if lore and (settings := language_model()) else None
        model = self.budget.metered(model)
        self.lore = load_lore(lore, model) if isinstance(lore, Path | str) else lore or Lore()
        self.reader = PromptReader(model, state() / "readings") if model else None
        if vision is Default.CONFIGURED:
            vision = ModelClient(settings) if (settings := vision_model()) else None
        self.vision = vision
        self.skills = skills or asset_skills()
        self.min_confidence = own.min_confidence
        if own.identity and not likeness.installed():
            raise BadInput(likeness.NOT_INSTALLED)
        pictured = any(references_of(it, Path()) for it in self.lore.entities)
        wanted = pictured and likeness.installed() if own.identity is None else own.identity
        self.likeness = likeness.Likeness(state() / "likeness") if wanted else None

    def audit_asset(
        self,
        image: Shot | Mapping[str, Any] | Path | str | None,
        prompt: str | None = None,
        *,
        characters: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
    ) -> Audit:
        """Judge a shot, or a still, a clip or a folder of frames; with None, the prompt alone.

        Raises BadInput for a picture that cannot be read, and CannotJudge when the vision model
        is configured but gives no usable answer, or makes out nobody's looks.
        """
        if isinstance(image, Mapping):
            image = shot_from({"shot_id": stable_id("shot", image), **image}, Path())
        if not isinstance(image, Shot):
            image = Shot(stable_id("shot", image, prompt), "", Path(image) if image else None)
        shot = replace(
            image,
            prompt=prompt or image.prompt,
            characters=characters or image.characters,
            overrides=overrides or image.overrides,
        )
        canon = self.canon(shot.prompt, shot.characters, shot.overrides, shot.columns)
        seen = self.inspect(Path(shot.image) if shot.image else None, shot.prompt, canon)
        if seen.doubt and shot.image:
            raise CannotJudge(seen.doubt)
        seen.audit._about = About(shot if shot.prompt else None)
        return seen.audit

    def canon(
        self,
        prompt: str | None,
        characters: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
    ) -> Canon:
        """What must hold in a shot, for `inspect`."""
        return canon_for(self.lore, prompt, characters, overrides, columns, self.reader)

    def inspect(
        self, image: Path | None, prompt: str | None, canon: Canon, seconds: float = math.inf
    ) -> Inspection:
        """The audit, with its findings and what went unchecked."""
        findings, doubts = contradictions(prompt or "", canon)
        # Until the vision model says otherwise, no fact has been seen in the picture.
        answers = Answers(unchecked=[(Category.SEMANTIC, str(it)) for it in canon.facts])
        pixels, scores = "", dict[str, float]()
        if image is None:
            answers.notes = ["There was no picture: only the prompt was checked."]
        else:
            scanned = frames.scan(image, canon.allowed)
            findings, pixels = findings + scanned.findings, scanned.pixels
            answers.notes = [NOT_ASKED if self.vision else NO_VISION]
            # A model's word on a black or smeared picture would be a guess.
            if (self.vision or (self.likeness and canon.references)) and not scanned.findings:
                shown = frames.key_frames(image, scanned.thumbnails)
                answers = self._ask_vision(shown, canon, time.monotonic() + seconds) or answers
                scores = self._likeness(list(shown.values()), canon)
                if len(shown) < (count := len(scanned.thumbnails)):
                    answers.notes.append(f"Models saw {len(shown)} of its {count} frames.")
        findings += answers.findings + [_unlike(*it) for it in scores.items() if it[1] < ALIKE]
        for name in (it for it in canon.expected if it in canon.references and it not in scores):
            answers.unchecked.append((Category.SEMANTIC, f"{name}: likeness to the references"))
            answers.notes += [likeness.NOT_INSTALLED] * (not likeness.installed())
        in_full = answers.answered - {category for category, _ in answers.unchecked}
        unchecked = [it for it in (NEEDS_VISION if image else Category) if it not in in_full]
        notes = list(dict.fromkeys([*answers.notes, *doubts, *canon.notes]))
        audit, doubt = self._audit(findings, prompt or "", canon, unchecked, notes), ""
        sought = any(it.owner in canon.expected and not it.forbidden for it in canon.settled)
        if not (findings or image or canon.facts):
            doubt = "Nothing was checked: there is no picture, and no fact of the lore applies."
        elif image and self.vision and sought and not (findings or answers.seen or scores):
            doubt = f"The vision model made out nothing of {' or '.join(canon.expected)}."
        return Inspection(
            audit=audit.model_copy(update={"confidence_score": 0.0}) if doubt else audit,
            findings=tuple(findings),
            unchecked=tuple(unchecked),
            unchecked_facts=tuple(what for _, what in answers.unchecked),
            checked=frozenset(answers.checked),
            notes=tuple(notes),
            doubt=doubt,
            pixels=pixels,
            likeness=scores,
        )

    def _ask_vision(self, shown: dict[int, Image], canon: Canon, deadline: float) -> Answers | None:
        if not (vision := self.budget.metered(self.vision)):
            return None

        def ask(picture: bytes, question: str) -> str:
            return vision.ask(question, images=[picture], seconds=deadline - time.monotonic())

        try:
            answers = look_through(ask, {n: pictures.encoded(it) for n, it in shown.items()}, canon)
        except (BadAnswer, ModelOutage) as error:
            raise CannotJudge(f"The vision model could not check the picture. {error}") from error
        if not canon.facts:
            answers.notes.append("The lore says nothing of anyone or anything in this shot.")
        return answers

    def _likeness(self, shown: Sequence[Image], canon: Canon) -> dict[str, float]:
        """Of a clip, by its median frame, since a character may turn away or leave."""
        return {
            name: median_high(self.likeness.score(it, canon.references[name]) for it in shown)
            for name in canon.looks
            if self.likeness and name in canon.references and name not in canon.altered
        }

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


def _unlike(name: str, score: float) -> Finding:
    report = f"{name} does not look like the references: the likeness is {score}, under {ALIKE}."
    return Finding(
        category=Category.SEMANTIC, fault=UNLIKE, report=report, confidence=0.7, subject=name
    )
