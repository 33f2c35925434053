"""Every process on the machine, by its parent and by the tag in its environment."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

import psutil

TAG = "INVOCATION_ID"
_TAGGED = re.compile(rb"(?:^|\0)%s=([^\0]*)" % TAG.encode())


class ProcessTable:
    """Reading them all is costly, so several searches can share one."""

    def descendants(self, roots: Iterable[psutil.Process]) -> list[psutil.Process]:
        """With the roots."""
        found = list(seen := dict.fromkeys(roots))
        for process in found:
            children = _alive(self._by_parent.get(process.pid, ()), _parent, process.pid)
            found += (new := [it for it in children if it not in seen])
            seen |= dict.fromkeys(new)
        return found

    def tagged(self, tag: str) -> list[psutil.Process]:
        return list(_alive(self._by_tag.get(tag, ()), _tag, tag))

    @cached_property
    def _by_parent(self) -> dict[object, list[int]]:
        return _grouped(_parent)

    @cached_property
    def _by_tag(self) -> dict[object, list[int]]:
        return _grouped(_tag)


def _grouped(key: Callable[[int], object]) -> dict[object, list[int]]:
    groups: dict[object, list[int]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError, IndexError):
            groups.setdefault(key(pid), []).append(pid)
    return groups


def _alive(
    pids: Iterable[int], key: Callable[[int], object], was: object
) -> Iterator[psutil.Process]:
    """Each is read again once psutil knows it, since its id may have gone to a stranger."""
    for pid in pids:
        with suppress(psutil.Error, OSError, IndexError):
            process = psutil.Process(pid)
            if key(pid) == was:
                yield process


def _parent(pid: int) -> int:
    if not psutil.LINUX:
        return psutil.Process(pid).ppid()
    return int(_read(pid, "stat").rpartition(b")")[2].split(None, 2)[1])


def _tag(pid: int) -> str | None:
    if not psutil.LINUX:
        return psutil.Process(pid).environ().get(TAG)
    found = _TAGGED.search(_read(pid, "environ"))
    return os.fsdecode(found[1]) if found else None


def _read(pid: int, name: str) -> bytes:
    """Several times quicker than psutil, which was most of the supervisor's CPU time."""
    with open(f"/proc/{pid}/{name}", "rb", 0) as file:  # noqa: PTH123
        return file.read()
