"""Messages about what a user wrote: the file, the key, and the nearest thing that exists."""

import json
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from forge.errors import BadInput
from forge.store import read_toml

Model = TypeVar("Model", bound=BaseModel)


def suggest(name: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    if nearest := get_close_matches(name, known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(known)}." if known else "There is none to choose from."


def require_known(where: str, what: str, name: str, choices: Iterable[str]) -> None:
    known = list(choices)
    if name not in known:
        raise BadInput(f'{where}: there is no {what} "{name}". {suggest(name, known)}')


def require_path(where: str, path: Path, folder: bool = False) -> None:
    if not (path.is_dir() if folder else path.is_file()):
        raise BadInput(f"{where}: there is no {'folder' if folder else 'file'} {path}.")


def read_model(path: Path, model: type[Model]) -> Model:
    return validated(path, model, read_toml(path))


def validated(path: Path, model: type[Model], document: object) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as invalid:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        errors = sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        first = errors[0]
        key = ".".join(str(part) for part in first["loc"] if part != "[key]")
        if first["type"] == "extra_forbidden":
            nearest = suggest(str(first["loc"][-1]), _keys_at(model, first["loc"][:-1]))
            problem = f"unknown key {key}. {nearest}"
        elif first["type"] == "missing":
            problem = f"{key} is missing. Add it."
        elif first["type"] == "list_type" and isinstance(first["input"], str):
            problem = f"{key}: write a list, in brackets: {json.dumps([first['input']])}."
        elif first["type"] in ("float_type", "int_type") and isinstance(first["input"], str):
            problem = f"{key}: write a number, with no quotes and no unit."
        else:
            problem = f"{key}: {first['msg'].removeprefix('Value error, ')}."
        raise BadInput(f"{path}: {problem}") from None


def _keys_at(model: type[BaseModel], location: Sequence[int | str]) -> list[str]:
    held: Any = model
    for part in location:
        if isinstance(held, type) and issubclass(held, BaseModel):
            held = held.model_fields[str(part)].annotation
            if type(None) in get_args(held):
                held = get_args(held)[0]
        else:
            held = get_args(held)[-1]
    return list(held.model_fields)
