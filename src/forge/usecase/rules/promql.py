"""PromQL's syntax tree, and writing it so that Prometheus 2 and 3 agree on it."""

import json
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import promql_parser as syntax
from promql_parser import Expr, MatchOp, ValueType

from forge.errors import BadInput
from forge.usecase.rules import promql_size as size

SIGNS = ((MatchOp.Equal, "="), (MatchOp.NotEqual, "!="), (MatchOp.Re, "=~"), (MatchOp.NotRe, "!~"))
COMPARISONS = (">", ">=", "<", "<=", "==", "!=")
ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
UNITS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
STRING_OR_COMMENT = re.compile(
    r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`[^`]*`|(?P<comment>#.*)|(?P<open>["'`])"""
)
# Prometheus 3 stores a bound of "1" as "1.0", and Prometheus 2 as the service wrote it.
BOUNDS = ("le", "quantile")

_arguments = [ValueType.Matrix, ValueType.Scalar, ValueType.Scalar]
syntax.register_extra_functions(
    [
        syntax.Function("holt_winters", _arguments, ValueType.Vector),
        syntax.Function(size.GROUP, [ValueType.Vector], ValueType.Vector),
    ]
)


class _Trees(dict[str, Expr]):
    """A cache that is bounded by weight, since one tree can be as large as thousands of others."""

    weight = 0

    def __missing__(self, expr: str) -> Expr:
        size.check_length(expr)
        text, weight = size.grouped(STRING_OR_COMMENT.sub(_hidden, expr))
        if self.weight + weight > 2 * size.MOST_WEIGHT:
            self.clear()
            self.weight = 0
        self[expr] = tree = syntax.parse(text)
        self.weight += weight
        return tree


_trees = _Trees()


def _hidden(found: re.Match[str]) -> str:
    """The parser refuses some of Go's strings and patterns, so it gets each in hexadecimal."""
    if found["open"]:
        raise ValueError(f"unterminated quoted string {found['open']}")
    return "" if found["comment"] else f'"~{found[0].encode().hex()}"'


def parse(expr: str, where: str = "PromQL") -> Expr:
    try:
        return _trees[expr]
    except size.TooLarge as error:
        raise BadInput(
            f"{where}: its PromQL {error}, which is the limit. Split it into recording rules."
        ) from None
    except (ValueError, OverflowError) as error:
        said = re.sub(r'"?~((?:[0-9a-f]{2})+)"?', lambda it: _as_typed(f"~{it[1]}"), str(error))
        raise BadInput(f"{where}: not valid PromQL: {said}.") from None


def _as_typed(value: str) -> str:
    """A string with its quotes and escapes. A name that had none comes back as it is."""
    return bytes.fromhex(value[1:]).decode() if value.startswith("~") else value


def text(value: str) -> str:
    """What a name or a plain string in the tree says."""
    return _as_typed(value)[1:-1] if value.startswith("~") else value


def plain_name(name: str) -> str:
    """As a service writes a name such as "http.server" for a Prometheus that takes no UTF-8."""
    return re.sub(r"^\d|[^A-Za-z0-9_:]", "_", name)


def nodes(tree: Expr) -> list[Expr]:
    found, pending = [], [tree]
    while pending:
        found.append(node := pending.pop())
        pending += reversed(children(node))
    return found


def children(node: Expr) -> list[Expr]:
    match node:
        case syntax.BinaryExpr():
            return [_ungrouped(node.lhs), _ungrouped(node.rhs)]
        case syntax.Call():
            return node.args
        case syntax.MatrixSelector():
            return [node.vector_selector]
        case syntax.AggregateExpr() if node.param is not None:
            return [node.param, node.expr]
        case (
            syntax.AggregateExpr() | syntax.UnaryExpr() | syntax.ParenExpr() | syntax.SubqueryExpr()
        ):
            return [node.expr]
    return []


def _ungrouped(node: Expr) -> Expr:
    return node.args[0] if isinstance(node, syntax.Call) and node.func.name == size.GROUP else node


def selectors_in(tree: Expr) -> list[syntax.VectorSelector]:
    return [node for node in nodes(tree) if isinstance(node, syntax.VectorSelector)]


def functions_in(tree: Expr) -> list[str]:
    return [node.func.name for node in nodes(tree) if isinstance(node, syntax.Call)]


def metric_of(selector: syntax.VectorSelector) -> str | None:
    named = (it for it in selector.matchers.matchers if it.name == "__name__")
    quoted = (plain_name(text(it.value)) for it in named if it.op == MatchOp.Equal)
    return selector.name or next(quoted, None)


def operator_of(node: Expr) -> str:
    return str(node.op).lower() if isinstance(node, syntax.BinaryExpr) else ""


def unwrapped(node: Expr) -> Expr:
    return unwrapped(node.expr) if isinstance(node, syntax.ParenExpr) else node


def constant(node: Expr) -> float | None:
    """The value of a number, or of arithmetic on numbers."""
    match node := unwrapped(node):
        case syntax.NumberLiteral():
            return node.val
        case syntax.UnaryExpr() if (value := constant(node.expr)) is not None:
            return -value
        case syntax.BinaryExpr() if calculate := ARITHMETIC.get(operator_of(node)):
            left, right = constant(node.lhs), constant(node.rhs)
            with suppress(ArithmeticError, ValueError):
                return None if left is None or right is None else calculate(left, right)
    return None


def seconds(duration: timedelta | None) -> float:
    return duration.total_seconds() if duration else 0


def write_duration(length: float) -> str:
    left, parts = round(abs(length) * 1000), []
    for unit, each in UNITS.items():
        count, left = divmod(left, each)
        parts += [f"{count}{unit}"] * bool(count)
    return "-" * (length < 0) + ("".join(parts) or "0s")


def write_number(value: float) -> str:
    return {"inf": "Inf", "-inf": "-Inf", "nan": "NaN"}.get(
        repr(value), repr(value).removesuffix(".0")
    )


def write_series(selector: syntax.VectorSelector) -> str:
    """With no offset and no time."""
    if selector.matchers.or_matchers:
        raise BadInput("`or` between braces is not PromQL that Prometheus takes.")
    name, matchers = metric_of(selector), selector.matchers.matchers
    rest = ",".join(_matchers(it for it in matchers if not (name and _names_metric(it))))
    return (name or "") + (f"{{{rest}}}" if rest else "")


def _names_metric(matcher: syntax.Matcher) -> bool:
    return matcher.name == "__name__" and matcher.op == MatchOp.Equal


def _matchers(matchers: Iterable[syntax.Matcher]) -> Iterator[str]:
    for it in matchers:
        name, sign = plain_name(text(it.name)), next(sign for op, sign in SIGNS if op == it.op)
        if name in BOUNDS and "~" not in sign and (whole := whole_bound(text(it.value))):
            exponent = f"{Decimal(whole).normalize():e}".replace(".", r"\.").replace("+", r"\+0?")
            either = rf"{whole}(\.0)?" + f"|{exponent}" * (len(whole) > 6)
            yield f"{name}{sign[0]}~{json.dumps(either)}"
        else:
            yield f"{name}{sign}{_as_typed(it.value)}"


def whole_bound(written: str) -> str | None:
    found = re.fullmatch(r"\d{1,99}(\.\d+)?(e\+\d\d)?", written) and Decimal(written)
    return str(int(found)) if isinstance(found, Decimal) and found == int(found) else None


class Writer:
    """A tree as text. The parser's own printer drops escapes, milliseconds and steps."""

    def write(self, node: Expr) -> str:
        match node:
            case syntax.NumberLiteral():
                return write_number(node.val)
            case syntax.StringLiteral():
                return _as_typed(node.val)
            case syntax.ParenExpr():
                return f"({self.write(node.expr)})"
            case syntax.UnaryExpr():
                return f"-{self.write(node.expr)}"
            case syntax.VectorSelector():
                return write_series(node) + self._when(node)
            case syntax.MatrixSelector():
                series, window = node.vector_selector, self._written(node.range)
                return f"{write_series(series)}[{window}]{self._when(series)}"
            case syntax.SubqueryExpr():
                step = write_duration(self.step(node)) if node.step else ""
                window = self._written(node.range)
                return f"{self.write(node.expr)}[{window}:{step}]{self._when(node)}"
            case syntax.Call():
                return self.call(node, [self.write(it) for it in node.args])
            case syntax.AggregateExpr():
                how, grouping = node.modifier, ""
                if how:
                    word = "by" if how.type == syntax.AggModifierType.By else "without"
                    grouping = f" {word} {_labels(how.labels)} "
                return f"{node.op}{grouping}({', '.join(map(self.write, children(node)))})"
        assert isinstance(node, syntax.BinaryExpr)
        left, right = children(node)
        return " ".join([self.write(left), operator_of(node), *_matching(node), self.write(right)])

    def duration(self, length: float) -> float:
        return length

    def step(self, node: syntax.SubqueryExpr) -> float:
        return seconds(node.step)

    def call(self, node: syntax.Call, arguments: list[str]) -> str:
        return f"{node.func.name}({', '.join(arguments)})"

    def _written(self, duration: timedelta | None) -> str:
        return write_duration(math.copysign(self.duration(abs(it := seconds(duration))), it))

    def _when(self, node: syntax.VectorSelector | syntax.SubqueryExpr) -> str:
        offset = f" offset {self._written(node.offset)}" if node.offset else ""
        if not node.at:
            return offset
        if node.at.at:
            return f"{offset} @ {node.at.at.timestamp():.3f}"
        return f"{offset} @ {'start' if node.at.type == syntax.AtModifierType.Start else 'end'}()"


def _labels(names: Iterable[str]) -> str:
    return f"({', '.join(plain_name(text(it)) for it in names)})"


def _matching(node: syntax.BinaryExpr) -> Iterator[str]:
    if not (how := node.modifier):
        return
    if how.return_bool:
        yield "bool"
    if how.matching:
        word = "on" if how.matching.type == syntax.LabelModifierType.Include else "ignoring"
        yield f"{word} {_labels(how.matching.labels)}"
    if how.card == syntax.VectorMatchCardinality.ManyToOne:
        yield f"group_left {_labels(how.group_labels or ())}"
    if how.card == syntax.VectorMatchCardinality.OneToMany:
        yield f"group_right {_labels(how.group_labels or ())}"
    for side, value in (("left", how.fill_values.lhs), ("right", how.fill_values.rhs)):
        if value is not None:
            yield f"fill_{side} ({write_number(value)})"


def portable(expr: str, where: str = "PromQL") -> str:
    tree = parse(expr, where)
    try:
        return Writer().write(tree)
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None
