"""Servers from Debian's packages, unpacked into the cache: no root, and no system service."""

import re
import subprocess
import tempfile
from pathlib import Path

from forge import home
from forge.stack.install import debian
from forge.store import locked


def unpacked(name, asked, wanted=".*"):
    """What installing `asked` brings: the packages that match `wanted`, and missing libraries."""
    folder = home.cache() / "test-programs" / name
    with locked(folder, wait_seconds=900), tempfile.TemporaryDirectory() as scratch:
        if not (folder / "complete").exists():
            options = []
            if not _installs(asked, "-o", "Dir::State::status=/dev/null"):
                Path(scratch, "partial").mkdir()
                options = ["-o", f"Dir::State::Lists={scratch}", "-o", "APT::Sandbox::User=root"]
                subprocess.run(["apt-get", "-qq", *options, "update"], capture_output=True)
            everything = _installs(asked, *options, "-o", "Dir::State::status=/dev/null")
            own = [it for it in everything if re.fullmatch(wanted, it)]
            assert own, f"apt offers no {asked}"
            libraries = [it for it in _installs(own, *options) if it.startswith("lib")]
            debian.unpack([*own, *libraries], folder)
            (folder / "complete").touch()
    return folder


def library_path(folder):
    return ":".join(str(it) for it in (*folder.glob("usr/lib/*-gnu"), *folder.glob("lib/*-gnu")))


def _installs(packages, *options):
    uncached = ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]
    command = ["apt-get", "--simulate", "--no-install-recommends", *uncached, *options, "install"]
    said = subprocess.run([*command, *packages], capture_output=True, text=True).stdout
    return re.findall(r"^Inst (\S+)", said, re.MULTILINE)
