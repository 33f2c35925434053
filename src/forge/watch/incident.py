"""One occurrence of one alert, and the states that it goes through."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator

from forge.incident.brief import Trigger
from forge.incident.ladder.rungs import FLEETING_LABELS


def _all_text(labels: dict[str, Any]) -> dict[str, Any]:
    if not all(isinstance(it, str) for it in labels.values()):
        raise ValueError("each label's value must be text")
    return labels


# As dict[str, str], a body of a million wrong values would cost a million errors.
SentLabels = Annotated[dict[str, Any], AfterValidator(_all_text)]


class State(StrEnum):
    QUEUED = "queued"
    WORKING = "working"
    AWAITING_APPROVAL = "awaiting_approval"
    APPROVED = "approved"
    DEPLOYING = "deploying"
    VERIFYING = "verifying"
    ROLLING_BACK = "rolling_back"
    CLOSING = "closing"

    MENDED = "mended"
    UNVERIFIED = "unverified"
    PROPOSED = "proposed"
    ESCALATED = "escalated"
    DISMISSED = "dismissed"
    EXPIRED = "expired"
    CLEARED = "cleared"
    DUPLICATE = "duplicate"
    UNCONFIRMED = "unconfirmed"


# An incident in one of these holds its service's turn to deploy, across restarts too.
CHANGING = (State.DEPLOYING, State.VERIFYING, State.ROLLING_BACK)
# These endings say that the alert was not firing; the others leave it as it was.
QUIET_ENDINGS = (State.MENDED, State.UNVERIFIED, State.CLEARED, State.UNCONFIRMED)
# These leave a review entry open, from which a person may ask for another try.
WITH_A_PERSON = (State.ESCALATED, State.EXPIRED, State.PROPOSED)


@dataclass(frozen=True)
class Notice:
    """What a delivery or a poll said of one alert. `since` tells its occurrences apart."""

    labels: Mapping[str, str]
    since: float
    firing: bool = True


@dataclass(frozen=True)
class LiveIncident:
    id: str
    # As delivered. What a responder reads is `trigger`, which comes from Prometheus itself.
    labels: Mapping[str, str]
    opened_at: float
    changed_at: float
    state: State = State.QUEUED
    detail: str = ""
    deliveries: int = 0
    trigger: Trigger | None = None
    unit: str = ""
    retry_of: str | None = None
    run_id: str | None = None
    review_id: str | None = None
    branch: str | None = None
    deployed_at: float | None = None
    ending: State | None = None

    @property
    def alert(self) -> str:
        return self.labels["alertname"]

    @property
    def open(self) -> bool:
        return self.state != self.ending

    @property
    def family(self) -> str | None:
        """The same for the alerts of one fault on several instances, however they were labelled."""
        return digest(lasting(self.trigger.labels)) if self.trigger else None

    def document(self) -> dict[str, Any]:
        shown = ("labels", "state", "open", "detail", "deliveries", "run_id", "review_id", "branch")
        return {
            "id": self.id,
            "alert": self.alert,
            **{name: getattr(self, name) for name in shown},
            "opened_at": stamp(self.opened_at),
            "changed_at": stamp(self.changed_at),
        }


class Pause(Exception):
    """The incident can go no further for now. It is taken up again from what is on disk."""

    def __init__(self, state: State | None = None, detail: str = "") -> None:
        self.state = state
        self.detail = detail


def lasting(labels: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if name not in FLEETING_LABELS}


def digest(labels: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(sorted(labels.items())).encode()).hexdigest()[:32]


def stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")
