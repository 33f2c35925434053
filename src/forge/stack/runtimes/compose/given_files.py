"""Configs and secrets that are no file. From 2.37.3, Compose copies them in only at its start."""

import io
import os
import tarfile
from collections.abc import Iterator
from pathlib import PurePosixPath

from forge.stack.runtimes.compose.project import Definition

FOLDERS = {"configs": "/", "secrets": "/run/secrets"}


def archive(document: Definition, service: Definition) -> bytes | None:
    """For `docker cp`, so that no secret is written to this machine's disk."""
    if not (files := list(_files(document, service))):
        return None
    with tarfile.open(fileobj=(made := io.BytesIO()), mode="w") as tar:
        for about, content in files:
            about.size = len(content)
            tar.addfile(about, io.BytesIO(content))
    return made.getvalue()


def _files(document: Definition, service: Definition) -> Iterator[tuple[tarfile.TarInfo, bytes]]:
    for kind, folder in FOLDERS.items():
        for used in service.get(kind) or ():
            source = document[kind].get(used["source"], {})
            content = source.get("content", os.environ.get(source.get("environment", "")))
            if content is not None and "file" not in source:
                about = tarfile.TarInfo(
                    str(PurePosixPath(folder, used.get("target") or used["source"]))[1:]
                )
                about.uid, about.gid = int(used.get("uid") or 0), int(used.get("gid") or 0)
                about.mode = (
                    int(mode, 8) if isinstance(mode := used.get("mode", 0o444), str) else mode
                )
                yield about, os.fsencode(content)
