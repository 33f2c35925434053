"""Unpack Debian packages into a folder: no root, no install script, no system service."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from forge.environment import inherited
from forge.errors import CannotJudge
from forge.stack.install.tools import without_credentials

# Debian's Alertmanager reads its templates from a path compiled into it, and exits without them.
# A relative path of the same length moves them to the folder that it is started in.
PACKAGED_PATH = b"/usr/share/prometheus/alertmanager"
RELATIVE_PATH = b"usr/share/prometheus//alertmanager"
# Only Postgres's optional JIT needs these, and they outweigh all the rest.
NOT_NEEDED = re.compile(r"lib(llvm|z3)")


def available() -> bool:
    return bool(shutil.which("apt-get") and shutil.which("dpkg-deb"))


def unpack(packages: Sequence[str], folder: Path) -> None:
    """Unpack the first package, and those of the others that this Debian release has."""
    with _downloading(packages[0], folder) as (options, downloads):
        if packages[1:] and _apt([*options, "download", *packages[1:]], downloads).returncode:
            for package in packages[1:]:
                _apt([*options, "download", package], downloads)
    for binary in folder.glob("usr/bin/prometheus-alertmanager"):
        binary.write_bytes(binary.read_bytes().replace(PACKAGED_PATH, RELATIVE_PATH))


def unpack_with_dependencies(package: str, folder: Path) -> None:
    """Unpack a package, and all that it needs and the machine lacks."""
    with _downloading(package, folder) as (options, downloads):
        plan = [*options, "--simulate", "--no-install-recommends", "install", package]
        _succeed(planned := _apt(plan, downloads))
        lacking = re.findall(r"(?m)^Inst (\S+)", planned.stdout)
        if needed := [it for it in lacking if it != package and not NOT_NEEDED.match(it)]:
            _succeed(_apt([*options, "download", *needed], downloads))


@contextmanager
def _downloading(package: str, folder: Path) -> Iterator[tuple[list[str], Path]]:
    """Get a package, give apt's options and a place for more, and then unpack all that is there."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        downloads = Path(scratch)
        options = ["-o", "APT::Sandbox::User=root", "-o", "Dir::Cache::pkgcache="]
        options += ["-o", "Dir::Cache::srcpkgcache="]
        if _apt([*options, "download", package], downloads).returncode:
            # The machine's package lists are missing or stale, and only root may renew them.
            (downloads / "lists/partial").mkdir(parents=True)
            options += ["-o", f"Dir::State::Lists={downloads / 'lists'}"]
            _apt([*options, "update"], downloads)
            _succeed(_apt([*options, "download", package], downloads))
        yield options, downloads
        for archive in downloads.glob("*.deb"):
            _succeed(_run(["dpkg-deb", "--extract", str(archive), str(folder)], downloads))


def _apt(arguments: list[str], cwd: Path) -> subprocess.CompletedProcess[str]:
    return _run(["apt-get", "-qq", *arguments], cwd)


def _run(command: list[str], cwd: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=cwd, env=inherited(), capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def _succeed(done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        raise CannotJudge(f"{done.args[0]} failed: {without_credentials(done.stderr.strip())}")
