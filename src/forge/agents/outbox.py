"""The folder through which a responder's commands and Forge talk. Nothing in it is trusted."""

import os
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MAX_TEXT_BYTES = 1 << 20


@dataclass(frozen=True)
class Outbox:
    folder: Path

    def holds(self, name: str) -> bool:
        return os.path.lexists(self.folder / name)

    def read(self, name: str, limit: int = MAX_TEXT_BYTES) -> bytes:
        """A link or a pipe that was left in a file's place reads as nothing."""
        with suppress(OSError):
            descriptor = os.open(self.folder / name, os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                if stat.S_ISREG(os.fstat(descriptor).st_mode):
                    return os.read(descriptor, limit)
            finally:
                os.close(descriptor)
        return b""

    def text(self, name: str, limit: int = MAX_TEXT_BYTES) -> str:
        return self.read(name, limit).decode(errors="replace")

    def write(self, name: str, text: str) -> None:
        """Whole or not at all, and through no link that the responder left there."""
        descriptor, draft = tempfile.mkstemp(dir=self.folder.parent)
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, 0o644)
            file.write(os.fsencode(text))
        with suppress(OSError):
            Path(draft).replace(self.folder / name)

    def remove(self, name: str) -> None:
        with suppress(OSError):
            (self.folder / name).unlink()
