"""YAML as Prometheus reads it: every value stays text, so `severity: no` is no boolean."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from forge.errors import BadInput
from forge.store import DEEPEST, parsed, read_text, too_deep, unseen

YAML_MB = 16
MOST_VALUES = 1_000_000


class _TextLoader(yaml.CSafeLoader):
    pass


def _as_text(loader: _TextLoader, node: Any) -> Any:
    return loader.construct_scalar(node)


for _tag in ("bool", "int", "float", "timestamp", "value", "binary", "set"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_text)
# Compose's tags for merging files.
for _tag in ("!reset", "!override"):
    _TextLoader.add_constructor(_tag, lambda _, node: None)


def read_documents(path: Path) -> list[Any]:
    """Those that are not empty."""
    text = read_text(path, YAML_MB)
    try:
        _measure(yaml.parse(text, _TextLoader), path)
        found = parsed(lambda it: list(yaml.load_all(it, _TextLoader)), text, path)
        return [it for it in found if it is not None]
    except yaml.MarkedYAMLError as error:
        line, problem = "", str(error.problem)
        if mark := error.problem_mark:
            line, found = f", line {mark.line + 1}", text[mark.index : mark.index + 1]
            problem = problem.replace("found character", f"found character {found!r}")
        raise BadInput(f"{path}{line}: not valid YAML: {problem}.{unseen(text)}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: not valid YAML: {error}.") from None


def safe_load(text: str, source: object) -> Any:
    """As `yaml.safe_load`, with its types and its errors, and within the limits."""
    _measure(yaml.parse(text, yaml.SafeLoader), source)
    return parsed(yaml.safe_load, text, source)


def _measure(events: Iterable[yaml.Event], source: object) -> None:
    """Before anything is built, and with each alias counted as all that it stands for."""
    values = letters = 0
    anchored: dict[str | None, tuple[int, int]] = {}
    inside: list[tuple[str | None, int, int]] = []
    for event in events:
        more = 0, 0
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = more = 1, len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _, _ in inside):
                raise BadInput(f"{source}: the alias *{event.anchor} is part of what it names.")
            more = anchored.get(event.anchor, more)
        elif isinstance(event, yaml.CollectionStartEvent):
            inside.append((event.anchor, values, letters))
            more = 1, 0
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, letters_before = inside.pop()
            anchored[anchor] = values - values_before, letters - letters_before
        values, letters = values + more[0], letters + more[1]
        if len(inside) > DEEPEST:
            raise too_deep(source)
        if values > MOST_VALUES or letters > YAML_MB << 20:
            raise BadInput(
                f"{source} holds more than {MOST_VALUES:,} values or {YAML_MB} MB, which is the "
                "limit. An alias counts as all that it stands for."
            )


def read_yaml(path: Path) -> Any:
    if len(documents := read_documents(path)) > 1:
        raise BadInput(f"{path} holds {len(documents)} YAML documents. Keep one.")
    return documents[0] if documents else None
