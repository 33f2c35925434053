"""The makers' release archives of Prometheus and Alertmanager, checked against their SHA-256."""

import hashlib
import os
import platform
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from forge.errors import CannotJudge
from forge.stack.install.tools import without_credentials

MAKERS = "https://github.com/prometheus"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class ReleaseArchive:
    project: str
    version: str

    @property
    def archive(self) -> str:
        machine = ARCHITECTURES.get(platform.machine(), platform.machine())
        return f"{self.project}-{self.version}.{platform.system().lower()}-{machine}.tar.gz"

    @property
    def url(self) -> str:
        base = os.environ.get("FORGE_RELEASES_URL", MAKERS).rstrip("/")
        return f"{base}/{self.project}/releases/download/v{self.version}"

    def unpack(self, folder: Path) -> None:
        import tarfile

        expected = self._published_digest()
        with self._download(self.archive) as file:
            found = hashlib.sha256(file.read()).hexdigest()
            if found != expected:
                raise CannotJudge(f"{self.archive} has SHA-256 {found}, not {expected}.")
            file.seek(0)
            with tarfile.open(fileobj=file) as archive:
                # Only the programs, by their bare names: no member can choose where it lands.
                for member in archive:
                    if member.isfile() and member.mode & 0o100:
                        target = folder / Path(member.name).name
                        with archive.extractfile(member) as program:  # type: ignore[union-attr]
                            target.write_bytes(program.read())
                        target.chmod(0o755)

    def _published_digest(self) -> str:
        with self._download("sha256sums.txt") as file:
            for line in file.read().decode(errors="replace").splitlines():
                if line.split()[1:] == [self.archive]:
                    return line.split()[0]
        raise CannotJudge(f"{self.url}/sha256sums.txt does not list {self.archive}.")

    def _download(self, name: str) -> IO[bytes]:
        from http.client import HTTPException
        from urllib.request import urlopen

        file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with urlopen(f"{self.url}/{name}", timeout=60) as reply:
                shutil.copyfileobj(reply, file)
        except (OSError, HTTPException) as error:
            file.close()
            raise CannotJudge(
                without_credentials(f"cannot download {self.url}/{name}: {error}.")
            ) from None
        file.seek(0)
        return file
