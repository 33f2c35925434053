"""What must hold between a use case's rules and its scenarios for the gate to mean anything."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import promql_parser

from forge.errors import BadInput
from forge.usecase.loading import check_expected
from forge.usecase.model import Scenario, UseCase
from forge.usecase.rules import promql
from forge.usecase.rules.compression import SCRAPES_IN_A_WINDOW
from forge.usecase.rules.files import Rule

NEED_TWO_SAMPLES = {"rate", "irate", "increase", "delta", "idelta", "deriv", "predict_linear"}


@dataclass(frozen=True)
class RuleProblem:
    check: str
    message: str


def lint(use_case: UseCase) -> list[RuleProblem]:
    alerts = use_case.rule_set.alerts()
    findings = [] if alerts else [RuleProblem("no-rules", "The rule files hold no alerting rule.")]
    findings += _service_labels(alerts)
    for rule in alerts:
        findings += _ambient_role(rule, use_case.spec.monitor.ambient_service)
    for rule in use_case.rules:
        findings += _windows(rule, use_case.spec.monitor.interval_seconds)
    for scenario in use_case.scenarios.values():
        findings += [*_expected(use_case, scenario), *_time_limits(use_case, scenario)]
    return findings


def _service_labels(alerts: Sequence[Rule]) -> Iterator[RuleProblem]:
    """Only where it looks forgotten. A file that has no such labels is graded whole."""
    counts = Counter((rule.file, bool(rule.labels.get("service"))) for rule in alerts)
    for rule in (it for it in alerts if not it.labels.get("service")):
        if counts[rule.file, True] >= counts[rule.file, False]:
            yield RuleProblem(
                "service-label",
                f"{rule.file.name}: {rule.name} has no service label, so no scope can exempt it.",
            )


def _ambient_role(rule: Rule, ambient_service: str | None) -> Iterator[RuleProblem]:
    where, service = f"{rule.file.name}: {rule.name}", rule.labels.get("service")
    if ambient_service and service == ambient_service and not rule.ambient:
        yield RuleProblem("ambient-role", f"{where} is on {service}, so it needs `role: ambient`.")
    if rule.ambient and (not ambient_service or service != ambient_service):
        yield RuleProblem(
            "ambient-role",
            f"{where} has `role: ambient`, which exempts it from every gate, but is not on "
            f"[monitor] ambient_service ({ambient_service or 'not set in stack.toml'}).",
        )


def _windows(rule: Rule, interval: float) -> Iterator[RuleProblem]:
    shortest = SCRAPES_IN_A_WINDOW * interval
    windows = {
        argument.range.total_seconds()
        for node in promql.nodes(rule.tree)
        if isinstance(node, promql_parser.Call) and node.func.name in NEED_TWO_SAMPLES
        for argument in node.args
        if isinstance(argument, promql_parser.MatrixSelector)
    }
    for window in sorted(window for window in windows if window < round(shortest, 3)):
        yield RuleProblem(
            "rate-window",
            f"{rule.file.name}: {rule.name} has a rate window of {window:g} s, too short for a "
            f"scrape every {interval:g} s. Use at least {shortest:g} s.",
        )


def _expected(use_case: UseCase, scenario: Scenario) -> Iterator[RuleProblem]:
    ambient_service = use_case.spec.monitor.ambient_service
    alert, scope = scenario.spec.expected.alert, scenario.spec.verify.services
    try:
        check_expected(use_case, scenario)
    except BadInput as error:
        yield RuleProblem("expected-alert", str(error))
    expected = use_case.rule_set.alerts(alert)
    if any(rule.ambient for rule in expected):
        yield RuleProblem("ambient-role", f"{scenario.id} expects {alert}, which is ambient.")
    if ambient_service in scope:
        yield RuleProblem(
            "ambient-graded", f"{scenario.id} grades {ambient_service}, the ambient service."
        )
    services = {rule.labels.get("service", "") for rule in expected}
    fixed = services and all(service and "{{" not in service for service in services)
    if scope and fixed and services.isdisjoint(scope):
        yield RuleProblem(
            "expected-alert",
            f"{scenario.id} expects {alert}, on {', '.join(sorted(services))}, which is "
            "outside its [verify] services.",
        )


def _time_limits(use_case: UseCase, scenario: Scenario) -> Iterator[RuleProblem]:
    limits, expected, rules = scenario.spec.determinism, scenario.spec.expected, use_case.rule_set
    shorter = "" if use_case.spec.monitor.compress else ', or set [monitor] compress = "auto"'
    for name in (expected.alert, *expected.also):
        # promtool reports a duration that cannot be read.
        try:
            wait = min((rule.waits() for rule in rules.alerts(name)), default=0)
        except BadInput:
            return
        if wait >= (limit := limits.confirm_fire_timeout_seconds):
            yield RuleProblem(
                "time-limit",
                f"{scenario.id} gives {name} {limit:g} s to fire, and its `for` is {wait:g} s. "
                f"Raise confirm_fire_timeout_seconds{shorter}.",
            )
    lingers = max(map(rules.lingers, use_case.paging(expected.alert)), default=0)
    if expected.outcome == "fix" and lingers > (limit := limits.max_clear_seconds):
        yield RuleProblem(
            "time-limit",
            f"{scenario.id} gives {expected.alert} {limit:g} s to clear, and it can stay active "
            f"for {lingers:g} s after a fix. Raise max_clear_seconds{shorter}.",
        )
