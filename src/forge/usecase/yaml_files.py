"""YAML as Prometheus reads it: every value stays text, so `severity: no` is no boolean."""

from pathlib import Path
from typing import Any

import yaml

from forge.errors import BadInput
from forge.store import read_text, unseen


class _TextLoader(yaml.SafeLoader):
    pass


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
# Compose's tags for merging files.
for _tag in ("!reset", "!override"):
    _TextLoader.add_constructor(_tag, lambda _, node: None)


def read_documents(path: Path) -> list[Any]:
    """Those that are not empty."""
    text = read_text(path)
    try:
        return [it for it in yaml.load_all(text, _TextLoader) if it is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{path}{line}: not valid YAML: {error.problem}.{unseen(text)}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: not valid YAML: {error}.") from None


def read_yaml(path: Path) -> Any:
    if len(documents := read_documents(path)) > 1:
        raise BadInput(f"{path} holds {len(documents)} YAML documents. Keep one.")
    return documents[0] if documents else None
