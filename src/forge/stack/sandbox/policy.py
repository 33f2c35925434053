"""What confined code may touch, and what every kind of sandbox must do."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from forge import home
from forge.stack.disk import DISK_MB, DiskLimit
from forge.stack.install.environment import APP as APP
from forge.stack.install.environment import Environment
from forge.stack.install.uv import OWN_PYTHON
from forge.stack.processes import Launch
from forge.usecase.locate import BUNDLED, PACKAGE

DATA, HOME, TMP, VENV = "/srv/data", "/home/app", "/tmp", "/opt/venv"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
LEARNED = ("skills", "guards", "LESSONS.md")
PYTHON = OWN_PYTHON


@dataclass(frozen=True)
class Mount:
    host: Path
    inside: str
    writable: bool = False

    @classmethod
    def in_place(cls, path: Path) -> "Mount":
        return cls(path, str(path))


@dataclass(frozen=True)
class Policy:
    """All that confined code may touch. `scratch` is a private folder for its home and /tmp."""

    folder: Path
    scratch: Path
    mounts: Sequence[Mount] = ()
    path: Sequence[str] = ()
    listens: Sequence[int] = ()
    reaches: Sequence[int] = ()
    terminal: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    # A port that it reaches -> the port outside that its connections go to instead.
    detours: Mapping[int, int] = field(default_factory=dict)
    disk_mb: float = DISK_MB
    # For a service of a running stack: the socket of the router that holds its links, and its name.
    router: str | None = None
    caller: str | None = None
    # Names for its own loopback.
    hosts: Sequence[str] = ()
    # A port in its own network -> one that it listens on or reaches, and for which that stands too.
    usual_ports: Mapping[int, int] = field(default_factory=dict)

    @property
    def entrances(self) -> list[tuple[int, int]]:
        """Each port inside, with the one that it leads to."""
        usual = {inside: it for inside, it in self.usual_ports.items() if it in self.reaches}
        return [*(usual | {it: it for it in self.reaches}).items()]

    @property
    def exits(self) -> list[tuple[int, list[int]]]:
        """Each port that it offers, with those inside on which it may listen for that."""
        usual = self.usual_ports.items()
        return [
            (it, [it, *(inside for inside, port in usual if port == it)]) for it in self.listens
        ]

    @property
    def disk(self) -> DiskLimit:
        written = (it.host for it in self.mounts if it.writable)
        return DiskLimit((self.folder, self.scratch, *written), self.disk_mb)

    def own_mounts(self) -> list[Mount]:
        for name in ("home", "tmp"):
            (self.scratch / name).mkdir(parents=True, exist_ok=True)
        return [
            Mount(self.scratch / "tmp", TMP, writable=True),
            Mount(self.scratch / "home", HOME, writable=True),
            Mount(self.folder, APP, writable=True),
        ]

    def own_file(self, name: str, text: str, inside: str) -> Mount:
        """Not written twice, or an earlier command that reads it would find it empty."""
        if not (path := self.scratch / name).exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return Mount(path, inside)


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def hidden(self) -> tuple[Path, ...]:
        """What no mount may show."""

    def seen(self, mount: Mount) -> str:
        """The path at which code inside finds a mount."""

    def launch(self, policy: Policy, argv: Sequence[str]) -> Launch: ...

    def environment(self, usual: Environment) -> Environment:
        """The use case's Python environment, as one that works in there."""

    def install(self, usual: Environment, say: Callable[[str], None]) -> None:
        """Build that one, where it is another."""

    def trouble(self) -> str | None:
        """Why it can hold nothing just now, if so."""


class OnThisMachine:
    def environment(self, usual: Environment) -> Environment:
        return usual

    def install(self, usual: Environment, say: Callable[[str], None]) -> None:
        pass

    def trouble(self) -> str | None:
        return None


@dataclass(frozen=True)
class Unconfined(OnThisMachine):
    name: str = "none"
    hidden: tuple[Path, ...] = ()

    def seen(self, mount: Mount) -> str:
        return str(mount.host)

    def launch(self, policy: Policy, argv: Sequence[str]) -> Launch:
        return Launch(
            argv, policy_env(self, policy, os.environ.get("PATH", SYSTEM_PATH)), policy.folder
        )


def covered(hidden: Sequence[Path], mounts: Sequence[Mount]) -> Iterator[tuple[Path, str]]:
    """What must stay hidden and lies within something that is mounted, with its path inside."""
    for mount in mounts:
        host = mount.host.resolve()
        for secret in hidden:
            if secret.parts[: len(host.parts)] == host.parts and secret.exists():
                yield secret, str(mount.inside / secret.relative_to(host))


def policy_env(sandbox: Sandbox, policy: Policy, system_path: str) -> dict[str, str]:
    tmp, own_home, _ = map(sandbox.seen, policy.own_mounts())
    return {
        "PATH": ":".join([*policy.path, system_path]),
        "HOME": own_home,
        "TMPDIR": tmp,
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        **policy.env,
    }


def to_hide(*hidden: Path) -> tuple[Path, ...]:
    own = [home.runs(), home.state(), *(home.home() / it for it in LEARNED)]
    # A repository around a use case holds its solutions too.
    histories = [folder / ".git" for path in (*hidden, BUNDLED) for folder in path.parents]
    secrets = (
        it.resolve() for it in (*hidden, *own, PACKAGE, BUNDLED, *filter(Path.exists, histories))
    )
    return tuple(dict.fromkeys(secrets))
