"""The confinement of code that a responder wrote: its shell, its CI run and its services."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from forge import home
from forge.stack import programs
from forge.stack.environment import Environment
from forge.stack.processes import Launch
from forge.usecase.locate import BUNDLED, PACKAGE

APP, DATA, HOME, TMP, VENV = "/srv/app", "/srv/data", "/home/app", "/tmp", "/opt/venv"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# Chosen one by one: all of /etc would hold the machine's secrets.
ETC = (
    *("alternatives", "ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust"),
    *("ld.so.cache", "localtime", "mime.types", "protocols", "services", "terminfo"),
)
MADE_UP = {
    "passwd": f"app:x:1000:1000:app:{HOME}:/bin/bash\n",
    "group": "app:x:1000:\n",
    "hosts": "127.0.0.1 localhost app\n",
}
LEARNED = ("skills", "guards", "LESSONS.md")
PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
SCRIPTS = Path(__file__).parent


@dataclass(frozen=True)
class Mount:
    host: Path
    inside: str
    writable: bool = False

    @classmethod
    def in_place(cls, path: Path) -> "Mount":
        return cls(path, str(path))


@dataclass(frozen=True)
class Cell:
    """All that confined code may touch. `scratch` is a private folder for its home and /tmp."""

    folder: Path
    scratch: Path
    mounts: Sequence[Mount] = ()
    path: Sequence[str] = ()
    listens: Sequence[int] = ()
    reaches: Sequence[int] = ()
    terminal: bool = False
    env: Mapping[str, str] = field(default_factory=dict)

    def own_mounts(self) -> list[Mount]:
        for name in ("home", "tmp"):
            (self.scratch / name).mkdir(parents=True, exist_ok=True)
        return [
            Mount(self.scratch / "tmp", TMP, writable=True),
            Mount(self.scratch / "home", HOME, writable=True),
            Mount(self.folder, APP, writable=True),
        ]


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def hidden(self) -> tuple[Path, ...]:
        """What no mount may show."""

    def seen(self, mount: Mount) -> str:
        """The path at which code inside finds a mount."""

    def launch(self, cell: Cell, argv: Sequence[str]) -> Launch: ...

    def environment(self, usual: Environment) -> Environment:
        """The use case's Python environment, as one that works in there."""

    def trouble(self) -> str | None:
        """Why it can hold nothing just now, if so."""


class _OnThisMachine:
    def environment(self, usual: Environment) -> Environment:
        return usual

    def trouble(self) -> str | None:
        return None


@dataclass(frozen=True)
class Unconfined(_OnThisMachine):
    name: str = "none"
    hidden: tuple[Path, ...] = ()

    def seen(self, mount: Mount) -> str:
        return str(mount.host)

    def launch(self, cell: Cell, argv: Sequence[str]) -> Launch:
        return Launch(argv, cell_env(self, cell, os.environ.get("PATH", SYSTEM_PATH)), cell.folder)


@dataclass(frozen=True)
class Bubblewrap(_OnThisMachine):
    """New namespaces with nothing in them but the system's programs and the cell's mounts."""

    program: Path
    hidden: tuple[Path, ...]
    name: str = "bubblewrap"

    def seen(self, mount: Mount) -> str:
        return mount.inside

    def launch(self, cell: Cell, argv: Sequence[str]) -> Launch:
        plan = {
            "bwrap": [*self.walls(), *self._mounts(cell), "--chdir", APP],
            "init": [str(PYTHON), "-I", "-S", "/run/init.py"],
            "argv": list(argv),
            "listens": list(cell.listens),
            "reaches": list(cell.reaches),
            "terminal": cell.terminal,
        }
        env = cell_env(self, cell, SYSTEM_PATH)
        bridge = [str(PYTHON), "-I", "-S", str(SCRIPTS / "bridge.py"), json.dumps(plan)]
        return Launch(bridge, env, cell.scratch)

    def walls(self) -> list[str]:
        flags = [str(self.program), "--unshare-all", "--unshare-user", "--die-with-parent"]
        flags += ["--new-session", "--cap-drop", "ALL", "--uid", "1000", "--gid", "1000"]
        flags += ["--hostname", "app", "--proc", "/proc", "--dev", "/dev"]
        for name in SYSTEM:
            if Path(name).is_symlink():
                flags += ["--symlink", str(Path(name).readlink()), name]
            else:
                flags += ["--ro-bind-try", name, name]
        for name in ETC:
            flags += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        return flags

    def _mounts(self, cell: Cell) -> list[str]:
        (cell.scratch / "etc").mkdir(parents=True, exist_ok=True)
        for name, text in MADE_UP.items():
            (cell.scratch / "etc" / name).write_text(text)
        # A copy, so that the list of mounts does not say where Forge is installed.
        (cell.scratch / "init.py").write_bytes((SCRIPTS / "init.py").read_bytes())
        prefixes = {Path(sys.base_prefix), Path(sys.base_prefix).resolve(), PYTHON.parents[1]}
        mounts = [
            *cell.own_mounts(),
            *(Mount(cell.scratch / "etc" / name, f"/etc/{name}") for name in MADE_UP),
            Mount(cell.scratch / "init.py", "/run/init.py"),
            *(Mount.in_place(path) for path in sorted(prefixes) if str(path) not in ("/", "/usr")),
            *cell.mounts,
        ]
        steps = [
            (it.inside, ["--bind" if it.writable else "--ro-bind", str(it.host), it.inside])
            for it in mounts
        ]
        for secret, inside in covered(self.hidden, [Mount.in_place(Path("/usr")), *mounts]):
            blank = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", os.devnull]
            steps.append((inside, [*blank, inside]))
        # Parents first, or a later mount would cover an earlier one.
        steps.sort(key=lambda step: len(Path(step[0]).parts))
        return [*(flag for _, flags in steps for flag in flags), "--remount-ro", "/"]


def covered(hidden: Sequence[Path], mounts: Sequence[Mount]) -> Iterator[tuple[Path, str]]:
    """What must stay hidden and lies within something that is mounted, with its path inside."""
    for mount in mounts:
        for secret in hidden:
            if secret.exists() and secret.is_relative_to(host := mount.host.resolve()):
                yield secret, str(mount.inside / secret.relative_to(host))


def cell_env(sandbox: Sandbox, cell: Cell, system_path: str) -> dict[str, str]:
    tmp, own_home, _ = map(sandbox.seen, cell.own_mounts())
    return {
        "PATH": ":".join([*cell.path, system_path]),
        "HOME": own_home,
        "TMPDIR": tmp,
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        **cell.env,
    }


def to_hide(*hidden: Path) -> tuple[Path, ...]:
    own = [home.runs(), home.state(), *(home.home() / it for it in LEARNED)]
    # A repository around a use case holds its solutions too.
    histories = [folder / ".git" for path in (*hidden, BUNDLED) for folder in path.parents]
    secrets = (
        it.resolve() for it in (*hidden, *own, PACKAGE, BUNDLED, *filter(Path.exists, histories))
    )
    return tuple(dict.fromkeys(secrets))


def bubblewrap(*hidden: Path) -> Bubblewrap:
    return Bubblewrap(programs.BUBBLEWRAP.require(), to_hide(*hidden))


def why_no_bubblewrap() -> str | None:
    """None where bubblewrap works; otherwise the cause and the remedy."""
    if sys.platform != "linux":
        return "bubblewrap exists only on Linux. Give --sandbox docker."
    if not (program := programs.BUBBLEWRAP.find()):
        return "bubblewrap is not installed. Run `forge setup <use-case>`, or install it yourself."
    done = subprocess.run(
        [*Bubblewrap(program, ()).walls(), "true"], capture_output=True, text=True
    )
    if done.returncode == 0:
        return None
    return (
        f"bubblewrap cannot run here ({done.stderr.strip()}). Allow unprivileged user namespaces: "
        "on Ubuntu, `sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in a container, "
        "start it with unconfined seccomp, AppArmor and system paths. Or give --sandbox docker."
    )
