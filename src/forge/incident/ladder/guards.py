"""Shipped guards: tests kept under the home, which join a use case's CI gate for ladder runs."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter, ValidationError

from forge import home
from forge.errors import BadInput
from forge.incident.ci.gate import CiGate, CiResult
from forge.remediation.damage import first_fault, read_each, set_aside
from forge.store import read_json, read_text, require_version, write_atomic
from forge.usecase.model import UseCase

GUARD_VERSION = 1
GUARD_MB = 4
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
        write_keeping(own / name, self.text)
        about = {"lesson": self.lesson, "path": self.path, "command": self.command}
        document = json.dumps({"guard_version": GUARD_VERSION, **about}, indent=2)
        write_keeping(own / "guard.json", f"{document}\n")
        return own / name


def write_keeping(path: Path, text: str) -> None:
    """People edit guards and drafts, so whatever else has that name is set aside."""
    content = text.encode()
    same = path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
    if path.exists() and not same:
        set_aside(path)
    write_atomic(path, content)


def folder(use_case: UseCase) -> Path:
    return home.home() / "guards" / use_case.name


def shipped(use_case: UseCase, unreadable: list[str] | None = None) -> list[Guard]:
    """One that cannot be read is passed over, and named in `unreadable` or else on stderr."""
    return list(read_each(sorted(folder(use_case).glob("*/guard.json")), _read, unreadable))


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
    text = read_text(file, GUARD_MB)
    if not re.search(rf"(?<![\w-]){re.escape(lesson)}(?![\w-])", text):
        if not (mark := COMMENT_MARKS.get(file.suffix.lower())):
            raise BadInput(f"{file} does not name its lesson. Add a comment `lesson: {lesson}`.")
        text = f"{text.rstrip()}\n\n\n{mark} lesson: {lesson}\n"
    taken = {guard.path for guard in shipped(use_case) if guard.lesson != lesson}
    path = PurePosixPath(at) if at else _free_place(use_case, file.name, taken)
    if not _inside(path):
        raise BadInput(f"--at {at}: give the test's path inside the workspace.")
    if str(path) in taken or (use_case.source / path).exists():
        raise BadInput(f"--at {at}: the workspace, or another guard, already has that path.")
    return Guard(lesson, str(path), text, list(command))


def tests_folder(use_case: UseCase) -> str:
    folders = (it for it in use_case.spec.workspace.protected if (use_case.source / it).is_dir())
    return next(folders, ".")


def _read(file: Path) -> Guard:
    require_version(about := read_json(file, 1), "guard_version", GUARD_VERSION, file)
    try:
        guard = TypeAdapter(Guard).validate_python(about | {"text": ""})
    except ValidationError as error:
        raise BadInput(f"{file}: {first_fault(error)}. Mend it, or ship it again.") from None
    printable = "".join([guard.path, guard.lesson]).isprintable()
    if not (printable and _inside(path := PurePosixPath(guard.path))):
        raise BadInput(f"{file}: path: give the test's path inside the workspace.")
    return replace(guard, text=read_text(file.with_name(path.name), GUARD_MB))


def _inside(path: PurePosixPath) -> bool:
    outside = path.is_absolute() or {"..", ".git"} & set(path.parts)
    return not outside and path.name not in ("", "guard.json")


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
