"""Unpack Debian packages into a folder: no root, no install script, no system service."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from forge.errors import CannotJudge

# Debian's Alertmanager reads its templates from a path compiled into it, and exits without them.
# A relative path of the same length moves them to the folder that it is started in.
PACKAGED_PATH = b"/usr/share/prometheus/alertmanager"
RELATIVE_PATH = b"usr/share/prometheus//alertmanager"


def available() -> bool:
    return bool(shutil.which("apt-get") and shutil.which("dpkg-deb"))


def unpack(packages: Sequence[str], folder: Path) -> None:
    """Unpack the first package, and those of the others that this Debian release has."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        downloads = Path(scratch)
        options = ["-o", "APT::Sandbox::User=root", "-o", "Dir::Cache::pkgcache="]
        options += ["-o", "Dir::Cache::srcpkgcache="]
        if _apt([*options, "download", packages[0]], downloads).returncode:
            # The machine's package lists are missing or stale, and only root may renew them.
            (downloads / "lists/partial").mkdir(parents=True)
            options += ["-o", f"Dir::State::Lists={downloads / 'lists'}"]
            _apt([*options, "update"], downloads)
            _succeed(_apt([*options, "download", packages[0]], downloads))
        if packages[1:] and _apt([*options, "download", *packages[1:]], downloads).returncode:
            for package in packages[1:]:
                _apt([*options, "download", package], downloads)
        for archive in downloads.glob("*.deb"):
            _succeed(_run(["dpkg-deb", "--extract", str(archive), str(folder)], downloads))
    for binary in folder.glob("usr/bin/prometheus-alertmanager"):
        binary.write_bytes(binary.read_bytes().replace(PACKAGED_PATH, RELATIVE_PATH))


def _apt(arguments: list[str], cwd: Path) -> subprocess.CompletedProcess[str]:
    return _run(["apt-get", "-qq", *arguments], cwd)


def _run(command: list[str], cwd: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def _succeed(done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        raise CannotJudge(f"{done.args[0]} failed: {done.stderr.strip()}")
