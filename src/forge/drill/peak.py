"""How near an alert that never fired came to its threshold."""

import time
from collections.abc import Sequence

import promql_parser

from forge.errors import CannotJudge
from forge.stack.monitor.prometheus import Prometheus
from forge.timeline.terms import Terms
from forge.usecase.rules import Rule, parse

EXTREMES = {
    ">": ("peaked at", max),
    ">=": ("peaked at", max),
    "<": ("fell to", min),
    "<=": ("fell to", min),
    "==": ("fell to", min),
}


def peak_against_threshold(
    prometheus: Prometheus, rules: Sequence[Rule], terms: Terms, seconds: float
) -> str:
    """A sentence, or nothing where the rule is not a comparison with a number."""
    rule = next(rule for rule in rules if rule.name == terms.alert and not rule.records)
    node = parse(rule.expr)
    while isinstance(node, promql_parser.ParenExpr) or _operator(node) in ("and", "unless"):
        node = node.expr if isinstance(node, promql_parser.ParenExpr) else node.lhs  # type: ignore[attr-defined]
    if not isinstance(node, promql_parser.BinaryExpr) or _operator(node) not in EXTREMES:
        return ""
    if not isinstance(node.rhs, promql_parser.NumberLiteral):
        return ""
    now, (verb, extreme) = time.time(), EXTREMES[_operator(node)]
    try:
        step = max(terms.interval_seconds, seconds / 1000)
        values = prometheus.history(str(node.lhs), now - seconds, now, step)
    except CannotJudge:
        return ""
    threshold = f"its threshold is {_operator(node)} {node.rhs.val:g}"
    if not values:
        return (
            f"The alert's expression never had a value ({threshold}): check its metric and labels."
        )
    return f"The alert's expression {verb} {extreme(values):.4g}; {threshold}."


def _operator(node: promql_parser.Expr) -> str:
    return str(node.op) if isinstance(node, promql_parser.BinaryExpr) else ""
