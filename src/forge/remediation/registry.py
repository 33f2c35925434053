"""The folder of skills. Every change is made under one lock, from what is on disk."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from forge.errors import BadInput
from forge.home import home, state
from forge.remediation.damage import read_each, set_aside
from forge.remediation.names import now, resolve
from forge.remediation.skill import SKILL_MB, Skill, dump_skill, parse_skill
from forge.store import locked, read_bytes, write_atomic

MIN_CONFIDENCE = 0.5


class SkillRegistry:
    """Skills on disk, over `starters` that get a file of their own once they are used."""

    def __init__(self, folder: Path | str | None = None, starters: Iterable[Skill] = ()) -> None:
        self.folder = Path(folder) if folder else home() / "skills"
        self._starters = {skill.id: skill for skill in starters}

    def all(self, unreadable: list[str] | None = None) -> list[Skill]:
        """A file that is no skill is passed over, and named in `unreadable` or else on stderr."""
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
            if skill := self.readable(skill_id):
                self._write(
                    skill, successes=skill.successes + held, failures=skill.failures + (not held)
                )

    def add_origin(self, skill_id: str, key: str, text: str) -> None:
        with self._locked():
            if (skill := self.readable(skill_id)) and skill.origin.get(key) != text:
                self._write(skill, origin={**skill.origin, key: text})

    def readable(self, skill_id: str) -> Skill | None:
        return next(read_each([skill_id], self._read), None)

    def forget(self, typed_id: str) -> str:
        """Move a skill's file to `forgotten`, and return its id. A starter leaves a marker."""
        with self._locked():
            path = self.path(skill_id := self._resolve(typed_id))
            if path.exists():
                self.forgotten.mkdir(parents=True, exist_ok=True)
                if (kept := self.forgotten / path.name).exists():
                    set_aside(kept)
                shutil.move(path, kept)
            if skill_id in self._starters:
                self._write(self._starters[skill_id], forgotten=True)
            return skill_id

    @property
    def forgotten(self) -> Path:
        return self._state / f"{self.folder.resolve().name}-forgotten"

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
        if not (path := self.path(skill_id)).exists():
            return self._starters.get(skill_id)
        skill = parse_skill(content := read_bytes(path, SKILL_MB), path)
        copies = [copy] if (copy := self._copy(skill_id, content)).exists() else []
        return next(read_each(copies, lambda it: parse_skill(read_bytes(it, SKILL_MB), it)), skill)

    def _write(self, skill: Skill, **changes: object) -> Skill:
        changed, path = skill.model_copy(update=changes), self.path(skill.id)
        if path.exists():
            content = read_bytes(path, SKILL_MB)
            if dump_skill(parse_skill(content, path)) != content:
                path = self._copy(skill.id, content)
        write_atomic(path, dump_skill(changed))
        return changed

    def _copy(self, skill_id: str, content: bytes) -> Path:
        """Where the counts of a person's file go, since writing it would lose their comments."""
        digest = hashlib.sha256(content).hexdigest()[:16]
        return self._state / f"{self.folder.resolve().name}-edited" / digest / f"{skill_id}.md"

    @property
    def _state(self) -> Path:
        # Teams commit skills/, so all else lives with the state that git ignores.
        return self.folder.resolve().parent / ".forge"

    def _locked(self) -> AbstractContextManager[None]:
        if self._state.parent == home():
            state()
        return locked(self._state / self.folder.resolve().name)
