"""Where a ComfyUI graph takes its prompts and seeds, by the links that lead from its samplers."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

Graph = Mapping[str, Any]
Place = tuple[str, str]  # a node, and one of its inputs
TEXTS = re.compile(r"text(?:_[gl])?|clip_[gl]|t5xxl|llama|prompt|user_prompt")
# The input of a node that only holds a value.
VALUES = re.compile(r"(?i)value|text|string|prompt|int|number|seed")
# What guiders and some samplers call their two inputs.
OTHER_NAMES = {"positive": ("conditioning", "cond1"), "negative": ("neg_conditioning",)}
SAMPLING = re.compile(r"sampler|guider", re.IGNORECASE)
MOST_STEPS = 100_000


class TooTangled(Exception):
    pass


def feeding(graph: Graph, output: str | None) -> Graph:
    """The nodes that the picture depends on."""
    found, waiting = {}, [output] if output else list(graph)
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = graph[node]
            waiting += filter(None, (_source(graph, it) for it in graph[node]["inputs"].values()))
    return {node: spec for node, spec in graph.items() if node in found}


def texts(graph: Graph, role: str) -> list[list[Place]]:
    """For each sampler, the inputs that hold its "positive" or its "negative" prompt."""
    samplers = [node for node, spec in graph.items() if SAMPLING.search(spec["class_type"])]
    steps = count()
    # A detailer's prompt is its own, so other nodes count only where no sampler has one.
    for nodes in (samplers, list(graph)):
        if found := [it for node in nodes if (it := list(_from_sampler(graph, node, role, steps)))]:
            return [list(dict.fromkeys(it)) for it in found]
    return []


def seeds(graph: Graph) -> list[Place]:
    """A seed that another node works out is set at the sampler, in place of that link."""
    return list(
        dict.fromkeys(
            _held(graph, (node, name), int) or (node, name)
            for node, spec in graph.items()
            for name, value in spec["inputs"].items()
            if name in ("seed", "noise_seed") and isinstance(value, int | float | list)
        )
    )


def _from_sampler(graph: Graph, node: str, role: str, steps: Iterator[int]) -> Iterator[Place]:
    inputs = graph[node]["inputs"]
    own = OTHER_NAMES[role] if SAMPLING.search(graph[node]["class_type"]) else ()
    for name in (it for it in inputs if it in own or _is_of(role, it)):
        yield from _traced(graph, (node, name), role, steps)
    if not any(_is_of(role, it) for it in inputs):
        # Wrappers pass both prompts in one bundle.
        for name in (it for it in inputs if re.fullmatch(r"\w*(?:pipe|embeds)", it)):
            if source := _source(graph, inputs[name]):
                for own in (it for it in graph[source]["inputs"] if _is_of(role, it)):
                    yield from _traced(graph, (source, own), role, steps)


def _traced(graph: Graph, start: Place, role: str, steps: Iterator[int]) -> Iterator[Place]:
    waiting, seen = [start], set[str]()
    while waiting:
        if next(steps) > MOST_STEPS:
            raise TooTangled
        node, name = place = waiting.pop()
        if held := _held(graph, place, str):
            yield held
        elif (source := _source(graph, graph[node]["inputs"][name])) and source not in seen:
            seen.add(source)
            waiting += ((source, it) for it in reversed(_onward(graph, source, role)))


def _onward(graph: Graph, source: str, role: str) -> list[str]:
    if graph[source]["class_type"] == "ConditioningZeroOut":
        return []
    inputs = graph[source]["inputs"]
    # ControlNet and its kin take both prompts and give both, so the role decides the way on.
    onward = [it for it in inputs if _is_of(role, it)]
    both = any(_is_of("negative", it) for it in inputs)
    if not onward and not (both and role == "negative"):
        onward = [
            it for it in inputs if TEXTS.fullmatch(it) or re.match("cond|string_|text_?\\w$", it)
        ]
    # Of the parts that a node joins, an empty one is no place for the prompt.
    filled = [it for it in onward if TEXTS.fullmatch(it) or inputs[it] != ""]
    return filled or onward[:1]


def _is_of(role: str, name: str) -> bool:
    return bool(re.fullmatch(rf"(?:text_|base_|refiner_)?{role}(?:_prompt|_text|_[gl])?", name))


def _held(graph: Graph, place: Place, kind: type, depth: int = 0) -> Place | None:
    """Where the value is: at this input, or in the primitive that feeds it."""
    value = graph[place[0]]["inputs"][place[1]]
    if isinstance(value, kind):
        return place
    if not (source := _source(graph, value)) or depth > 10:
        return None
    names = [it for it in graph[source]["inputs"] if not it.startswith("control_")]
    if len(names) == 1 and VALUES.fullmatch(names[0]):
        return _held(graph, (source, names[0]), kind, depth + 1)
    return None


def _source(graph: Graph, value: object) -> str | None:
    linked = isinstance(value, list) and len(value) == 2 and str(value[0]) in graph
    return str(value[0]) if linked and isinstance(value, list) else None
