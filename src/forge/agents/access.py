"""What the user lets into an agent's sandbox, and the limits that it works under."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from forge.errors import BadInput
from forge.masking import Masker

HOST = re.compile(r"([A-Za-z0-9][A-Za-z0-9.-]*)(?::(\d{1,5}))?")
THIS_MACHINE = ("127.0.0.1", "localhost")


@dataclass(frozen=True)
class AgentLimits:
    seconds: float = 900
    steps: int = 60
    tokens: int = 2_000_000
    memory_mb: float = 4096
    output_bytes: int = 16 << 20


@dataclass(frozen=True)
class Access:
    mounts: tuple[Path, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    hosts: tuple[tuple[str, int], ...] = ()
    masker: Masker = field(default_factory=Masker)

    @classmethod
    def parse(
        cls, mounts: Sequence[str], env: Sequence[str], passed: Sequence[str], hosts: Sequence[str]
    ) -> "Access":
        values = dict(map(_setting, env))
        for name in passed:
            if name not in os.environ:
                raise BadInput(f"--pass-env {name}: that variable is not set.")
            values[name] = os.environ[name]
        masker = Masker.guessed(values) | Masker.of(*(values[name] for name in passed))
        return cls(tuple(map(_mount, mounts)), values, tuple(map(_host, hosts)), masker)

    def check(self, hidden: Sequence[Path]) -> None:
        for path in self.mounts:
            for secret in hidden:
                if path.resolve().is_relative_to(secret):
                    raise BadInput(f"{path} lies in {secret}, which no responder may see. Move it.")


def _mount(written: str) -> Path:
    path = Path(written).expanduser()
    if not path.exists():
        raise BadInput(f"--mount {written}: there is no such file or folder.")
    if path.resolve() == Path("/"):
        raise BadInput("--mount /: that would open the whole machine. Name the agent's own folder.")
    return Path(os.path.abspath(path))  # noqa: PTH100


def _setting(written: str) -> tuple[str, str]:
    name, equals, value = written.partition("=")
    if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise BadInput("--env takes NAME=VALUE. To pass on a variable of yours, use --pass-env.")
    return name, value


def _host(written: str) -> tuple[str, int]:
    found = HOST.fullmatch(written)
    if not found or not 0 < int(found[2] or 443) < 65536:
        raise BadInput(f"--allow-host {written}: write HOST or HOST:PORT, with no scheme or path.")
    if found[1].lower() in THIS_MACHINE and not found[2]:
        raise BadInput(f"--allow-host {written}: name the port too, as in {written}:8000.")
    return found[1].lower(), int(found[2] or 443)
