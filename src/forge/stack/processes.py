"""Start processes, and later stop them and all they started, and nothing else.

Each child is written down with its start time and a random tag that its descendants inherit in
their environment. So another process can stop them after a crash without trusting a bare pid.
"""

import json
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

from forge.masking import Masker
from forge.stack.disk import DiskLimit, DiskMeter
from forge.stack.docker_engine import Container
from forge.stack.process_table import TAG, ProcessTable
from forge.timeline.clock import boot

CHECK_SECONDS = 0.2
GRACE_SECONDS = 2.0
KILL_WAIT_SECONDS = 10.0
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
            if same and _alive(found):
                return found
        return None

    def family(self, table: ProcessTable | None = None) -> list[psutil.Process]:
        table = table or ProcessTable()
        roots = [self.process(), *(table.tagged(self.tag) if self.tag else [])]
        members = table.descendants(filter(None, roots))
        return [member for member in members if member.pid != os.getpid() and _alive(member)]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold the whole family still, so that its files can be read in one consistent state."""
        if self.container:
            with self.container.paused():
                yield
            return
        held: set[psutil.Process] = set()
        try:
            while running := set(self.family()) - held:
                held |= running
                _signal(sorted(running, key=_age), signal.SIGSTOP)
            yield
        finally:
            # Parents stop first and go on last, so that a shell never sees its job stopped.
            _signal(sorted(held, key=_age, reverse=True), signal.SIGCONT)

    def stop(self, grace: float = 0) -> None:
        family = self.family()
        if grace and self.container:
            self.container.ask_to_stop(grace)
            _wait(family, LAST_WORDS_SECONDS)
        elif grace:
            # bwrap would take the whole sandbox down at once, leaving no time to shut down.
            _signal([member for member in family if not _is_bwrap(member)], signal.SIGTERM)
            _wait(family, grace)
            family = [*family, *self.family()]
        deadline = time.monotonic() + KILL_WAIT_SECONDS
        while family and time.monotonic() < deadline:
            _signal(family, signal.SIGKILL)
            _wait(family, 1)
            family = [*filter(_alive, family), *self.family()]
        if self.container:
            self.container.remove()


class Child:
    """A process that this one started, written down in `registry` until it is stopped."""

    def __init__(self, registry: Path, launch: Launch, nice: bool = False, **popen: Any) -> None:
        tag = os.urandom(16).hex()
        self._copier: threading.Thread | None = None
        registry.mkdir(parents=True, exist_ok=True)
        self._entry = registry / f"{tag}.json"
        # The tag goes down first: a crash during the start still leaves a way to find the child.
        self._entry.touch()
        argv = [NICE, "-n", str(NICENESS), *launch.argv] if nice else launch.argv
        with (launch.stdin or Path(os.devnull)).open("rb") as stdin:
            options: dict[str, Any] = {"stdin": stdin, "start_new_session": True} | popen
            self.popen: subprocess.Popen[bytes] = subprocess.Popen(
                argv, env={**launch.env, TAG: tag}, cwd=launch.cwd, **options
            )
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

    @property
    def exit_code(self) -> int | None:
        return self.popen.poll()

    def descendants(self, table: ProcessTable) -> list[psutil.Process]:
        """With itself. Quicker than its family, and without those that have left it."""
        with suppress(psutil.Error):
            return table.descendants([psutil.Process(self.popen.pid)])
        return []

    def finish(self, seconds: float, check: Callable[[], str | None] = lambda: None) -> int | str:
        """Its exit code, or why it was stopped first: time, or what `check` returned.

        Either way, nothing that it started is left running.
        """
        now = time.monotonic()
        deadline, next_check = now + seconds, now + CHECK_SECONDS
        try:
            while (code := self.exit_code) is None:
                if (now := time.monotonic()) > deadline:
                    return f"ran past its limit of {seconds:.4g} s"
                if now > next_check:
                    next_check = now + CHECK_SECONDS
                    if reason := check():
                        return reason
                time.sleep(0.005)
            return code
        finally:
            self.stop()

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
        self.popen.poll()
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


def _alive(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has ended shows as a zombie while the others hold its ports.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.Error:
        return False


def _started(process: psutil.Process, since_boot: str) -> float:
    if not since_boot:
        return process.create_time()
    after_name = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2]
    return int(after_name.split()[19])


def _age(process: psutil.Process) -> tuple[float, int]:
    return process.create_time(), process.pid


def _is_bwrap(process: psutil.Process) -> bool:
    try:
        return process.name() == "bwrap"
    except psutil.Error:
        return False


def _signal(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _wait(processes: Sequence[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.005)


def ending(outcome: int | str) -> str:
    return outcome if isinstance(outcome, str) else f"exited with code {outcome}"
