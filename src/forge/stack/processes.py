"""A stack's processes, which outlive the command that starts them, and their limits.

Each child is written down with its start time and its tag. So another process can stop it, and its
container, after a crash without trusting a bare pid.
"""

import json
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

from forge.masking import Masker
from forge.processes.family import GRACE_SECONDS, Family, alive, send, wait
from forge.processes.process import Process, new_tag
from forge.processes.table import ProcessTable
from forge.stack.disk import DiskLimit, DiskMeter
from forge.stack.docker_engine import Container
from forge.timeline.clock import boot

MOST_PROCESSES, MOST_THREADS = 1000, 8192
# For the end of a stopped container's output to reach its log.
LAST_WORDS_SECONDS = 0.2
# Responders' code yields the CPU to the monitor and the load, so burning it cannot blind them.
NICENESS = 10
NICE = shutil.which("nice", path=os.defpath) or "nice"


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    # What must not reach its log.
    masker: Masker = field(default_factory=Masker)
    container: Container | None = None
    disk: DiskLimit | None = None
    stdin: Path | None = None


@dataclass(frozen=True)
class Identity:
    pid: int
    started: float
    tag: str = ""
    container: Container | None = None
    # The boot that `started` counts from. With none it is Unix time, which a clock's step moves.
    boot: str = ""

    @classmethod
    def of(cls, pid: int, tag: str = "") -> "Identity":
        return cls(pid, _started(psutil.Process(pid), boot()), tag, boot=boot())

    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error, OSError):
            found = psutil.Process(self.pid)
            same = self.boot in ("", boot()) and abs(_started(found, self.boot) - self.started) < 1
            if same and alive(found):
                return found
        return None

    def family(self, table: ProcessTable | None = None) -> list[psutil.Process]:
        return Family(self.process(), self.tag).members(table)

    def paused(self) -> AbstractContextManager[None]:
        """Hold the whole family still, so that its files can be read in one consistent state."""
        return (self.container or Family(self.process(), self.tag)).paused()

    def stop(self, grace: float = 0) -> None:
        members = self.family() if grace else []
        if grace and self.container:
            self.container.ask_to_stop(grace)
            wait(members, LAST_WORDS_SECONDS)
        elif grace:
            # bwrap would take the whole sandbox down at once, leaving no time to shut down.
            send([member for member in members if not _is_bwrap(member)], signal.SIGTERM)
            wait(members, grace)
        Family(self.process(), self.tag).kill(members)
        if self.container:
            self.container.remove()


class Child(Process):
    """A process that this one started, written down in `registry` until it is stopped."""

    def __init__(self, registry: Path, launch: Launch, nice: bool = False, **options: Any) -> None:
        tag = new_tag()
        self._copier: threading.Thread | None = None
        registry.mkdir(parents=True, exist_ok=True)
        self._entry = registry / f"{tag}.json"
        # The tag goes down first: a crash during the start still leaves a way to find the child.
        self._entry.touch()
        argv = [NICE, "-n", str(NICENESS), *launch.argv] if nice else launch.argv
        with (launch.stdin or Path(os.devnull)).open("rb") as stdin:
            options = {"stdin": stdin, "outlive": True, **options}
            super().__init__(argv, launch.env, launch.cwd, tag=tag, **options)
        self.identity = replace(Identity.of(self.popen.pid, tag), container=launch.container)
        self._limited = bool(launch.container and launch.container.limited)
        self._disk = launch.disk and DiskMeter(launch.disk)
        with suppress(OSError):
            self._entry.write_text(json.dumps(asdict(self.identity)))

    @classmethod
    def logged(cls, registry: Path, launch: Launch, log: Path, **options: Any) -> "Child":
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            if not launch.masker.spellings:
                return cls(registry, launch, stdout=output, stderr=output, **options)
        child = cls(registry, launch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        work = child.popen.stdout, log
        child._copier = threading.Thread(target=launch.masker.copy, args=work, daemon=True)
        child._copier.start()
        return child

    def descendants(self, table: ProcessTable) -> list[psutil.Process]:
        """With itself. Quicker than its family, and without those that have left it."""
        with suppress(psutil.Error):
            return table.descendants([psutil.Process(self.popen.pid)])
        return []

    def over_limits(self, memory_mb: float, table: ProcessTable | None = None) -> str | None:
        """Which of its limits on processes, memory and disk it has passed, if any."""
        family, memory, threads = [], 0, 0
        if container := self.identity.container:
            # The kernel holds a container to its limits, once it has them.
            self._limited = self._limited or container.limit_memory(memory_mb)
        elif len(family := self.identity.family(table)) > MOST_PROCESSES:
            return f"started over its limit of {MOST_PROCESSES:,} processes"
        for member in family:
            with suppress(psutil.Error):
                held = member.memory_info()
                memory += held.rss - getattr(held, "shared", 0)
                threads += member.num_threads()
        if memory / 2**20 > memory_mb:
            return f"used over its limit of {memory_mb:g} MB of memory"
        if threads > MOST_THREADS:
            return f"started over its limit of {MOST_THREADS:,} threads"
        return self._disk.exceeded(it.pid for it in family) if self._disk else None

    def stop(self, grace: float = 0) -> None:
        self.identity.stop(grace)
        self._release()
        if self._copier:
            self._copier.join(GRACE_SECONDS)
        with suppress(OSError):
            self._entry.unlink()


def stop_all(registry: Path) -> None:
    """Stop everything written down in `registry`, whoever started it."""
    # A second pass takes what a supervisor started while the first was stopping it.
    for _ in range(2):
        for entry in registry.glob("*.json"):
            try:
                written = json.loads(entry.read_text())
                container = written.get("container") and Container.read(written["container"])
                identity = Identity(**written | {"container": container})
            except (OSError, ValueError):
                identity = Identity(os.getpid(), 0, entry.stem)
            identity.stop()
            # A folder that has become read-only must not keep the rest running.
            with suppress(OSError):
                entry.unlink()


def _started(process: psutil.Process, since_boot: str) -> float:
    if not since_boot:
        return process.create_time()
    after_name = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2]
    return int(after_name.split()[19])


def _is_bwrap(process: psutil.Process) -> bool:
    try:
        return process.name() == "bwrap"
    except psutil.Error:
        return False
