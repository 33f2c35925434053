"""`forge init`: a short, commented use case around a copy of a service."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from forge.authoring import survey
from forge.authoring.writing import new_folder, render
from forge.errors import BadInput
from forge.stack.git import history
from forge.stack.git.repository import Repository
from forge.usecase import placeholders
from forge.usecase.loading import load_use_case
from forge.usecase.locate import Location
from forge.usecase.model import EDGE_TARGET, UseCase
from forge.usecase.values import URL_PATH

KNOWN = ("python", "data", "host", "port", "metrics_port")
VENDORED = ("node_modules", "vendor")
OF_A_USE_CASE = ("scenarios", "load.py")


@dataclass(frozen=True)
class NewUseCase:
    use_case: UseCase
    files: int
    from_git: bool
    notes: list[str]


def init(folder: Path, source: Path, command: str, path: str = "/") -> NewUseCase:
    folder, source, start = folder.resolve(), source.resolve(), survey.StartCommand.parse(command)
    if not source.is_dir():
        raise BadInput(f"--source: there is no folder {source}.")
    if not re.fullmatch(URL_PATH, path):
        raise BadInput('--path must be a URL path, such as "/products".')
    placeholders.check("--command", [*start.command, *start.env.values()], KNOWN)
    from_git, names = bool(history.tracked_files(source)), _files(source)
    if not names:
        raise BadInput(f"--source: {source} holds no files.")
    with new_folder(folder):
        app = folder / "app"
        for name in names:
            (app / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, app / name, follow_symlinks=False)
        tests = survey.test_command(app)
        notes = [*_gather_requirements(app, tests), *_warnings(start, tests)]
        vendored = [it for it in VENDORED if (source / it).is_dir() and not (app / it).exists()]
        service = re.sub(r"[^a-z0-9]+", "-", source.name.lower()).strip("-")
        values = {
            "service": service if service not in ("", EDGE_TARGET) else "app",
            "start": start,
            "path": path,
            "repository": os.path.relpath(source, folder) if from_git else None,
            "protected": survey.test_folders(app),
            "requirements": (app / "requirements.txt").is_file(),
            "programs": list(map(str, survey.installations(start.command[:1] + (tests or [])[:1]))),
            "vendored": [os.path.relpath(source / name, folder) for name in vendored],
            "tests": tests,
        }
        for template in ("stack.toml", "rules.yml", "load.py"):
            render(folder, template, **values)
        return NewUseCase(load_use_case(Location(folder)), len(names), from_git, notes)


def _files(source: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        found = history.source_files(source, Repository.create(Path(scratch, "git")))
    names = [os.fsdecode(name) for name in found]
    hidden = tuple(f"{folder}/" for folder in forge_folders(names))
    return [name for name in names if not name.startswith(hidden)]


def forge_folders(names: list[str]) -> set[str]:
    """Use cases and runs that lie among a service's files. They hold solutions."""
    paths = set(map(Path, names))
    use_cases = {
        stack.parent
        for stack in paths
        if stack.name == "stack.toml"
        and any(it.is_relative_to(stack.with_name(own)) for it in paths for own in OF_A_USE_CASE)
    }
    timelines = (it for it in paths if it.name == "timeline.jsonl")
    runs = {it.parent for it in timelines if it.with_name("record.json") in paths}
    return {str(folder) for folder in use_cases | runs} - {"."}


def _gather_requirements(app: Path, tests: list[str] | None) -> list[str]:
    file = app / "requirements.txt"
    missing = [] if file.exists() else survey.declared_dependencies(app)
    if tests and "pytest" in tests and not survey.requires(app, "pytest"):
        missing.append("pytest")
    if not missing or file.is_symlink():
        return []
    with file.open("a", encoding="utf-8") as listed:
        listed.write("\n" * bool(listed.tell()) + "".join(f"{line}\n" for line in missing))
    return [f"Added to app/requirements.txt: {', '.join(missing)}."]


def _warnings(start: survey.StartCommand, tests: list[str] | None) -> list[str]:
    warnings = []
    if start.fixed_port:
        warnings.append(
            f"The command names port {start.fixed_port}. If the service listens there, write "
            "{port} in its place: Forge chooses a free one."
        )
    if not tests:
        warnings.append("No tests were found, so CI passes any change. Set [ci] commands.")
    return warnings
