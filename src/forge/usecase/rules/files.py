"""Prometheus rule files: plain ones, and the Prometheus Operator's PrometheusRule."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import promql_parser

from forge.errors import BadInput
from forge.usecase.messages import require_known
from forge.usecase.rules import promql
from forge.yaml_files import read_documents

GROUP_KEYS = (
    *("name", "rules", "labels", "interval", "limit", "query_offset"),
    "partial_response_strategy",
)
WAITS = ("for", "keep_firing_for")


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
    # What each of its durations became, in seconds, where it was compressed.
    compressed: Mapping[float, float] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash((self.name, self.expr, self.group))

    @property
    def ambient(self) -> bool:
        return self.labels.get("role") == "ambient"

    @property
    def where(self) -> str:
        return f"{self.file}: rule {self.name}"

    @property
    def tree(self) -> promql_parser.Expr:
        return promql.parse(self.expr, self.where)

    def waits(self, key: str = "for") -> float:
        """In seconds. `key` is one of WAITS."""
        written = str(self.written.get(key) or "0")
        try:
            length = promql_parser.parse_duration(written) if written.strip("0smhdwy") else None
        except (ValueError, OverflowError):
            raise BadInput(f'{self.where}: write `{key}` as in "30s".') from None
        return self.compressed.get(it := promql.seconds(length), it)

    def portable(self) -> "Rule":
        """With the same meaning to Prometheus 2 and 3."""
        return replace(
            self,
            name=promql.plain_name(self.name) if self.records else self.name,
            expr=promql.portable(self.expr, self.where),
            labels={promql.plain_name(name): text for name, text in self.labels.items()},
        )

    def document(self) -> dict[str, Any]:
        """As a rule file holds it."""
        kind = "record" if self.records else "alert"
        given = {
            key: it for key, it in self.written.items() if it and key not in ("alert", "record")
        }
        waits = (key for key in WAITS if self.compressed and key in given)
        given |= {key: promql.write_duration(self.waits(key)) for key in waits}
        return {kind: self.name, **given, "expr": self.expr, "labels": self.labels}


def read_rules(path: Path) -> list[Rule]:
    documents = read_documents(path)
    if not (holders := [it for document in documents for it in _holders(document)]) and documents:
        raise BadInput(f"{path} holds Kubernetes objects, and none is a PrometheusRule.")
    groups = (group for holder in holders for group in _listed(holder, "groups", path))
    return [
        _rule(path, group, rule)
        for group in groups
        for rule in _listed(group, "rules", path, GROUP_KEYS)
    ]


def _holders(document: Any) -> Iterator[Any]:
    kind = document.get("kind") if isinstance(document, dict) else None
    if not isinstance(kind, str):
        yield document
    elif kind == "PrometheusRule":
        yield document.get("spec") or {}
    elif kind.endswith("List"):
        for item in filter(lambda it: isinstance(it, dict), document.get("items") or ()):
            yield from _holders({"kind": kind.removesuffix("List"), **item})


def _listed(
    holder: object, key: str, path: Path, known: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """It may be left out, unless a key that is not known may be its misspelling."""
    sound = isinstance(holder, dict) and (key in holder or set(holder) <= set(known))
    items = (holder.get(key) or []) if isinstance(holder, dict) and sound else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadInput(f"{path}: expected a list under `{key}:`, as in any Prometheus rule file.")
    return items


def _rule(path: Path, group: Mapping[str, Any], written: Mapping[str, Any]) -> Rule:
    name, expr = written.get("alert") or written.get("record"), written.get("expr")
    if not isinstance(name, str) or not isinstance(expr, str):
        raise BadInput(
            f"{path}: rule {name or written!s:.200} needs `alert` or `record`, and `expr`."
        )
    if written.get("alert") and written.get("record"):
        raise BadInput(f"{path}: rule {name} has both `alert` and `record`. Keep one.")
    shared, own = group.get("labels") or {}, written.get("labels") or {}
    if not all(map(_is_flat, (shared, own))):
        raise BadInput(f"{path}: rule {name}: write `labels` as lines of `name: value`.")
    labels = {str(label): text or "" for label, text in (shared | own).items()}
    return Rule(name, not written.get("alert"), expr, labels, path, str(group.get("name")), written)


def _is_flat(labels: object) -> bool:
    return isinstance(labels, dict) and all(isinstance(it or "", str) for it in labels.values())


def chosen(rules: Sequence[Rule], patterns: Sequence[str], where: str) -> list[Rule]:
    """Every recording rule, and the alerts that match. A pattern with ! before it leaves out."""
    alerts = {rule.name for rule in rules if not rule.records}
    matches = {it: {name for name in alerts if _matches(name, it)} for it in patterns}
    for pattern in (it for it in patterns if not matches[it]):
        require_known(where, "alert", pattern.removeprefix("!"), alerts)
    wanted = [names for it, names in matches.items() if not it.startswith("!")] or [alerts]
    unwanted = (names for it, names in matches.items() if it.startswith("!"))
    kept = set[str]().union(*wanted).difference(*unwanted)
    return [rule for rule in rules if rule.records or rule.name in kept]


def _matches(name: str, pattern: str) -> bool:
    return name == (bare := pattern.removeprefix("!")) or fnmatchcase(name, bare)


def is_heartbeat(rule: Rule) -> bool:
    """One that always fires, so that its silence shows a broken pager."""
    named = re.search(r"(?i)watchdog|dead.?man|heartbeat|always.?firing", rule.name)
    return not promql.selectors_in(rule.tree) and bool(
        named or rule.labels.get("severity") == "none"
    )
