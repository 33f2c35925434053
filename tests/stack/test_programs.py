"""The makers' release archive, from a server on loopback."""

import hashlib
import io
import subprocess
import tarfile

import pytest

from forge.errors import CannotJudge
from forge.stack.install import debian, programs
from tests.model.server import Response, serving

PROGRAM = programs.ALERTMANAGER


def archive():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name in ("release/alertmanager", "../../escaped"):
            member, script = tarfile.TarInfo(name), b"#!/bin/sh\necho running\n"
            member.size, member.mode = len(script), 0o755
            tar.addfile(member, io.BytesIO(script))
    return packed.getvalue()


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert not debian.available()

    def from_server(content, published):
        sums = f"{hashlib.sha256(published).hexdigest()}  {PROGRAM.release.archive}\n"
        with serving(lambda it: Response(sums if it.path.endswith(".txt") else content)) as server:
            monkeypatch.setenv("FORGE_RELEASES_URL", server.origin)
            programs.install(PROGRAM, print)

    return from_server


def test_an_archive_that_matches_is_unpacked_into_its_folder_alone(install, tmp_path):
    content = archive()
    install(content, content)
    assert subprocess.check_output([PROGRAM.require()]) == b"running\n"
    assert [path.parent for path in tmp_path.rglob("escaped")] == [PROGRAM.folder]


def test_an_archive_that_differs_is_refused(install):
    with pytest.raises(CannotJudge, match="SHA-256"):
        install(archive(), b"something else")
    assert PROGRAM.find() is None
