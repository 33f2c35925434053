"""A known fix, and its file: YAML front matter, then the fix byte for byte."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from forge.errors import BadInput
from forge.remediation.damage import first_fault
from forge.remediation.names import VALID_ID, stable_id
from forge.store import require_version
from forge.yaml_files import safe_load

SKILL_VERSION = 1
SKILL_MB, FRONT_MATTER_KB = 16, 256
# A skill starts as if it had held four times in five, so one stubborn subject cannot retire it.
PRIOR_SUCCESSES, PRIOR_TRIES = 4, 5
LAYOUT = re.compile(r"\A---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)(.*)\Z", re.DOTALL | re.MULTILINE)


class Skill(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: str = Field(pattern=VALID_ID)
    kind: str  # whose skill it is, such as "asset" or "incident"
    title: str = ""
    match: dict[str, str]  # it applies where all of these were observed
    fix: str
    origin: dict[str, str] = {}
    successes: int = Field(default=0, ge=0)
    failures: int = Field(default=0, ge=0)
    forgotten: bool = False

    @classmethod
    def new(
        cls, kind: str, title: str, match: Mapping[str, str], fix: str, origin: Mapping[str, str]
    ) -> "Skill":
        """A skill whose id is the same whenever the same fix is learned for the same fault."""
        return cls(
            id=stable_id(title, kind, dict(match), fix),
            kind=kind,
            title=title,
            match=dict(match),
            fix=fix,
            origin=dict(origin),
        )

    @property
    def confidence(self) -> float:
        return (self.successes + PRIOR_SUCCESSES) / (self.successes + self.failures + PRIOR_TRIES)

    def fits(self, kind: str, observed: Mapping[str, str]) -> bool:
        return self.kind == kind and self.match.items() <= observed.items()


def dump_skill(skill: Skill) -> bytes:
    left_out = {"id", "fix"} | (set() if skill.forgotten else {"forgotten"})
    header = {"skill_version": SKILL_VERSION, **skill.model_dump(exclude=left_out)}
    front = yaml.safe_dump(header, sort_keys=False, allow_unicode=True, width=100)
    if yaml.safe_load(front) != header:  # YAML folds a few Unicode line breaks unless escaped
        front = yaml.safe_dump(header, sort_keys=False, width=100)
    # A patch may touch a file in any encoding; surrogate escapes carry those bytes through.
    return f"---\n{front}---\n{skill.fix}".encode(errors="surrogateescape")


def parse_skill(content: bytes, path: Path) -> Skill:
    remedy = "Mend it, or move it out of that folder."
    parts = LAYOUT.match(content.decode("utf-8-sig", errors="surrogateescape"))
    if not parts:
        raise BadInput(f"{path} does not start with front matter between two --- lines. {remedy}")
    if len(parts[1]) > FRONT_MATTER_KB << 10:
        raise BadInput(f"{path} has over {FRONT_MATTER_KB} kB of front matter, which is the limit.")
    try:
        header = safe_load(parts[1], path)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 2}" if mark else ""
        raise BadInput(f"{path}{line}: not valid YAML. {remedy}") from None
    require_version(header, "skill_version", SKILL_VERSION, path)
    del header["skill_version"]
    try:
        skill = Skill.model_validate({**header, "id": path.stem, "fix": ""})
    except ValidationError as error:
        raise BadInput(f"{path}: {first_fault(error)}. {remedy}") from None
    return skill.model_copy(update={"fix": parts[2]})
