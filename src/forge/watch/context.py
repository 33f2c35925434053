"""What all the incidents of one `forge watch` share, and one incident's hold on it."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from forge import home, notify
from forge.agents.responder import Responder
from forge.errors import ForgeError
from forge.incident.progress import Progress
from forge.incident.run import Run
from forge.remediation import ReviewQueue
from forge.stack.sandbox.policy import Sandbox
from forge.watch.incident import LiveIncident, Pause, State
from forge.watch.intake.store import Store
from forge.watch.production.production import Production

# One outage can hand a hundred incidents over, and a person needs to hear of it once or twice.
HANDOVER_NOTICES, NOTICE_SECONDS = 10, 600


@dataclass
class Watch:
    production: Production
    store: Store
    sandbox: Sandbox
    agent: Responder | None
    attempts: int
    soak: float | None
    propose_only: bool
    progress: Progress
    stopping: threading.Event = field(default_factory=threading.Event)
    queue: ReviewQueue = field(default_factory=ReviewQueue)
    _rationed: tuple[float, ReviewQueue] | None = None

    @property
    def handovers(self) -> ReviewQueue:
        """The same queue, with a ration of notices."""
        period = math.floor(time.monotonic() / NOTICE_SECONDS)
        if not self._rationed or self._rationed[0] != period:
            self._rationed = period, ReviewQueue(max_notices=HANDOVER_NOTICES)
        return self._rationed[1]


class IncidentHandle(Progress):
    """An incident in somebody's hands. Every change is on disk before it returns."""

    def __init__(self, watch: Watch, incident: LiveIncident) -> None:
        self.watch = watch
        self.incident = incident
        self.layout = watch.production.layout(incident.id)

    @property
    def run(self) -> Run | None:
        run = Run(home.runs() / self.incident.run_id) if self.incident.run_id else None
        return run if run and run.begun else None

    @property
    def title(self) -> str:
        service = self.incident.labels.get(self.watch.production.live.service_label)
        return " ".join(f"{self.incident.alert} on {service or self._use_case}".split())[:200]

    def change(self, **fields: Any) -> None:
        before, self.incident = self.incident, self.watch.store.change(self.incident, **fields)
        if self.incident.state not in (before.state, State.CLOSING):
            self.note(f"{self.incident.state}. {self.incident.detail}".strip())

    def stop_if_asked(self) -> None:
        """What was stopped along with Forge says nothing about a fix."""
        if self.watch.stopping.is_set():
            raise Pause

    def announce(self, title: str, body: str, warning: bool = False) -> None:
        with suppress(ForgeError):
            delivery = notify.send(f"{title}: {self.title}", body, warning=warning)
            if delivery.status == "failed":
                self.warn(f"The notice was not sent: {delivery.detail}.")

    def phase(self, title: str) -> None:
        # The later phases are states too, and are told as such.
        if self.incident.state == State.WORKING:
            self.note(title)

    def note(self, text: str) -> None:
        self.watch.progress.note(f"{self.incident.id} {self.title}: {text}")

    def warn(self, text: str) -> None:
        self.watch.progress.warn(f"{self.incident.id} {self.title}: {text}")

    @property
    def _use_case(self) -> str:
        return self.watch.production.use_case.name
