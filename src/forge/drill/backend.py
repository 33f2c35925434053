"""A drill's stack, as the conductor sees it."""

import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from forge.agents.responders.scripted import Scripted
from forge.agents.work_area import WorkArea
from forge.drill.after_window import DrillAfterWindow
from forge.drill.drill import Drill
from forge.drill.harm import hand_off
from forge.drill.harm.revisions import Revisions
from forge.drill.operations.operator import DrillOperator
from forge.drill.stacks.handle import Aborted, StackHandle
from forge.drill.steps.inject import roll_back
from forge.drill.steps.page import await_incident
from forge.drill.waiting import wait
from forge.errors import CannotJudge
from forge.incident import work
from forge.incident.brief import Surroundings, Trigger
from forge.incident.ci.change import Change, Protection
from forge.incident.ci.change_gate import gate_change
from forge.incident.ci.gate import CiGate, CiResult
from forge.incident.ladder import guards
from forge.masking import Masker
from forge.stack import http
from forge.stack.databases.database import SLOW_QUERIES
from forge.stack.git.repository import DoesNotApply
from forge.stack.layout import require_room
from forge.stack.monitor.past import CHANGES
from forge.stack.monitor.spans import SPAN_LOG
from forge.stack.monitor.traffic import ACCESS_LOG, REQUESTS, SECONDS
from forge.stack.ports import LOOPBACK, url
from forge.stack.runtimes.runtime import WillNotStart
from forge.stack.sandbox.policy import DATA, Mount
from forge.timeline.alerts import Alert
from forge.timeline.events import AttemptBegan, Operating, Paged, Regressed, last
from forge.timeline.operations import in_force, last_deploy

LOGS, ADDRESS = "/var/log/services", "ADDRESS_OF_"
NO_OPERATIONS = (
    " If a responder ended it with no commit, add an [operations] table to stack.toml: such a fix "
    "is then graded."
)


def ci_of(stack: StackHandle) -> CiGate:
    folders = stack.layout.run / "ci", stack.layout.run / "processes"
    spec = stack.use_case.spec_for(stack.state.scenario)
    return CiGate(spec, stack.launcher_at(), stack.repository, *folders)


class DrillBackend:
    def __init__(self, drill: Drill) -> None:
        self._drill, self._stack = drill, drill.stack
        self._scenario, self._terms = drill.scenario, drill.terms
        self._launcher = drill.stack.launcher_at()
        self.guards: Sequence[guards.Guard] = ()
        self.after_window = DrillAfterWindow(drill)
        # Whether a person who is at work on the incident will be its responder.
        self.for_a_person = False
        self._deployed = False
        self._logs = Mount(drill.stack.layout.logs, LOGS)
        self._data = Mount(drill.stack.layout.data, DATA)

    @cached_property
    def area(self) -> WorkArea:
        stack, at = self._stack, self._launcher.addresses
        assert stack.state.fault
        return WorkArea(
            stack.layout.work_area,
            stack.layout.run / "processes",
            stack.repository,
            stack.state.fault,
            self._launcher,
            shown=[self._logs, self._data],
            reaches=[*at.services.values(), at.prometheus_view, at.alertmanager_view],
            env={
                "API_URL": url(at.services[self._scenario.load.service]),
                "PROM_URL": url(at.prometheus_view),
                "ALERTMANAGER_URL": url(at.alertmanager_view),
                "LOGS_DIR": self._launcher.sandbox.seen(self._logs),
                **{
                    ADDRESS + re.sub(r"\W", "_", name.upper()): f"{LOOPBACK}:{port}"
                    for name, port in at.services.items()
                },
            },
            operator=self.operator(),
            causes=list(stack.use_case.spec.services),
        )

    def operator(self, read_only: bool = False) -> DrillOperator | None:
        if not (rules := self._stack.use_case.spec.operations):
            return None
        rules = rules.model_copy(update={"allow": []}) if read_only else rules
        return DrillOperator(self._drill, rules, self._protection, self.gate)

    @property
    def _protection(self) -> Protection:
        return Protection.of(self._stack.use_case, self._scenario.spec.verify.unprotected)

    @property
    def surroundings(self) -> Surroundings:
        area, at, use_case = self.area, self._launcher.addresses, self._stack.use_case
        front = self._scenario.load.service
        services = {
            name + " ($API_URL)" * (name == front): url(port, use_case.spec.scheme(name))
            for name, port in at.services.items()
        }
        evidence = {
            "Prometheus, read-only ($PROM_URL)": url(at.prometheus_view),
            "Alertmanager, read-only ($ALERTMANAGER_URL)": url(at.alertmanager_view),
            "the services' logs ($LOGS_DIR)": area.seen(self._logs),
        }
        evidence["requests between services"] = (
            f"{ACCESS_LOG} there, and the metrics {REQUESTS} and {SECONDS}"
        )
        evidence["deploys and changes of settings"] = f"the metric {CHANGES}"
        if any(it.kind and not it.metrics for it in use_case.spec.services.values()):
            evidence["slow queries"] = f"the metric {SLOW_QUERIES}"
        if (self._logs.host / SPAN_LOG).exists():
            evidence["OpenTelemetry spans, one line of JSON each"] = f"$LOGS_DIR/{SPAN_LOG}"
        if runbooks := use_case.spec.workspace.runbooks:
            evidence["the team's runbooks, in that repository"] = ", ".join(runbooks)
        looks = self.operator(read_only=True)
        return Surroundings(
            area.seen(area.workspace),
            services | evidence | {"the services' data, read-only": area.seen(self._data)},
            use_case.spec_for(self._scenario.id).ci.commands,
            self._protection,
            area.operator.manual if area.operator else "",
            bool(area.operator or self._terms.cause or self._terms.where),
            services,
            (looks.manual if looks else "") if self._drill.choice.advice else None,
        )

    def page(self) -> Trigger:
        trigger = self._page()
        if not self._drill.sound_fix:
            hand_off.note(self._stack)
        return trigger

    def _page(self) -> Trigger:
        stack, operable = self._stack, bool(self.area.operator)
        since = in_force(stack.run.timeline.read())
        attempted = bool(last(since, AttemptBegan))
        if operable and self.for_a_person and not attempted and self.area.tools.host.exists():
            # Their work may have ended the incident already.
            wait(self._drill, Regressed, lambda _: None, self._terms.max_clear_seconds)
            paged = (
                it for it in self._notified() if self._terms.expects(Alert(it.labels, "firing"))
            )
            return self._masked(next(paged, Trigger({"alertname": self._terms.alert}, {})))
        if not self.for_a_person:
            work.put_away(stack.run, self.area.folder, self.hide(Masker()), stack.progress)
        if self._deployed or (operable and (attempted or last(since, Operating))):
            stack.progress.phase("Roll back")
            roll_back(self._drill)
            self._deployed = False
        if missing := await_incident(self._drill):
            hint = "" if operable else NO_OPERATIONS
            raise Aborted(f"There is no incident to hand over: {missing}.{hint}")
        return self.trigger()

    def trigger(self) -> Trigger:
        deadline = time.monotonic() + self._scenario.spec.determinism.confirm_fire_timeout_seconds
        while time.monotonic() < deadline:
            for trigger in self._notified() if self._drill.by_webhook else self._polled():
                if self._terms.expects(Alert(trigger.labels, "firing")):
                    return self._masked(trigger)
            time.sleep(0.03)
        raise CannotJudge(f"{self._terms.alert} did not come through Alertmanager.")

    def hide(self, masker: Masker) -> Masker:
        self._stack.masker |= masker
        return self._stack.supervisor.hide(masker)

    def gate_early(self, responder: Scripted) -> None:
        """`gate` gives this result, once, if the same change is submitted in this run."""
        repository, base = self._stack.repository, self.area.base
        # The responder says so itself, when its turn comes.
        with suppress(DoesNotApply):
            change = Change.of(repository, base, responder.tree(repository, base), self._protection)
            result = self.gate(change)
            detail = result.detail + "; run before the page" * result.ok
            self._drill.early_ci = change, replace(result, detail=detail)

    def gate(self, change: Change) -> CiResult:
        if self._drill.skips_ci:
            return CiResult(True, "not run")
        early, self._drill.early_ci = self._drill.early_ci, None
        if early and early[0] == change:
            return early[1]
        log, cache = self._stack.run.folder / "logs/ci.log", self._stack.layout.passing_tests
        ci, healthy = ci_of(self._stack), Revisions(self._drill).healthy.commit
        return gate_change(ci, self.area.base, change, self.guards, log, cache, healthy)

    def deploy(self, commit: str) -> None:
        self._deployed = True
        try:
            self._stack.supervisor.deploy(
                replace(self._stack.supervisor.running()[0], commit=commit)
            )
        except WillNotStart:
            require_room(self._stack.layout.folder, "The fix would not start")
            raise

    def as_it_stands(self, change: Change) -> str | None:
        repository, deploy = self._stack.repository, last_deploy(self._stack.run.timeline.read())
        known = repository.tree_of((deploy and deploy.commit) or self.area.base)
        if not self.area.operator or change.deployed != known:
            return None
        return repository.tree_of(self._stack.supervisor.running()[0].commit)

    def start_clock(self) -> None:
        self._stack.supervisor.start_clock()

    def _masked(self, trigger: Trigger) -> Trigger:
        masker = self._launcher.secrets.masker
        labels, annotations = (masker.document(it) for it in (trigger.labels, trigger.annotations))
        labels, complaints = (
            labels | {"alertname": trigger.name},
            self._stack.supervisor.complaints(),
        )
        return Trigger(labels, annotations, trigger.since, complaints)

    def _polled(self) -> list[Trigger]:
        try:
            reply = http.request(self._launcher.addresses.alertmanager, "/api/v2/alerts")
            return [Trigger.of(alert) for alert in json.loads(reply.body)]
        except (OSError, ValueError) as error:
            raise CannotJudge(f"Alertmanager does not answer: {error}.") from None

    def _notified(self) -> list[Trigger]:
        events = reversed(self._stack.run.timeline.read())
        return [Trigger(it.labels, it.annotations) for it in events if isinstance(it, Paged)]
