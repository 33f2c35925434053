"""What an alert reads, how far back, and against which threshold: through any recording rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import promql_parser as syntax
from promql_parser import Expr, MatchOp

from forge.errors import BadInput
from forge.usecase.rules import promql
from forge.usecase.rules.files import Rule
from forge.usecase.rules.promql import constant, operator_of, seconds, unwrapped

LONGEST_CHAIN = 100
# Recording rules can double the number of ratios at each step.
MOST_RATIOS = 100
T = TypeVar("T")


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
        self._places: dict[tuple[str | None, str], dict[str | None, list[int]]] = {}
        self._reads: dict[Rule, list[Rule]] = {}
        self._spans: dict[object, dict[Rule, float]] = {min: {}, max: {}}
        self._known_ratios: dict[Rule, list[float]] = {}

    def alerts(self, name: str | None = None) -> list[Rule]:
        return [it for it in self.rules if not it.records and name in (None, it.name)]

    def recordings_of(self, selector: syntax.VectorSelector) -> list[Rule]:
        """The rules whose series it may select."""
        equal = (it for it in selector.matchers.matchers if it.op == MatchOp.Equal)
        asked = {promql.text(it.name): promql.text(it.value) for it in equal}
        named = self._recordings.get(metric := promql.metric_of(selector), [])
        # A generator gives thousands of rules one name, so only the likeliest are compared.
        indexes = [(self._by_value(metric, name), value) for name, value in asked.items()]
        likely = [(index.get(None, []), index.get(value, [])) for index, value in indexes]
        if not likely:
            return named
        without, same = min(likely, key=lambda it: len(it[0]) + len(it[1]))
        return [
            rule
            for rule in (named[it] for it in sorted(without + same))
            if all(rule.labels.get(name, value) == value for name, value in asked.items())
        ] or named

    def _by_value(self, metric: str | None, label: str) -> dict[str | None, list[int]]:
        if (metric, label) not in self._places:
            index = self._places[metric, label] = {}
            for place, rule in enumerate(self._recordings.get(metric, [])):
                index.setdefault(rule.labels.get(label), []).append(place)
        return self._places[metric, label]

    def _read_in(self, tree: Expr) -> list[Rule]:
        read = (it for one in promql.selectors_in(tree) for it in self.recordings_of(one))
        return list(dict.fromkeys(read))

    def _read_by(self, rule: Rule) -> list[Rule]:
        if rule not in self._reads:
            self._reads[rule] = self._read_in(rule.tree)
        return self._reads[rule]

    def behind(self, trees: Iterable[Expr]) -> list[Rule]:
        """The recording rules that these read, directly or not."""
        found: dict[Rule, None] = {}
        pending = [(self._read_in(tree), 1) for tree in trees]
        while pending:
            read, steps = pending.pop()
            for rule in (it for it in read if it not in found):
                if steps > LONGEST_CHAIN:
                    raise BadInput(
                        f"{rule.where} is read through more than {LONGEST_CHAIN} recording rules "
                        "in a row, which is the limit."
                    )
                found[rule] = None
                pending.append((self._read_by(rule), steps + 1))
        return list(found)

    def _worked_out(self, rule: Rule, known: dict[Rule, T], work: Callable[[Expr], T]) -> T:
        """Each rule once, after those that it reads. In a circle, one goes without the next."""
        seen, path = {rule}, [] if rule in known else [(rule, iter(self._read_by(rule)))]
        while path:
            if unseen := next(
                (it for it in path[-1][1] if it not in known and it not in seen), None
            ):
                seen.add(unseen)
                path.append((unseen, iter(self._read_by(unseen))))
            else:
                done = path.pop()[0]
                known[done] = work(done.tree)
        return known[rule]

    def selectors(self, alert: str) -> list[str]:
        """The scraped series that an alert reads."""
        own = [rule.tree for rule in reversed(self.alerts(alert))]
        trees = chain(own, (rule.tree for rule in self.behind(own)))
        read = (it for tree in trees for it in promql.selectors_in(tree))
        return list(
            dict.fromkeys(promql.write_series(it) for it in read if not self.recordings_of(it))
        )

    def looks_back(self, rule: Rule) -> float:
        """For how many seconds what has happened bears on it."""
        return self._span(rule, max)

    def lingers(self, rule: Rule) -> float:
        """For how long it may stay active after a fault. With `and`, the shorter side decides."""
        return self._span(rule, min) + rule.waits("keep_firing_for")

    def _span(self, rule: Rule, of_both: Callable[[list[float]], float]) -> float:
        return self._worked_out(rule, self._spans[of_both], lambda it: self._back(it, of_both))

    def _back(self, node: Expr, of_both: Callable[[list[float]], float]) -> float:
        own = seconds(getattr(node, "range", None)) + max(0, seconds(getattr(node, "offset", None)))
        if isinstance(node, syntax.VectorSelector):
            parts = [self._spans[of_both].get(it, 0) for it in self.recordings_of(node)]
        else:
            parts = [self._back(it, of_both) for it in promql.children(node)]
        combine = of_both if operator_of(node) == "and" else max
        return own + combine([it for it in parts if it] or [0])

    def least_events(self, rule: Rule) -> float:
        """How many requests a window must hold for one of them to be within each threshold."""
        for read in self._read_by(rule):
            self._worked_out(read, self._known_ratios, self._some_ratios)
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
                    (b / a if left else a / b) / it for it in self._ratios(measure) if a * b * it
                )

    def _some_ratios(self, tree: Expr) -> list[float]:
        return list(islice(dict.fromkeys(self._ratios(tree)), MOST_RATIOS))

    def _ratios(self, node: Expr) -> Iterator[float]:
        """For each share of requests in it, what the share is multiplied by."""
        inner, factor = _factored(node)
        if isinstance(inner, syntax.BinaryExpr) and operator_of(inner) == "/":
            above, below = (_factored(it)[1] for it in (inner.lhs, inner.rhs))
            # A sum over a count is a mean, and no share.
            summed = (promql.metric_of(it) or "" for it in promql.selectors_in(inner.lhs))
            if above * below * factor and not any(it.endswith("_sum") for it in summed):
                yield factor * above / below
        elif isinstance(inner, syntax.VectorSelector):
            for rule in self.recordings_of(inner):
                yield from (factor * it for it in self._known_ratios.get(rule, ()) if factor)
        elif inner:
            for child in promql.children(inner):
                yield from (factor * it for it in self._ratios(child) if factor)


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
