"""What every responder is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from forge.agents.access import Access
from forge.agents.submission import Submission
from forge.agents.transcripts.transcript import Transcript
from forge.agents.work_area import WorkArea
from forge.model import Usage

# Whether Forge saw the provider fail, or has only what the agent wrote or exited with.
Outage = Literal["seen", "claimed"]


@dataclass(frozen=True)
class Response:
    """With no submission, `failure` says why. An `outage` is the provider's failure instead."""

    submission: Submission | None = None
    failure: str = ""
    outage: Outage | None = None
    usage: Usage | None = None
    model_calls: int | None = None
    # Whether it has handed the incident on, in a way that Forge cannot judge.
    to_a_person: bool = False
    # Its last words, where it ended by itself with no submission.
    said: str = ""


class Responder(Protocol):
    @property
    def needs_sandbox(self) -> bool:
        """Whether it runs, or writes, code that nobody has read."""

    @property
    def access(self) -> Access: ...

    def describe(self) -> dict[str, Any]:
        """What the record says of it. Never a secret."""

    def respond(self, brief: str, area: WorkArea, transcript: Transcript) -> Response:
        """It never merges or deploys."""
