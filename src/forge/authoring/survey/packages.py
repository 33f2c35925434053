"""What the service's dependencies are listed in, and which of its files git has not brought."""

import re
from pathlib import Path

from forge.authoring.survey.files import Files
from forge.stack.git import history
from forge.stack.git.repository import LFS_POINTER

FOR_TESTS = r"(dev|development|tests?|testing)"
MAIN_LISTS = (
    r"requirements\.txt",
    r"requirements[/_-](prod|production)\.txt",
    r"requirements[/_-](base|common|main)\.txt",
    r"requirements\.in",
)
# What a package manager leaves in a node_modules that it has filled.
MANAGED = (".package-lock.json", ".yarn-integrity", ".yarn-state.yml", ".modules.yaml")


def python_manifests(files: Files) -> list[str]:
    listed = next(filter(None, map(files.matching, MAIN_LISTS)), [])[:1]
    declares = re.search(
        r"(?m)^\s*(dependencies|dynamic)\s*=|^\[tool\.poetry", files.text("pyproject.toml")
    )
    # A list that was exported from a lock does not say which index each package is from.
    if locks := files.matching(r"(uv|poetry|pdm|Pipfile)\.lock"):
        listed = (
            files.matching("Pipfile" if locks == ["Pipfile.lock"] else r"pyproject\.toml") or listed
        )
    others = [
        *["pyproject.toml"] * bool(declares),
        *files.matching("Pipfile"),
        *files.matching(r"setup\.py"),
    ]
    if not (main := listed or others[:1]):
        for name in files.matching(r".+/(requirements\.txt|Pipfile)")[:1]:
            if not name.startswith("doc"):
                files.notes.append(
                    f"{name} is not at the top. If it is needed, set [workspace] requirements."
                )
        return []
    return main + files.matching(
        rf"requirements[/_.-]{FOR_TESTS}\.txt|{FOR_TESTS}[_-]requirements\.txt"
    )


def python_version(files: Files) -> str | None:
    """The image's, where no file says it that each revision is asked for."""
    found = re.findall(r"(?im)^FROM\s+(?:\S*/)?python:(3\.\d+)", files.text("Dockerfile"))
    return found[-1] if found and not files.matching(r"\.python-version|runtime\.txt") else None


def uses_npm(files: Files, source: Path) -> bool:
    """A node_modules that was filled by hand is taken as it is."""
    modules, package = source / "node_modules", files.package
    by_hand = modules.is_dir() and not any((modules / it).exists() for it in MANAGED)
    asks = any(map(package.get, ("dependencies", "devDependencies", "workspaces")))
    return not by_hand and bool(asks or files.matching(r"pnpm-workspace\.yaml"))


def note_what_is_missing(files: Files, source: Path) -> None:
    if empty := history.missing_submodules(source):
        files.notes.append(
            f"The submodule {', '.join(empty)} is not checked out, so app/ lacks it. Run `git "
            "submodule update --init --recursive`, and `forge init` again."
        )
    if "filter=lfs" in files.text(".gitattributes"):
        for name in [it for it in files.names if files.text(it).startswith(LFS_POINTER)][:1]:
            files.notes.append(
                f"{name} is a Git LFS pointer. Run `git lfs pull`, and `forge init` again."
            )
