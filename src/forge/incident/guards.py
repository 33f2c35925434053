"""Shipped guards: tests kept under the home, which join a use case's CI gate for ladder runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from forge import home
from forge.errors import BadInput
from forge.incident.ci import CiGate, CiResult
from forge.store import read_json, read_text, require_version, write_atomic, write_json
from forge.usecase.model import UseCase

GUARD_VERSION = 1
COMMENT_MARKS = {
    **dict.fromkeys((".py", ".sh", ".bats", ".rb", ".pl", ".t", ".exs", ".r", ".yml"), "#"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".java", ".kt", ".cs"), "//"),
    **dict.fromkeys((".sql", ".lua"), "--"),
}


@dataclass(frozen=True)
class Guard:
    lesson: str
    # Where the test lies in the workspace while CI runs.
    path: str
    text: str
    # Empty where the use case's own CI commands find the test.
    command: list[str] = field(default_factory=list)

    def folder(self, use_case: UseCase) -> Path:
        return folder(use_case) / self.lesson.replace("/", "%")

    def store(self, use_case: UseCase) -> Path:
        own, name = self.folder(use_case), PurePosixPath(self.path).name
        write_atomic(own / name, self.text)
        about = {"lesson": self.lesson, "path": self.path, "command": self.command}
        write_json(own / "guard.json", {"guard_version": GUARD_VERSION, **about})
        return own / name


def folder(use_case: UseCase) -> Path:
    return home.home() / "guards" / use_case.name


def shipped(use_case: UseCase) -> list[Guard]:
    guards = []
    for file in sorted(folder(use_case).glob("*/guard.json")):
        require_version(about := read_json(file), "guard_version", GUARD_VERSION, file)
        text = read_text(file.with_name(PurePosixPath(about["path"]).name))
        guards.append(Guard(about["lesson"], about["path"], text, about["command"]))
    return guards


def gate(ci: CiGate, commit: str, guards: Sequence[Guard], log: Path) -> CiResult:
    """CI on a commit with these tests laid over it. They are never deployed."""
    if guards:
        tree = ci.repository.with_files(commit, {it.path: it.text.encode() for it in guards})
        commit = ci.repository.commit(tree, commit, "Add the guards")
    return ci.run(commit, log, [guard.command for guard in guards if guard.command])


def from_file(
    use_case: UseCase, lesson: str, file: Path, at: str | None, command: Sequence[str]
) -> Guard:
    """A test as it would ship: where CI finds it, and citing its lesson."""
    text = read_text(file)
    if not re.search(rf"(?<![\w-]){re.escape(lesson)}(?![\w-])", text):
        if not (mark := COMMENT_MARKS.get(file.suffix.lower())):
            raise BadInput(f"{file} does not name its lesson. Add a comment `lesson: {lesson}`.")
        text = f"{text.rstrip()}\n\n\n{mark} lesson: {lesson}\n"
    taken = {guard.path for guard in shipped(use_case) if guard.lesson != lesson}
    path = PurePosixPath(at) if at else _free_place(use_case, file.name, taken)
    if path.is_absolute() or {"..", ".git"} & set(path.parts) or path.name in ("", "guard.json"):
        raise BadInput(f"--at {at}: give the test's path inside the workspace.")
    if str(path) in taken or (use_case.source / path).exists():
        raise BadInput(f"--at {at}: the workspace, or another guard, already has that path.")
    return Guard(lesson, str(path), text, list(command))


def tests_folder(use_case: UseCase) -> str:
    folders = (it for it in use_case.spec.workspace.protected if (use_case.source / it).is_dir())
    return next(folders, ".")


def _free_place(use_case: UseCase, name: str, taken: set[str]) -> PurePosixPath:
    wanted = PurePosixPath(tests_folder(use_case), name)
    if wanted.suffix == ".py":
        # unittest and pytest find a test by its name, and unittest must be able to import it.
        stem = re.sub(r"\W", "_", wanted.stem)
        wanted = wanted.with_stem(stem if stem.startswith("test_") else f"test_{stem}")
    path, number = wanted, 1
    while str(path) in taken or (use_case.source / path).exists():
        number += 1
        first = wanted.name.startswith("test")
        path = wanted.with_stem(f"{wanted.stem}_{number}" if first else f"n{number}_{wanted.stem}")
    return path
