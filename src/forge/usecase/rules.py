"""Prometheus rule files, and the series that an alert reads."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import promql_parser
import yaml
from promql_parser import MatchOp

from forge.errors import BadInput
from forge.store import read_text, unseen

OPERATORS = (
    (MatchOp.Equal, "="),
    (MatchOp.NotEqual, "!="),
    (MatchOp.Re, "=~"),
    (MatchOp.NotRe, "!~"),
)
COMPARISONS = (">", ">=", "<", "<=", "==", "!=")


@dataclass(frozen=True)
class Rule:
    """An alerting rule, or a recording rule where `records` is true."""

    name: str
    records: bool
    expr: str
    labels: Mapping[str, str]
    file: Path
    group: str
    written: Mapping[str, Any]

    @property
    def ambient(self) -> bool:
        return self.labels.get("role") == "ambient"


def read_yaml(path: Path) -> Any:
    try:
        # Every value stays text, as Prometheus reads it: `severity: no` is no boolean.
        return yaml.load(read_text(path), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = unseen(read_text(path))
        raise BadInput(f"{path}{line}: not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: not valid YAML: {error}.") from None


def read_rules(path: Path) -> list[Rule]:
    """From a plain rule file, or from the Prometheus Operator's PrometheusRule."""
    if (document := read_yaml(path)) is None:
        return []
    if isinstance(document, dict) and document.get("kind") == "PrometheusRule":
        document = document.get("spec")
    groups = _listed(document, "groups", path)
    return [_rule(path, group, rule) for group in groups for rule in _listed(group, "rules", path)]


class _TextLoader(yaml.SafeLoader):
    pass


for _tag in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
# Compose's tags for merging files.
for _tag in ("!reset", "!override"):
    _TextLoader.add_constructor(_tag, lambda _, node: None)


def _listed(holder: object, key: str, path: Path) -> list[dict[str, Any]]:
    items = (holder[key] or []) if isinstance(holder, dict) and key in holder else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadInput(f"{path}: expected a list under `{key}:`, as in any Prometheus rule file.")
    return items


def _rule(path: Path, group: Mapping[str, Any], written: Mapping[str, Any]) -> Rule:
    name, expr = written.get("alert") or written.get("record"), written.get("expr")
    if not isinstance(name, str) or not isinstance(expr, str):
        raise BadInput(f"{path}: rule {name or written} needs `alert` or `record`, and `expr`.")
    shared, own = group.get("labels") or {}, written.get("labels") or {}
    if not isinstance(shared, dict) or not isinstance(own, dict):
        raise BadInput(f"{path}: rule {name}: write `labels` as lines of `name: value`.")
    return Rule(
        name, "record" in written, expr, shared | own, path, str(group.get("name")), written
    )


def parse(expr: str, where: str = "PromQL") -> promql_parser.Expr:
    try:
        return promql_parser.parse(expr)
    except ValueError as error:
        raise BadInput(f"{where}: not valid PromQL: {error}.") from None


def nodes(expr: str) -> list[promql_parser.Expr]:
    found: list[promql_parser.Expr] = []
    promql_parser.walk(parse(expr), found.append)
    return found


class Threshold(NamedTuple):
    measure: str
    operator: str
    value: float


def threshold_of(rule: Rule) -> Threshold | None:
    """Where the rule, less any further conditions, compares something with a number."""
    node = parse(rule.expr)
    while isinstance(node, promql_parser.ParenExpr) or _operator(node) in ("and", "unless"):
        node = node.expr if isinstance(node, promql_parser.ParenExpr) else node.lhs  # type: ignore[attr-defined]
    if not isinstance(node, promql_parser.BinaryExpr) or _operator(node) not in COMPARISONS:
        return None
    if not isinstance(node.rhs, promql_parser.NumberLiteral):
        return None
    return Threshold(str(node.lhs), _operator(node), node.rhs.val)


def _operator(node: promql_parser.Expr) -> str:
    return str(node.op) if isinstance(node, promql_parser.BinaryExpr) else ""


def selectors(alert: str, rules: Sequence[Rule]) -> list[str]:
    """The scraped series that an alert reads, followed through any recording rules."""
    found: dict[str, None] = {}
    pending = [rule for rule in rules if rule.name == alert and not rule.records]
    followed: set[str | None] = set()
    while pending:
        for selector in _selectors_in(nodes(pending.pop().expr)):
            recorded = [rule for rule in rules if rule.records and rule.name == selector.name]
            if not recorded:
                found[_written(selector)] = None
            elif selector.name not in followed:
                followed.add(selector.name)
                pending += recorded
    return list(found)


def longest_window(alert: str, rules: Sequence[Rule]) -> float:
    """How many seconds an alert looks back, through any recording rules, and lingers."""

    def back(rule: Rule, seen: frozenset[str]) -> float:
        tree = nodes(rule.expr)
        ranged = (promql_parser.MatrixSelector, promql_parser.SubqueryExpr)
        own = max(
            (it.range.total_seconds() for it in tree if isinstance(it, ranged) and it.range),
            default=0,
        )
        read = {selector.name for selector in _selectors_in(tree)} - seen
        further = (back(it, seen | {it.name}) for it in rules if it.records and it.name in read)
        return own + max(further, default=0)

    paging = (rule for rule in rules if rule.name == alert and not rule.records)
    return max(back(rule, frozenset()) + waits_for(rule, "keep_firing_for") for rule in paging)


def waits_for(rule: Rule, key: str = "for") -> float:
    written = str(rule.written.get(key) or "0")
    try:
        return promql_parser.parse_duration(written).total_seconds() if written.strip("0smh") else 0
    except ValueError:
        raise BadInput(f'{rule.file}: rule {rule.name}: write `{key}` as in "30s".') from None


def _selectors_in(tree: Iterable[promql_parser.Expr]) -> Iterable[promql_parser.VectorSelector]:
    for node in tree:
        if isinstance(node, promql_parser.MatrixSelector):
            yield node.vector_selector
        elif isinstance(node, promql_parser.VectorSelector):
            yield node


def _written(selector: promql_parser.VectorSelector) -> str:
    # The parser's own printer drops the escapes in values, and keeps `offset`.
    matchers = ",".join(
        f"{matcher.name}{sign}{json.dumps(matcher.value, ensure_ascii=False)}"
        for matcher in selector.matchers.matchers
        for operator, sign in OPERATORS
        if matcher.op == operator
    )
    return (selector.name or "") + (f"{{{matchers}}}" if matchers else "")
