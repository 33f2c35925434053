"""A ComfyUI workflow in API format, and the inputs that each shot fills in."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from forge.assets.renderers import tracing
from forge.assets.renderers.tracing import Place
from forge.assets.shots import column_name
from forge.errors import BadInput
from forge.store import read_json

ALWAYS_GIVEN = ("prompt", "seed", "shot_id")
REFERENCES = ("reference", *(f"reference_{it}" for it in range(2, 10)))
WORKFLOW_MB = 32
MOST_NODES = 5000


class Binding(NamedTuple):
    column: str
    node: str
    input: str


@dataclass(frozen=True)
class Workflow:
    graph: Mapping[str, Any]
    bindings: tuple[Binding, ...]
    output_node: str | None
    negatives: tuple[Place, ...] = ()

    @property
    def by_column(self) -> list[Binding]:
        """The bindings that a shot's own columns fill."""
        return [it for it in self.bindings if it.column not in ALWAYS_GIVEN]

    def value(self, binding: Binding, values: Mapping[str, Any]) -> Any:
        column, node, name = binding
        own = self.graph[node]["inputs"][name]
        return _like(own, values[column], f"{column} ({node}.{name})") if column in values else own

    def filled(self, values: Mapping[str, Any], negative: str = "") -> dict[str, Any]:
        """The graph for one shot. An empty cell leaves the workflow's own value.

        `negative` is added to the negative prompt that is there.
        """
        graph = {node: {**it, "inputs": dict(it["inputs"])} for node, it in self.graph.items()}
        for binding in self.bindings:
            if binding.column in values:
                graph[binding.node]["inputs"][binding.input] = self.value(binding, values)
        for node, name in self.negatives if negative else ():
            own = it.strip(" ,") if isinstance(it := graph[node]["inputs"][name], str) else ""
            # A bound `negative` column is in both.
            both = (
                [negative] if negative.startswith(f"{own},") or negative == own else [own, negative]
            )
            graph[node]["inputs"][name] = ", ".join(filter(None, both))
        return graph


def load_workflow(path: Path, binds: Sequence[str], output_node: str | None) -> Workflow:
    try:
        return _load(path, binds, output_node)
    except tracing.TooTangled:
        raise BadInput(
            f"{path}: its prompts take more than {tracing.MOST_STEPS:,} links to trace, which is "
            "the limit. Remove the nodes that the picture does not need."
        ) from None


def _load(path: Path, binds: Sequence[str], output_node: str | None) -> Workflow:
    graph = _graph(path)
    bindings = [_binding(text, graph, path) for text in binds]
    if output_node is not None and output_node not in graph:
        raise BadInput(f"--output-node: {path} has no node {output_node}. It has {_nodes(graph)}.")
    savers = [node for node, spec in graph.items() if spec["class_type"].startswith("Save")]
    if output_node is None and len(savers) > 1:
        raise BadInput(f"{path} saves at nodes {', '.join(savers)}. Choose one with --output-node.")
    output_node = output_node or next(iter(savers), None)
    used, bound = tracing.feeding(graph, output_node), {it.column for it in bindings}
    if "prompt" not in bound:
        bindings += [Binding("prompt", *place) for place in _prompt_inputs(used, path)]
    taken = {(it.node, it.input) for it in bindings}
    if "seed" not in bound:
        # ComfyUI answers an unchanged graph from its cache, so the seed must reach it.
        bindings += [Binding("seed", *it) for it in tracing.seeds(used) if it not in taken]
    prompts = {(it.node, it.input) for it in bindings if it.column == "prompt"}
    named = [(it.node, it.input) for it in bindings if it.column == "negative"]
    # With no guidance, one text often stands for both.
    traced = [
        it for places in tracing.texts(used, "negative") for it in places if it not in prompts
    ]
    return Workflow(graph, tuple(bindings), output_node, tuple(dict.fromkeys(named or traced)))


def require_columns(workflow: Workflow, columns: Collection[str]) -> None:
    known = [*ALWAYS_GIVEN, *sorted(columns)]
    for binding in workflow.bindings:
        if binding.column not in (*known, *REFERENCES):
            raise BadInput(
                f"--bind: no shot has a column {binding.column}. Use {', '.join(known)}."
            )


def _graph(path: Path) -> dict[str, Any]:
    graph = read_json(path, WORKFLOW_MB)
    if isinstance(graph, dict) and isinstance(graph.get("nodes"), list):
        raise BadInput(
            f"{path} is in the format of ComfyUI's editor, which its API does not take. Open it in "
            "ComfyUI and choose Export (API) from the Workflow or File menu; in older releases, "
            "turn on the dev mode options and choose Save (API Format)."
        )
    if isinstance(graph, dict) and isinstance(graph.get("prompt"), dict):  # a whole request
        graph = graph["prompt"]
    if not isinstance(graph, dict) or not graph:
        raise BadInput(f"{path} is not a ComfyUI workflow. Save one with Export (API).")
    if len(graph) > MOST_NODES:
        raise BadInput(f"{path} has more than {MOST_NODES} nodes, which is the limit.")
    for node, spec in graph.items():
        fields = spec if isinstance(spec, dict) else {}
        if not (
            isinstance(fields.get("class_type"), str) and isinstance(fields.get("inputs"), dict)
        ):
            raise BadInput(
                f"{path}: {node} has no class_type or inputs. Save it with Export (API)."
            )
    return graph


def _binding(text: str, graph: Mapping[str, Any], path: Path) -> Binding:
    column, _, target = (part.strip() for part in text.partition("="))
    node, _, name = target.partition(".")
    name = name.removeprefix("inputs.")
    if not (column and node and name):
        raise BadInput(f"--bind {text}: write COLUMN=NODE.INPUT, such as prompt=6.text.")
    if node not in graph:
        raise BadInput(f"--bind {text}: {path} has no node {node}. It has {_nodes(graph)}.")
    if name not in (inputs := graph[node]["inputs"]):
        nearest = ", ".join(difflib.get_close_matches(name, inputs, n=10, cutoff=0))
        raise BadInput(f"--bind {text}: node {node} has no input {name}. It has {nearest}.")
    return Binding(column_name(column), node, name)


def _prompt_inputs(graph: Mapping[str, Any], path: Path) -> list[Place]:
    """Both halves of a refiner get it. Of two texts that one sampler mixes, only one can."""
    found = tracing.texts(graph, "positive")
    for places in found:
        # An encoder's two inputs are one text, even where they differ.
        mixed = {
            ((node, "" if tracing.TEXTS.fullmatch(name) else name), graph[node]["inputs"][name])
            for node, name in places
        }
        if all(len(set(it)) > 1 for it in zip(*mixed, strict=True)):
            choices = " or ".join(f"--bind prompt={node}.{name}" for node, name in places)
            raise BadInput(f"{path} mixes several texts. Say which is the prompt: {choices}.")
    if not found:
        raise BadInput(
            f"Say where the prompt goes, as in --bind prompt=6.text. {path} has {_nodes(graph)}."
        )
    return list(dict.fromkeys(place for places in found for place in places))


def _nodes(graph: Mapping[str, Any]) -> str:
    return ", ".join(f"{node} ({spec['class_type']})" for node, spec in list(graph.items())[:30])


def _like(current: Any, value: Any, what: str) -> Any:
    """A CSV holds only text, so a cell takes the type of the input that it replaces."""
    if isinstance(current, str):
        return str(value)
    if not isinstance(value, str) or not isinstance(current, int | float):
        return value
    try:
        if isinstance(current, bool):
            return {"true": True, "false": False}[value.lower()]
        return int(value) if value.lstrip("-").isdecimal() else float(value)
    except (KeyError, ValueError):
        raise BadInput(f"{what} takes a value like {current}, not {value!r}.") from None
