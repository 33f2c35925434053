"""What an alert reads, how far back, and against which threshold: through any recording rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import promql_parser as syntax
from promql_parser import Expr, MatchOp

from forge.usecase import promql
from forge.usecase.promql import constant, operator_of, seconds, unwrapped
from forge.usecase.rules import Rule


class Threshold(NamedTuple):
    measure: str
    operator: str
    value: float


def threshold_of(rule: Rule) -> Threshold | None:
    """Where the rule, less any further conditions, compares something with a number."""
    node = unwrapped(rule.tree)
    while isinstance(node, syntax.BinaryExpr) and operator_of(node) in ("and", "unless"):
        node = unwrapped(node.lhs)
    if not isinstance(node, syntax.BinaryExpr) or operator_of(node) not in promql.COMPARISONS:
        return None
    if (value := constant(node.rhs)) is None:
        return None
    return Threshold(promql.Writer().write(node.lhs), operator_of(node), value)


def sure_labels(rule: Rule) -> dict[str, str]:
    """Those that each of its alerts has: its own, and what all its series are selected by."""
    selected = [
        {
            (it.name, promql.text(it.value))
            for it in selector.matchers.matchers
            if it.op == MatchOp.Equal
        }
        for selector in promql.selectors_in(rule.tree)
    ]
    shared = dict(set.intersection(*selected)) if selected else {}
    for node in promql.nodes(rule.tree):
        how = getattr(node, "modifier", None)
        if isinstance(node, syntax.AggregateExpr):
            named, drops = (
                set(how.labels if how else ()),
                bool(how and how.type == syntax.AggModifierType.Without),
            )
            shared = {name: it for name, it in shared.items() if (name in named) != drops}
        elif isinstance(node, syntax.Call) or (how and how.matching):
            shared = {}
    found = {name: it for name, it in shared.items() if name != "__name__"} | dict(rule.labels)
    return {name: it for name, it in found.items() if it and "{{" not in it}


class RuleSet:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self._recordings: dict[str | None, list[Rule]] = defaultdict(list)
        for rule in (it for it in rules if it.records):
            self._recordings[rule.name].append(rule)

    def alerts(self, name: str | None = None) -> list[Rule]:
        return [it for it in self.rules if not it.records and name in (None, it.name)]

    def recordings_of(self, selector: syntax.VectorSelector) -> list[Rule]:
        """The rules whose series it may select."""
        equal = (it for it in selector.matchers.matchers if it.op == MatchOp.Equal)
        asked = {promql.text(it.name): promql.text(it.value) for it in equal}
        named = self._recordings.get(promql.metric_of(selector), [])
        return [
            rule
            for rule in named
            if all(rule.labels.get(name, value) == value for name, value in asked.items())
        ] or named

    def behind(self, trees: Iterable[Expr]) -> list[Rule]:
        """The recording rules that these read, directly or not."""
        found: dict[Rule, None] = {}
        pending = list(trees)
        while pending:
            for selector in promql.selectors_in(pending.pop()):
                new = [it for it in self.recordings_of(selector) if it not in found]
                found |= dict.fromkeys(new)
                pending += (it.tree for it in new)
        return list(found)

    def selectors(self, alert: str) -> list[str]:
        """The scraped series that an alert reads."""
        own = [rule.tree for rule in reversed(self.alerts(alert))]
        trees = [*own, *(rule.tree for rule in self.behind(own))]
        read = (it for tree in trees for it in promql.selectors_in(tree))
        return list(
            dict.fromkeys(promql.write_series(it) for it in read if not self.recordings_of(it))
        )

    def looks_back(self, rule: Rule) -> float:
        """For how many seconds what has happened bears on it."""
        return self._back(rule.tree, max, frozenset([rule]))

    def lingers(self, rule: Rule) -> float:
        """For how long it may stay active after a fault. With `and`, the shorter side decides."""
        return self._back(rule.tree, min, frozenset([rule])) + rule.waits("keep_firing_for")

    def _back(
        self, node: Expr, of_both: Callable[[list[float]], float], seen: frozenset[Rule]
    ) -> float:
        own = seconds(getattr(node, "range", None)) + max(0, seconds(getattr(node, "offset", None)))
        if isinstance(node, syntax.VectorSelector):
            further = (it for it in self.recordings_of(node) if it not in seen)
            parts = [self._back(it.tree, of_both, seen | {it}) for it in further]
        else:
            parts = [self._back(it, of_both, seen) for it in promql.children(node)]
        combine = of_both if operator_of(node) == "and" else max
        return own + combine([it for it in parts if it] or [0])

    def least_events(self, rule: Rule) -> float:
        """How many requests a window must hold for one of them to be within each threshold."""
        shares = (share for node in promql.nodes(rule.tree) for share in self._shares(node))
        return max((1 / min(it, 1 - it) for it in shares if 0 < it < 1), default=0)

    def _shares(self, node: Expr) -> Iterator[float]:
        if isinstance(node, syntax.Call) and node.func.name == "histogram_quantile":
            yield constant(node.args[0]) or 0
        if isinstance(node, syntax.BinaryExpr) and operator_of(node) in promql.COMPARISONS[:4]:
            (left, a), (right, b) = _factored(node.lhs), _factored(node.rhs)
            if left and right:
                # As in `errors > 0.05 * requests`.
                yield min(a, b) / (max(a, b) or 1)
            elif measure := left or right:
                yield from (
                    (b / a if left else a / b) / it for it in self._ratios(measure) if a * b
                )

    def _ratios(self, node: Expr, seen: frozenset[Rule] = frozenset()) -> Iterator[float]:
        """For each share of requests in it, what the share is multiplied by."""
        inner, factor = _factored(node)
        if isinstance(inner, syntax.BinaryExpr) and operator_of(inner) == "/":
            above, below = (_factored(it)[1] for it in (inner.lhs, inner.rhs))
            # A sum over a count is a mean, and no share.
            summed = (promql.metric_of(it) or "" for it in promql.selectors_in(inner.lhs))
            if above * below * factor and not any(it.endswith("_sum") for it in summed):
                yield factor * above / below
        elif isinstance(inner, syntax.VectorSelector):
            for rule in (it for it in self.recordings_of(inner) if it not in seen):
                yield from (factor * it for it in self._ratios(rule.tree, seen | {rule}) if factor)
        elif inner:
            for child in promql.children(inner):
                yield from (factor * it for it in self._ratios(child, seen) if factor)


def _factored(node: Expr) -> tuple[Expr | None, float]:
    """What is left without its constant factors, if anything, and their product."""
    if (value := constant(node := unwrapped(node))) is not None:
        return None, value
    if isinstance(node, syntax.BinaryExpr) and (sign := operator_of(node)) in ("*", "/"):
        if by := constant(node.rhs):
            rest, factor = _factored(node.lhs)
            return rest, factor * by if sign == "*" else factor / by
        if sign == "*" and (by := constant(node.lhs)):
            rest, factor = _factored(node.rhs)
            return rest, factor * by
    return node, 1
