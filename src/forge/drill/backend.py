"""A drill's stack, as the conductor sees it."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from forge.agents.work_area import WorkArea
from forge.drill import arm
from forge.drill.after_window import DrillAfterWindow
from forge.drill.closing import SLOT
from forge.drill.controller import Aborted, Drill
from forge.drill.operator import DrillOperator
from forge.drill.terms import terms_of
from forge.drill.waiting import wait
from forge.errors import CannotJudge
from forge.incident import guards, work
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
from forge.timeline.events import AttemptBegan, Operating, Paged, Regressed, last
from forge.timeline.operations import in_force, last_deploy
from forge.usecase.model import Scenario, UseCase

LOGS = "/var/log/services"
NO_OPERATIONS = (
    " If a responder ended it with no commit, add an [operations] table to stack.toml: such a fix "
    "is then graded."
)


def ci_of(drill: Drill) -> CiGate:
    folders = drill.layout.run / "ci", drill.layout.run / "processes"
    return CiGate(drill.use_case.spec, drill.launcher_at(), drill.repository, *folders)


class DrillBackend:
    """With `by_webhook`, the page is Alertmanager's own notification instead of a poll."""

    def __init__(self, drill: Drill, scenario: Scenario, by_webhook: bool = False) -> None:
        self._drill = drill
        self._scenario = scenario
        self._terms = terms_of(drill.use_case, scenario)
        self._launcher = drill.launcher_at()
        self._by_webhook = by_webhook
        self.guards: Sequence[guards.Guard] = ()
        self.after_window = DrillAfterWindow(drill, scenario)
        # Whether a person who is at work on the incident will be its responder.
        self.for_a_person = False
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
            operator=self._operator,
            causes=list(drill.use_case.spec.services),
        )

    @property
    def _operator(self) -> DrillOperator | None:
        if not (rules := self._drill.use_case.spec.operations):
            return None
        return DrillOperator(self._drill, self._scenario, rules, self._protection, self.gate)

    @property
    def _protection(self) -> Protection:
        use_case, free = self._drill.use_case, self._scenario.spec.verify.unprotected
        return Protection(
            use_case.protected, use_case.spec.workspace.protected, free, use_case.changeable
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
        return Surroundings(
            area.seen(area.workspace),
            places,
            use_case.spec.ci.commands,
            self._protection,
            area.operator.manual if area.operator else "",
            bool(area.operator or self._terms.cause),
        )

    def page(self) -> Trigger:
        drill, operable = self._drill, bool(self.area.operator)
        since = in_force(drill.run.timeline.read())
        attempted = bool(last(since, AttemptBegan))
        if operable and self.for_a_person and not attempted and self.area.tools.host.exists():
            # Their work may have ended the incident already.
            wait(drill, self._terms, Regressed, lambda _: None, self._terms.max_clear_seconds)
            paged = (
                it for it in self._notified() if self._terms.expects(Alert(it.labels, "firing"))
            )
            return self._masked(next(paged, Trigger({"alertname": self._terms.alert}, {})))
        if not self.for_a_person:
            work.put_away(drill.run, self.area.folder, self.hide(Masker()), drill.progress)
        if self._deployed or (operable and (attempted or last(since, Operating))):
            drill.progress.phase("Roll back")
            arm.roll_back(drill, self._scenario)
            self._deployed = False
        if missing := arm.await_incident(drill, self._scenario):
            hint = "" if operable else NO_OPERATIONS
            raise Aborted(f"There is no incident to hand over: {missing}.{hint}")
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

    def gate_early(self, tree: str) -> None:
        """`gate` gives this result, once, if the same change is submitted in this run."""
        repository, base = self._drill.repository, self.area.base
        change = Change.of(repository, base, tree, self._protection)
        result = self.gate(change)
        detail = result.detail + "; run before the page" * result.ok
        self._drill.early_ci = repository.tree_of(base), change, replace(result, detail=detail)

    def gate(self, change: Change) -> CiResult:
        early, self._drill.early_ci = self._drill.early_ci, None
        if early and early[:2] == (self._drill.repository.tree_of(self.area.base), change):
            return early[2]
        log, cache = self._drill.run.folder / "logs/ci.log", self._drill.layout.passing_tests
        return gate_change(ci_of(self._drill), self.area.base, change, self.guards, log, cache)

    def deploy(self, commit: str) -> None:
        self._deployed = True
        try:
            self._drill.supervisor.deploy(
                replace(self._drill.supervisor.running()[0], commit=commit)
            )
        except WillNotStart:
            require_room(self._drill.layout.folder, "The fix would not start")
            raise

    def as_it_stands(self, change: Change) -> str | None:
        repository, deploy = self._drill.repository, last_deploy(self._drill.run.timeline.read())
        known = repository.tree_of((deploy and deploy.commit) or self.area.base)
        if not self.area.operator or change.deployed != known:
            return None
        return repository.tree_of(self._drill.supervisor.running()[0].commit)

    def start_clock(self) -> None:
        self._drill.supervisor.start_clock()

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
