"""A home on a small disk of its own, which a test can fill. It needs no root."""

import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.driver import Forge

MOUNT = 'mount -t tmpfs -o size=48m tmpfs "$0" && echo mounted && exec cat'


class Cramped(Forge):
    def fill(self):
        with suppress(OSError), (self.files / "ballast").open("ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(4096))

    @contextmanager
    def full(self):
        self.fill()
        try:
            yield
        finally:
            (self.files / "ballast").unlink()


@pytest.fixture
def cramped(tmp_path):
    forge = Cramped(tmp_path / "small")
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, forge.home]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        forge.files = Path(f"/proc/{holder.pid}/root{forge.home}")
        forge.prefix = ["nsenter", f"--target={holder.pid}", "--user", "--mount"]
        forge.prefix += ["--preserve-credentials", f"--wd={forge.files}"]
        with forge:
            yield forge
