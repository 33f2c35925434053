"""The folder of skills. Every change is made under one lock, from what is on disk."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from forge.errors import BadInput
from forge.home import home, state
from forge.remediation.names import now, read_each, resolve
from forge.remediation.skill import Skill, dump_skill, load_skill
from forge.store import locked, write_atomic

MIN_CONFIDENCE = 0.5


class SkillRegistry:
    """Skills on disk, over `starters` that get a file of their own once they are used."""

    def __init__(self, folder: Path | str | None = None, starters: Iterable[Skill] = ()) -> None:
        self.folder = Path(folder) if folder else home() / "skills"
        self._starters = {skill.id: skill for skill in starters}

    def all(self, unreadable: list[str] | None = None) -> list[Skill]:
        """With `unreadable`, a file that is no skill is described there, and raises nothing."""
        skills = read_each(sorted(self._ids()), self._read, unreadable)
        return [skill for skill in skills if skill and not skill.forgotten]

    def find(
        self, kind: str, observed: Mapping[str, str], min_confidence: float = MIN_CONFIDENCE
    ) -> list[Skill]:
        """The skills that fit: learned before starters, then the more exact, then the surer."""
        fitting = [s for s in self.all() if s.fits(kind, observed)]
        return sorted(
            (skill for skill in fitting if skill.confidence >= min_confidence),
            key=lambda skill: (skill.id in self._starters, -len(skill.match), -skill.confidence),
        )

    def get(self, typed_id: str) -> Skill:
        skill = self._read(self._resolve(typed_id))
        if skill is None or skill.forgotten:
            raise BadInput(f"The skill {typed_id} was forgotten.")
        return skill

    def learn(self, skill: Skill) -> Skill:
        """Keep a fix that has just held. One that is already known gains a success."""
        with self._locked():
            fresh = skill.model_copy(update={"origin": {**skill.origin, "learned": now()}})
            known = self._read(skill.id) or fresh
            return self._write(known, successes=known.successes + 1, forgotten=False)

    def record(self, skill_id: str, *, held: bool) -> None:
        """Count one use. A skill that was forgotten meanwhile stays forgotten."""
        with self._locked():
            if skill := self._read(skill_id):
                self._write(
                    skill, successes=skill.successes + held, failures=skill.failures + (not held)
                )

    def forget(self, typed_id: str) -> str:
        """Delete a skill, readable or not, and return its id. A starter leaves a marker."""
        with self._locked():
            skill_id = self._resolve(typed_id)
            if skill_id in self._starters:
                self._write(self._starters[skill_id], forgotten=True)
            else:
                self.path(skill_id).unlink()
            return skill_id

    def path(self, skill_id: str) -> Path:
        return self.folder / f"{skill_id}.md"

    def _ids(self) -> set[str]:
        stored = {
            path.stem
            for path in self.folder.glob("[!.]*.md")
            if path.name != "README.md" and path.is_file()
        }
        return stored | self._starters.keys()

    def _resolve(self, typed_id: str) -> str:
        return resolve(typed_id, self._ids(), "skill", "forge skills list")

    def _read(self, skill_id: str) -> Skill | None:
        with suppress(FileNotFoundError):
            return load_skill(self.path(skill_id))
        return self._starters.get(skill_id)

    def _write(self, skill: Skill, **changes: object) -> Skill:
        changed = skill.model_copy(update=changes)
        write_atomic(self.path(skill.id), dump_skill(changed))
        return changed

    def _locked(self) -> AbstractContextManager[None]:
        # Teams commit skills/, so its lock lives with the state that git ignores.
        folder = self.folder.resolve()
        beside = state() if folder.parent == home() else folder.parent / ".forge"
        return locked(beside / folder.name)
