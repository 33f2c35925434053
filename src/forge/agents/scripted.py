"""A responder that submits a given patch, with no model and no shell."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from forge.agents.access import Access
from forge.agents.responder import Response
from forge.agents.transcript import Transcript
from forge.agents.work_area import Submission, WorkArea
from forge.stack.git.history import read_patch
from forge.stack.git.repository import Repository


@dataclass(frozen=True)
class Scripted:
    patch: bytes
    name: str
    rca: str = ""
    note: str = ""
    access: Access = field(default_factory=Access)
    needs_sandbox: bool = False

    @classmethod
    def from_file(cls, path: Path, rca: str = "") -> "Scripted":
        return cls(read_patch(path), str(path), rca)

    def describe(self) -> dict[str, Any]:
        digest = hashlib.sha256(self.patch).hexdigest()[:16]
        return {"runner": "scripted", "patch": Path(self.name).name, "patch_sha256": digest}

    def respond(self, brief: str, area: WorkArea, transcript: Transcript) -> Response:
        note = self.note or f"Apply {Path(self.name).name}"
        transcript.begin("scripted", brief)
        transcript.add("agent", note, llm_call_count=0)
        return Response(
            Submission(self.tree(area.repository, area.base), note, self.rca),
            tokens=0,
            model_calls=0,
        )

    def tree(self, repository: Repository, base: str) -> str:
        return repository.patched(base, self.patch, f"The patch {self.name}")
