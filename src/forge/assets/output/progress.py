"""How far a shot has come, and all that went before."""

from pathlib import Path
from typing import Any

from forge.assets.attempts import Candidate, Retried, Round, ShotAttempt, ShotResult, Status
from forge.assets.audit.findings import Frozen
from forge.assets.renderers.base import NO_SEED
from forge.remediation import Decision, Setback

EVERY_COLUMN = "*"


class Inputs(Frozen):
    """A shot's row, as far as it is needed to tell an edit."""

    prompt: str
    seed: int | None
    image: str | None  # a digest
    image_name: str
    report: str | None  # a fault that the caller reported
    columns: dict[str, Any]
    scene: str  # a digest of what picks its facts from the lore


class Rendered(Frozen):
    take: Candidate
    image: str


class Recheck(Frozen):
    """How the picture that a round starts from was made, for the result if it still passes."""

    attempts: tuple[ShotAttempt, ...]
    model_calls: int = 0
    learned: tuple[str, ...] = ()
    setbacks: tuple[Setback, ...] = ()


class Progress(Frozen):
    """Saved after every render and every audit, so that a stopped batch repeats neither."""

    review_id: str  # of the shot's review entry, should it need one; the same in every round
    asked: Inputs | None = None
    shot: str = ""  # only migration.py reads it
    columns_read: tuple[str, ...] = ()  # by the renderer
    judge: str  # a digest of the lore and the vision model that it was held to
    round: int = 1  # Starting over keeps the earlier rounds' pictures.
    first: Candidate
    rendered: Rendered | None = None
    attempts: tuple[ShotAttempt, ...] = ()
    max_iterations: int | None = None
    result: ShotResult | None = None
    accepted: int | None = None  # the attempt that a person chose
    retried: tuple[Retried, ...] = ()
    earlier: tuple[Round, ...] = ()
    recheck: Recheck | None = None
    answered: str | None = None  # the last decision that a round went on from

    @property
    def passed(self) -> bool:
        return bool(self.result and self.result.status is not Status.NEEDS_HUMAN_REVIEW)

    @property
    def seedless(self) -> bool:
        return any(NO_SEED in attempt.notes for attempt in self.attempts)

    @property
    def final(self) -> Path | None:
        path = Path(self.result.final) if self.result and self.result.final else None
        return path if path and path.exists() else None

    @property
    def lacks_a_picture(self) -> bool:
        """Whether a picture was deleted, or a prompt passed with no picture to show for it."""
        if self.passed and self.final:
            return False
        images = [attempt.image for attempt in self.attempts[-1 if self.passed else 0 :]]
        unseen = any(it.audit and it.audit.is_consistent and not it.image for it in self.attempts)
        return unseen or any(image and not Path(image).exists() for image in images)

    def retries_as_rounds(self) -> tuple[Round, ...]:
        said: dict[str, Any] = {"why": "A person sent it back.", "decision": Decision.RETRY}
        return tuple(Round(**dict(it), **said) for it in self.retried)

    def as_round(
        self, why: str, decision: Decision | None = None, note: str = ""
    ) -> tuple[Round, ...]:
        """This round, unless it has nothing to show: neither a picture nor a fault."""
        attempts = self.result.attempts if self.result else self.attempts
        shows = any(it.image or not (it.audit and it.audit.is_consistent) for it in attempts)
        return (Round(attempts=attempts, why=why, decision=decision, note=note),) * shows

    def to_recheck(self) -> Recheck | None:
        """Its best picture, or its latest if it was stopped, with the attempts that led to it."""
        drawn = [number for number, it in enumerate(self.attempts) if it.image]
        if not drawn:
            return None
        best = self.result.best_attempt if self.result else None
        if (number := best if best in drawn else drawn[-1]) == 0 and self.recheck:
            return self.recheck
        more = {it: getattr(self.result, it) for it in Recheck.model_fields} if self.result else {}
        return Recheck.model_validate(more | {"attempts": self.attempts[: number + 1]})
