"""What can be told from a Compose file without Docker. Compose itself has the last word."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forge.errors import BadInput
from forge.yaml_files import read_yaml


@dataclass(frozen=True)
class Outline:
    # None where the file includes others, which may define more.
    services: list[str] | None
    # The files that decide how containers are built and run.
    recipes: list[Path]


def outline(file: Path) -> Outline:
    document = read_yaml(file)
    if not isinstance(document, dict) or not (
        isinstance(document.get("services"), dict)
        or ("include" in document and not document.get("services"))
    ):
        raise BadInput(f"{file}: expected `services:`, as in any Compose file.")
    services: dict[str, Any] = document.get("services") or {}
    recipes = [file]
    for service in services.values():
        build = service.get("build") if isinstance(service, dict) else None
        if isinstance(build, str):
            build = {"context": build}
        if isinstance(build, dict):
            context = file.parent / str(build.get("context", "."))
            dockerfile = context / str(build.get("dockerfile", "Dockerfile"))
            if "\0" in f"{context}{dockerfile}":
                raise BadInput(f"{file}: a path under `build:` holds a NUL character.")
            recipes += [dockerfile, context / ".dockerignore"]
    names = None if "include" in document else list(services)
    return Outline(names, [path.resolve() for path in recipes])
