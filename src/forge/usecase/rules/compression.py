"""Production rules at drill speed: the same gauges and the same rates, in a shorter time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import promql_parser as syntax

from forge.errors import BadInput
from forge.usecase.rules import promql
from forge.usecase.rules.files import WAITS, Rule
from forge.usecase.rules.promql import seconds, write_number
from forge.usecase.rules.reading import RuleSet

# Two samples make a rate; four scrapes leave two after one is late and one fails.
SCRAPES_IN_A_WINDOW = 4
# "auto" has an alert fire and clear in about this long, and look no further back than that.
AUTO_SECONDS, AUTO_LOOK_BACK_SECONDS = 6, 30
COUNTERS = ("_total", "_count", "_sum", "_bucket")
ADD_UP_SAMPLES = ("count_over_time", "sum_over_time")
CLOCK = ("time", "timestamp", "ts_of_")


@dataclass(frozen=True)
class Pace:
    """How fast a drill runs."""

    factor: float | Literal["auto"]
    interval: float
    rate: float


def obstacle(rule: Rule) -> str | None:
    """Why a rule cannot keep its meaning in a shorter time."""
    for name in promql.functions_in(rule.tree):
        if name.startswith(CLOCK):
            return f"it reads the clock with {name}()"
    nodes = promql.nodes(rule.tree)
    if any(at.at for node in nodes if (at := getattr(node, "at", None))):
        return "it names a time with @"
    ranged = sum(
        _is_earlier_count(it.vector_selector)
        for it in nodes
        if isinstance(it, syntax.MatrixSelector)
    )
    if sum(map(_is_earlier_count, promql.selectors_in(rule.tree))) > ranged:
        return "it reads a counter at an offset, in place of increase()"
    return None


def _is_earlier_count(selector: syntax.VectorSelector) -> bool:
    return bool(selector.offset) and (promql.metric_of(selector) or "").endswith(COUNTERS)


def obstacles(rules: RuleSet) -> dict[str, str]:
    """By alert, a sentence on each that cannot be compressed."""
    found, obstacle_of = {}, cache(obstacle)
    for alert in rules.alerts():
        for rule in (*rules.behind([alert.tree]), alert):
            if why := obstacle_of(rule):
                through = f", which {alert.name} reads," * rule.records
                found[alert.name] = f"{rule.where}{through} cannot be compressed: {why}."
    return found


def compress(rules: Sequence[Rule], pace: Pace, also_read: Sequence[str] = ()) -> list[Rule]:
    """The alerts, and the recording rules that they or the queries in `also_read` need."""
    whole = RuleSet(rules)
    if refused := obstacles(whole):
        left_out = ", ".join(f'"!{name}"' for name in refused)
        raise BadInput(
            f"{next(iter(refused.values()))} To leave out all such alerts, put this in [monitor] "
            f"alerts: {left_out}. To keep every window, take out `compress`."
        )
    chains = [[alert, *whole.behind([alert.tree])] for alert in whole.alerts()]
    chains += (whole.behind([promql.parse(query)]) for query in also_read)
    factors = _factors(whole, list(filter(None, chains)), pace)
    lengths = {rule: _shortest(rule, factor, pace) for rule, factor in factors.items()}
    events = {rule: whole.least_events(rule) for rule in factors}
    windows = {rule: set(_windows(rule)) for rule in factors}
    for chain in filter(None, chains):
        least = max(events[rule] for rule in chain) / pace.rate
        for rule in chain:
            for was in windows[rule]:
                lengths[rule][was] = max(lengths[rule][was], min(was, _rounded(min(was, least))))
    while any([_keep_order([lengths[it] for it in chain]) for chain in chains]):  # noqa: C419
        pass
    return [_compressed(it, lengths[it], factors[it], pace) for it in rules if it in factors]


def _factors(rules: RuleSet, chains: Sequence[Sequence[Rule]], pace: Pace) -> dict[Rule, float]:
    """Rules that read one another share one."""

    def needed(rule: Rule) -> float:
        if pace.factor != "auto":
            return pace.factor
        to_fire_and_clear = (rule.waits() + rules.lingers(rule)) / AUTO_SECONDS
        return max(1, to_fire_and_clear, rules.looks_back(rule) / AUTO_LOOK_BACK_SECONDS)

    factors: dict[Rule, float] = {}
    for chain in chains:
        factors |= dict.fromkeys(chain, needed(chain[0]))
    while uneven := [it for it in chains if len({factors[rule] for rule in it}) > 1]:
        for chain in uneven:
            factors |= dict.fromkeys(chain, max(factors[rule] for rule in chain))
    return factors


def _windows(rule: Rule) -> Iterator[float]:
    return filter(None, (seconds(getattr(it, "range", None)) for it in promql.nodes(rule.tree)))


def _shortest(rule: Rule, factor: float, pace: Pace) -> dict[float, float]:
    offsets = (abs(seconds(getattr(it, "offset", None))) for it in promql.nodes(rule.tree))
    floor = SCRAPES_IN_A_WINDOW * pace.interval
    durations = filter(None, [*_windows(rule), *offsets, *map(rule.waits, WAITS)])
    return {was: min(was, _rounded(max(was / factor, floor))) for was in durations}


def _rounded(length: float) -> float:
    return math.ceil(round(length * 1000, 3)) / 1000


def _keep_order(chain: Sequence[dict[float, float]]) -> bool:
    """Lengthen each duration that a shorter one has passed. Returns whether there was any."""
    changed, least = False, 0.0
    holding = defaultdict(list)
    for lengths in chain:
        for was in lengths:
            holding[was].append(lengths)
    for was, holders in sorted(holding.items()):
        least = max(least, *(lengths[was] for lengths in holders))
        for lengths in holders:
            changed |= lengths[was] < least
            lengths[was] = least
    return changed


def _compressed(rule: Rule, lengths: Mapping[float, float], factor: float, pace: Pace) -> Rule:
    expr = _Compressor(lengths, factor, pace.interval).write(rule.tree)
    changed = {was: now for was, now in sorted(lengths.items()) if now != was}
    return replace(rule, expr=expr, compressed=changed)


@dataclass(frozen=True)
class _Compressor(promql.Writer):
    lengths: Mapping[float, float]
    factor: float
    interval: float

    def duration(self, length: float) -> float:
        return self.lengths[length]

    def step(self, node: syntax.SubqueryExpr) -> float:
        was = seconds(node.step)
        return min(was, _rounded(max(was / self._shortening(node), self.interval)))

    def call(self, node: syntax.Call, arguments: list[str]) -> str:
        name, first = node.func.name, next(map(promql.unwrapped, node.args), None)
        if not isinstance(first, syntax.MatrixSelector | syntax.SubqueryExpr):
            return super().call(node, arguments)
        # A counter climbs as fast as in production. A gauge makes the same moves in less time.
        counter = isinstance(first, syntax.MatrixSelector) and (
            promql.metric_of(first.vector_selector) or ""
        ).endswith(COUNTERS)
        by, shortening = 1.0, self._shortening(first)
        if name == "increase" or (name == "delta" and counter):
            by = shortening
        elif name in ADD_UP_SAMPLES:
            stepped = isinstance(first, syntax.SubqueryExpr) and first.step and first
            by = shortening * (self.step(stepped) / seconds(stepped.step) if stepped else 1)
        elif name == "deriv" and not counter:
            by = 1 / self.factor
        elif name == "predict_linear" and not counter and self.factor != 1:
            arguments[1] = f"({arguments[1]}) / {write_number(self.factor)}"
        called = super().call(node, arguments)
        return (
            called if math.isclose(by, 1) else f"({called} * {write_number(float(f'{by:.12g}'))})"
        )

    def _shortening(self, node: syntax.MatrixSelector | syntax.SubqueryExpr) -> float:
        return seconds(node.range) / self.duration(seconds(node.range))
