"""The service's own metrics and rule files, and the labels by which the rules find it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from promql_parser import MatchOp

from forge.authoring.survey.files import Files
from forge.errors import BadInput
from forge.stack.monitor.rule_file import MANY_RULES
from forge.usecase.rules import promql
from forge.usecase.rules.compression import obstacles
from forge.usecase.rules.files import Rule, read_rules
from forge.usecase.rules.reading import RuleSet

# Each serves /metrics by itself.
EXPORTERS = (
    r"prometheus[-_]flask[-_]exporter|django[-_]prometheus|prometheus[-_]fastapi[-_]instrumentator"
    r"|express-prom-bundle|express-prometheus-middleware|fastify-metrics|nestjs-prometheus"
)
# What Prometheus adds as it scrapes, and so no service's own metrics have.
TARGET_LABELS = ("service", "job", "namespace", "app", "env", "environment", "cluster")


@dataclass(frozen=True)
class OwnRules:
    paths: list[Path]
    alerts: list[str]
    left_out: list[str]
    labels: dict[str, str]


def metrics_path(files: Files) -> str | None:
    route = re.compile(r"""["'`]/metrics/?["'`]""")
    if any(map(route.search, files.code)) or files.depends_on(EXPORTERS):
        return "/metrics"
    if files.depends_on(r"prometheus[-_]client|prom-client"):
        files.notes.append("It has a Prometheus client, and no /metrics was found. Set `metrics`.")
    return None


def own_rules(files: Files, named: Sequence[Path]) -> OwnRules:
    """Those that were named, or else those among its files."""
    read = {path: read_rules(path) for path in named} or _found(files)
    rules, left_out = list[Rule](), dict[str, str]()
    for rule in (it for own in read.values() for it in own):
        try:
            rules.append(rule.portable())
        except BadInput as error:
            if rule.records:
                raise
            left_out[rule.name] = str(error)
    left_out |= obstacles(RuleSet(rules))
    if left_out:
        why = next(iter(left_out.values())).replace(f"{files.root}/", "")
        files.notes.append(f"[monitor] alerts leaves out {', '.join(left_out)}. {why}")
    if len(rules) > MANY_RULES:
        files.notes.append(
            f"There are {len(rules):,} rules. Pick this service's with [monitor] alerts."
        )
    alerts = dict.fromkeys(it.name for it in rules if not it.records and it.name not in left_out)
    return OwnRules(list(read), list(alerts), list(left_out), _target_labels(files, rules))


def _found(files: Files) -> dict[Path, list[Rule]]:
    found = {}
    for name in files.matching(r".*\.(ya?ml|rules)"):
        text = files.text(name)
        if re.search(r"\b(alert|record):", text) and re.search(r"(?m)^[ \t]*groups:", text):
            try:
                found[files.root / name] = [
                    rule.portable() if rule.records else rule
                    for rule in read_rules(files.root / name)
                ]
            except BadInput as error:
                said = str(error).replace(f"{files.root}/", "")
                files.notes.append(f"{said} If it is a template, render it and give --rules.")
    return found


def _target_labels(files: Files, rules: Sequence[Rule]) -> dict[str, str]:
    asked: dict[str, set[str]] = defaultdict(set)
    # What one says is absent is mostly some other service.
    own = (it.tree for it in rules if "absent" not in promql.functions_in(it.tree))
    for selector in (it for tree in own for it in promql.selectors_in(tree)):
        for it in selector.matchers.matchers:
            if it.op == MatchOp.Equal and it.name in TARGET_LABELS:
                asked[it.name].add(promql.text(it.value))
    for name in sorted(it for it in asked if len(asked[it]) > 1):
        shown = ", ".join(sorted(asked[name])[:5])
        files.notes.append(
            f"The rules select several values of `{name}` ({shown}). Set the service's `labels`."
        )
    return {name: min(values) for name, values in asked.items() if len(values) == 1}
