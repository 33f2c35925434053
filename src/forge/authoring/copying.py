"""A service's files, copied with dummies in place of their secrets."""

import os
import re
import shutil
from pathlib import Path

from forge import dummies
from forge.authoring.survey.files import Files
from forge.errors import BadInput
from forge.store import DEEPEST, read_bytes

OF_TESTS = re.compile(
    r"(^|/)(tests?|t|spec|__tests__|testdata|fixtures)/|(^|/)(test_|tests?\.)|[._](test|spec)\.\w+$"
)
MOST_NAMED = 10


def copy_service(source: Path, files: Files) -> None:
    for name in files.names:
        if name.count("/") > DEEPEST:
            raise BadInput(
                f"{source / name[:60]}... lies over {DEEPEST} folders deep, which is the limit."
            )
    try:
        changed = _copy(source, files)
    except OSError as error:
        raise BadInput(f"Cannot copy {error.filename}: {error.strerror}.") from None
    if changed:
        files.notes.append(
            f"Dummies take the place of the secrets in {listed(changed)}. If the service needs "
            "one, put a value made for testing in app/."
        )


def listed(paths: list[str]) -> str:
    more = len(paths) - MOST_NAMED
    return ", ".join(paths[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def _copy(source: Path, files: Files) -> list[str]:
    found = {it for name in files.names for it in _secrets(name, _searched(source / name))}
    replace, changed = dummies.Dummies(found), []
    for name in files.names:
        (target := files.root / name).parent.mkdir(parents=True, exist_ok=True)
        content = _searched(source / name) if found else b""
        is_store = dummies.KEY_STORE.fullmatch(os.fsencode(name)) and not OF_TESTS.search(name)
        if (safe := b"" if is_store else replace(content)) == content and not is_store:
            shutil.copy(source / name, target, follow_symlinks=False)
        else:
            target.write_bytes(safe)
            shutil.copymode(source / name, target)
            changed.append(name)
    return changed


def _searched(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as file:
        return read_bytes(path) if dummies.is_searched(file.read(8000)) else b""


def _secrets(name: str, content: bytes) -> set[bytes]:
    """Tests make up their own passwords and keys, and check hashes and signatures of them."""
    if OF_TESTS.search(name):
        return {it for it in dummies.secrets_in(content) if dummies.is_issued(it)}
    # A word in quotes may as well be a label, or the name of a page.
    is_code = not Path(name).name.startswith(".env")
    return {
        content[start:end]
        for start, end in dummies.spans(content)
        if not (is_code and content[start - 1] in b"\"'" and dummies.is_words(content[start:end]))
    }
