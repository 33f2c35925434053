"""The terms that a scenario's runs are judged by."""

from forge.timeline.alerts import Scope
from forge.timeline.terms import RULES_VERSION, CompressedRule, Terms
from forge.usecase.model import Scenario, UseCase
from forge.usecase.rules.promql import portable, write_duration


def terms_of(use_case: UseCase, scenario: Scenario) -> Terms:
    spec, scope = scenario.spec, Scope(tuple(scenario.spec.verify.services))
    scraped = [name for name, service in use_case.spec.services.items() if service.metrics]
    return Terms(
        alert=spec.expected.alert,
        services=scope.services,
        targets=tuple(filter(scope.covers, scraped)),
        selectors=tuple(use_case.rule_set.selectors(spec.expected.alert)),
        alive=spec.verify.alive and portable(spec.verify.alive),
        interval_seconds=use_case.spec.monitor.interval_seconds,
        rate=scenario.load.rate,
        slo_seconds=scenario.load.slo_seconds,
        max_clear_seconds=spec.determinism.max_clear_seconds,
        sustained_clear_seconds=spec.determinism.sustained_clear_seconds,
        labels=tuple(use_case.paging_labels(spec.expected.alert).items()),
        rules_version=RULES_VERSION,
        drill=True,
        compares=True,
        provoke=bool(spec.verify.provoke),
        leak_watch_seconds=spec.verify.leak_watch_seconds,
        cause=spec.expected.cause,
        where=tuple(spec.expected.where),
        escalate=spec.expected.outcome == "escalate",
        false_alarm=spec.expected.outcome == "false-alarm",
    )


def compressed_windows(use_case: UseCase) -> list[CompressedRule]:
    return [
        CompressedRule(
            rule=rule.name,
            windows={
                write_duration(was): write_duration(now) for was, now in rule.compressed.items()
            },
        )
        for rule in use_case.rules
        if rule.compressed
    ]
