"""What must hold between a use case's rules and its scenarios for the gate to mean anything."""

from collections.abc import Iterator
from dataclasses import dataclass

import promql_parser

from forge.errors import BadInput
from forge.usecase.loading import check_expected
from forge.usecase.model import UseCase
from forge.usecase.rules import Rule, nodes

# Two samples make a rate; four scrapes leave two after one is late and one fails.
SCRAPES_IN_A_RATE_WINDOW = 4
NEED_TWO_SAMPLES = {"rate", "irate", "increase", "delta", "idelta", "deriv", "predict_linear"}


@dataclass(frozen=True)
class RuleProblem:
    check: str
    message: str


def lint(use_case: UseCase) -> list[RuleProblem]:
    alerts = [rule for rule in use_case.rules if not rule.records]
    findings = [] if alerts else [RuleProblem("no-rules", "The rule files hold no alerting rule.")]
    for rule in alerts:
        findings += _labels(rule, use_case.spec.monitor.ambient_service)
    for rule in use_case.rules:
        findings += _windows(rule, use_case.spec.monitor.interval_seconds)
    return [*findings, *_scenarios(use_case)]


def _labels(rule: Rule, ambient_service: str | None) -> Iterator[RuleProblem]:
    where, service = f"{rule.file.name}: {rule.name}", rule.labels.get("service")
    if not service:
        yield RuleProblem(
            "service-label", f"{where} has no service label, so no scope can exempt it."
        )
    if ambient_service and service == ambient_service and not rule.ambient:
        yield RuleProblem("ambient-role", f"{where} is on {service}, so it needs `role: ambient`.")
    if rule.ambient and (not ambient_service or service != ambient_service):
        yield RuleProblem(
            "ambient-role",
            f"{where} has `role: ambient`, which exempts it from every gate, but is not on "
            f"[monitor] ambient_service ({ambient_service or 'not set in stack.toml'}).",
        )


def _windows(rule: Rule, interval: float) -> Iterator[RuleProblem]:
    shortest = SCRAPES_IN_A_RATE_WINDOW * interval
    windows = {
        argument.range.total_seconds()
        for node in nodes(rule.expr)
        if isinstance(node, promql_parser.Call) and node.func.name in NEED_TWO_SAMPLES
        for argument in node.args
        if isinstance(argument, promql_parser.MatrixSelector)
    }
    for window in sorted(window for window in windows if window < shortest):
        yield RuleProblem(
            "rate-window",
            f"{rule.file.name}: {rule.name} has a rate window of {window:g} s, too short for a "
            f"scrape every {interval:g} s. Use at least {shortest:g} s.",
        )


def _scenarios(use_case: UseCase) -> Iterator[RuleProblem]:
    ambient_service = use_case.spec.monitor.ambient_service
    for scenario in use_case.scenarios.values():
        alert, scope = scenario.spec.expected.alert, scenario.spec.verify.services
        try:
            check_expected(use_case, scenario)
        except BadInput as error:
            yield RuleProblem("expected-alert", str(error))
        expected = [rule for rule in use_case.rules if rule.name == alert]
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
