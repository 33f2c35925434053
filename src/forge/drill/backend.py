"""A drill's stack, as the conductor sees it."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from forge.agents.work_area import WorkArea
from forge.drill import arm
from forge.drill.after_window import DrillAfterWindow
from forge.drill.closing import SLOT
from forge.drill.controller import Aborted, Drill
from forge.drill.terms import terms_of
from forge.errors import CannotJudge
from forge.incident import guards
from forge.incident.brief import Surroundings, Trigger
from forge.incident.change import Change, Protection
from forge.incident.change_gate import gate_change
from forge.incident.ci import CiGate, CiResult
from forge.incident.guarding import StandaloneCi
from forge.incident.learning import Case
from forge.incident.progress import Progress
from forge.masking import Masker
from forge.stack import http
from forge.stack.git.repository import Repository
from forge.stack.layout import renew, require_room
from forge.stack.ports import url
from forge.stack.runtimes.runtime import WillNotStart
from forge.stack.sandbox.policy import DATA, Mount
from forge.timeline.alerts import Alert
from forge.timeline.events import Paged
from forge.usecase.model import Scenario, UseCase

LOGS = "/var/log/services"


def ci_of(drill: Drill) -> CiGate:
    folders = drill.layout.run / "ci", drill.layout.run / "processes"
    return CiGate(drill.use_case.spec, drill.launcher, drill.repository, *folders)


class DrillBackend:
    """With `by_webhook`, the page is Alertmanager's own notification instead of a poll."""

    def __init__(self, drill: Drill, scenario: Scenario, by_webhook: bool = False) -> None:
        self._drill = drill
        self._scenario = scenario
        self._terms = terms_of(drill.use_case, scenario)
        self._launcher = drill.launcher
        self._by_webhook = by_webhook
        self.guards: Sequence[guards.Guard] = ()
        self.after_window = DrillAfterWindow(drill, scenario)
        self._deployed = False
        self._logs = Mount(drill.layout.logs, LOGS)
        self._data = Mount(drill.layout.data, DATA)

    @cached_property
    def area(self) -> WorkArea:
        drill, at = self._drill, self._launcher.addresses
        assert drill.state.fault
        return WorkArea(
            drill.layout.work_area,
            drill.layout.run / "processes",
            drill.repository,
            drill.state.fault,
            self._launcher,
            shown=[self._logs, self._data],
            reaches=[*at.services.values(), at.prometheus_view, at.alertmanager_view],
            env={
                "API_URL": url(at.services[self._scenario.load.service]),
                "PROM_URL": url(at.prometheus_view),
                "ALERTMANAGER_URL": url(at.alertmanager_view),
                "LOGS_DIR": self._launcher.sandbox.seen(self._logs),
            },
        )

    @property
    def surroundings(self) -> Surroundings:
        area, at, use_case = self.area, self._launcher.addresses, self._drill.use_case
        front = self._scenario.load.service
        places = {
            **{
                name + " ($API_URL)" * (name == front): url(at.services[name])
                for name in at.services
            },
            "Prometheus, read-only ($PROM_URL)": url(at.prometheus_view),
            "Alertmanager, read-only ($ALERTMANAGER_URL)": url(at.alertmanager_view),
            "the services' logs ($LOGS_DIR)": area.seen(self._logs),
            "the services' data, read-only": area.seen(self._data),
        }
        tests, free = use_case.spec.workspace.protected, self._scenario.spec.verify.unprotected
        protection = Protection(use_case.protected, tests, free)
        return Surroundings(
            area.seen(area.workspace), places, use_case.spec.ci.commands, protection
        )

    def page(self) -> Trigger:
        drill = self._drill
        if self._deployed:
            drill.progress.phase("Roll back")
            arm.roll_back(drill, self._scenario)
            self._deployed = False
        if missing := arm.await_incident(drill, self._scenario):
            raise Aborted(f"There is no incident to hand over: {missing}.")
        return self.trigger()

    def trigger(self) -> Trigger:
        deadline = time.monotonic() + self._scenario.spec.determinism.confirm_fire_timeout_seconds
        while time.monotonic() < deadline:
            for trigger in self._notified() if self._by_webhook else self._polled():
                if self._terms.expects(Alert(trigger.labels, "firing")):
                    return self._masked(trigger)
            time.sleep(0.03)
        raise CannotJudge(f"{self._terms.alert} did not come through Alertmanager.")

    def hide(self, masker: Masker) -> Masker:
        return self._drill.supervisor.hide(masker)

    def gate(self, change: Change) -> CiResult:
        log, cache = self._drill.run.folder / "logs/ci.log", self._drill.layout.passing_tests
        return gate_change(ci_of(self._drill), self.area.base, change, self.guards, log, cache)

    def deploy(self, commit: str) -> None:
        self._deployed = True
        try:
            self._drill.supervisor.deploy(arm.release(self._drill, self._scenario, commit))
        except WillNotStart:
            require_room(self._drill.layout.folder, "The fix would not start")
            raise

    def _masked(self, trigger: Trigger) -> Trigger:
        masker = self._launcher.secrets.masker
        labels, annotations = (masker.document(it) for it in (trigger.labels, trigger.annotations))
        return Trigger(labels | {"alertname": trigger.name}, annotations, trigger.since)

    def _polled(self) -> list[Trigger]:
        try:
            reply = http.request(self._launcher.addresses.alertmanager, "/api/v2/alerts")
            return [Trigger.of(alert) for alert in json.loads(reply.body)]
        except (OSError, ValueError) as error:
            raise CannotJudge(f"Alertmanager does not answer: {error}.") from None

    def _notified(self) -> list[Trigger]:
        events = reversed(self._drill.run.timeline.read())
        return [Trigger(it.labels, it.annotations) for it in events if isinstance(it, Paged)]


@contextmanager
def standalone_ci(
    use_case: UseCase, progress: Progress, confined: bool = True, case: Case | None = None
) -> Iterator[StandaloneCi]:
    """On a stack of its own, because CI may need the use case's other services."""
    with Drill.claim(use_case, progress, f"{SLOT}guard") as drill:
        try:
            drill.up(confined, scraped=False)
            renew(drill.layout.run)
            repository = Repository.create(drill.layout.repository, drill.layout.origin)
            if case:
                case.fetch(repository)
            yield StandaloneCi(use_case, ci_of(drill), drill.layout, progress)
        finally:
            drill.down()
