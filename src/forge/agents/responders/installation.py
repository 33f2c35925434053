"""Where an agent's program is, and what else must be in the sandbox for it to start."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from forge.errors import BadInput
from forge.stack.sandbox.policy import SYSTEM_PATH

# A folder that holds one of these is an installation, and all of it belongs to its programs.
MARKS = ("conda-meta", "_internal")


def find_program(word: str, packaged: bool = False) -> tuple[str, tuple[Path, ...]]:
    """How to name a program inside the sandbox, and what to mount.

    A `packaged` one came from its makers, so the files around it are its own and not the user's.
    """
    if (
        not packaged
        and "/" not in word
        and (word in ("submit", "ops", "python") or shutil.which(word, path=SYSTEM_PATH))
    ):
        return word, ()
    asked = str(Path(word).expanduser().absolute()) if "/" in word else word
    if not (found := shutil.which(asked) or shutil.which(asked, path=SYSTEM_PATH)):
        cause = "is not executable" if Path(word).is_file() else "was not found"
        raise BadInput(f"The agent's program {word} {cause}. Install it, or give its path.")
    program = _followed(Path(found))
    needed = [*_installation(program, packaged), *_interpreter(program)]
    return str(program), tuple(dict.fromkeys(it for it in needed if not _shared(it)))


def _followed(program: Path) -> Path:
    program = Path(os.path.abspath(program))  # noqa: PTH100 (a link must keep its own name)
    # An environment's Python is a link that knows its environment only by its own path.
    return program if (program.parent.parent / "pyvenv.cfg").exists() else program.resolve()


def _installation(program: Path, packaged: bool) -> list[Path]:
    root = program.parent.parent if program.parent.name == "bin" else program.parent
    if (root / "pyvenv.cfg").exists():
        return [root, (root / "bin/python").resolve().parents[1]]
    # The outermost, since pnpm keeps a package's dependencies beside it and not within it.
    if modules := [folder for folder in program.parents if folder.name == "node_modules"]:
        return [modules[-1], *_on_path("node")]
    if not (packaged or any((root / mark).is_dir() for mark in MARKS)):
        return [program]
    # What lies directly in the home is the user's: ~/.local, ~/Downloads, or ~/.codex with its key.
    own_folder = root.name.startswith(program.stem)
    if _shared(root) or (root.parent == Path.home() and not own_folder):
        return [program]
    return [root]


def _interpreter(program: Path) -> Iterator[Path]:
    first = ""
    with suppress(PermissionError), program.open("rb") as file:
        first = os.fsdecode(file.readline(500))
    words = [it for it in first[2:].split() if not it.startswith("-")] if first[:2] == "#!" else []
    if words[1:] and words[0].endswith("/env"):
        yield from _on_path("node") if words[1] == "node" else ()
    elif words and Path(words[0]).is_file() and not words[0].startswith(("/bin/", "/usr/bin/")):
        yield from _installation(_followed(Path(words[0])), packaged=True)


def _on_path(name: str) -> list[Path]:
    if not (found := shutil.which(name)):
        return []
    # Conda's programs need the libraries beside them.
    program = Path(found).resolve()
    return [program, *(it for it in program.parents[1:2] if (it / "conda-meta").is_dir())]


def _shared(path: Path) -> bool:
    """Whether much else lives there too."""
    return len(path.parts) < 3 or path == Path("/usr/local") or Path.home().is_relative_to(path)
