"""Files as values, so that they can be compared, or sent to a machine that shares no disk."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from forge.errors import BadInput, CannotJudge
from forge.usecase.model import NOT_SOURCE

# relative path -> (mode, content)
FileSet = dict[str, tuple[int, bytes]]
LINK = -1
MOST_BYTES = 512 << 20


def files(root: Path, left_out: Collection[Path] = ()) -> Iterator[Path]:
    """Links are among them, and are not followed."""
    if root.is_file():
        yield root
    for folder, folders, names in os.walk(root):
        here = Path(folder).resolve()
        folders[:], names[:] = (
            sorted(it for it in listed if it not in NOT_SOURCE and here / it not in left_out)
            for listed in (folders, names)
        )
        paths = (Path(folder, name) for name in (*names, *folders))
        yield from (path for path in paths if path.is_file() or path.is_symlink())


def pack(top: Path, roots: Iterable[Path] = (), left_out: Collection[Path] = ()) -> FileSet:
    """The files in `roots`, or else all in `top`, named from `top`.

    A link within its root stays a link, and one that leads out is taken as the file it names.
    """
    packed: FileSet = {}
    size = 0
    for root in list(roots) or [top]:
        for path in files(root, left_out):
            name = str(path.relative_to(top))
            if path != root and path.is_symlink() and path.resolve().is_relative_to(root.resolve()):
                packed[name] = (
                    LINK,
                    os.fsencode(os.path.relpath(path.resolve(), path.parent.resolve())),
                )
            if name in packed or not path.is_file():
                continue
            if (size := size + path.stat().st_size) > MOST_BYTES:
                raise BadInput(
                    f"{root} takes what must be sent past {MOST_BYTES >> 20} MB. Install it on "
                    "every node, and name it by its absolute path."
                )
            packed[name] = path.stat().st_mode & 0o777, path.read_bytes()
    return packed


def unpack(packed: FileSet, top: Path) -> None:
    top.mkdir(parents=True, exist_ok=True)
    for name, (mode, content) in packed.items():
        if not (path := top / name).resolve().is_relative_to(top.resolve()):
            raise CannotJudge(f"A worker sent the file {name}, which lies outside {top}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if mode == LINK:
            path.symlink_to(os.fsdecode(content))
        else:
            path.write_bytes(content)
            path.chmod(mode)
