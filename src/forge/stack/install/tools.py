"""Running an installer: without Forge's secrets, and with no index's password in what it says."""

import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from forge.environment import inherited
from forge.errors import BadInput, CannotJudge
from forge.masking import Masker
from forge.stack.layout import remove, renew
from forge.stack.logs import last_lines
from forge.store import locked

INSTALL_SECONDS = 1800
# They would send an installer to another environment or project than the one that is meant.
MISLEADING = re.compile(
    r"PYTHON(PATH|HOME)|VIRTUAL_ENV|CONDA_PREFIX|NODE_ENV|PIPENV_PIPFILE|PDM_(PROJECT|PYTHON)"
    r"|UV_(PYTHON|SYSTEM_PYTHON|PROJECT|FROZEN|LOCKED|NO_DEV|NO_SOURCES|NO_VERIFY_HASHES)"
)
UNREACHABLE = re.compile(
    r"error sending request|Request failed after|server error \(5\d\d|\b5\d\d Server Error"
    r"|Connection ?[Rr]efused|Max retries exceeded|All attempts to connect|ConnectError"
    r"|NewConnectionError|Could not resolve host|Couldn't connect to server"
    r"|\b(ENOTFOUND|ECONNREFUSED|ECONNRESET|ETIMEDOUT|EAI_AGAIN|E50\d)\b"
)
# A token may stand where the user's name does.
CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s\"']+@")


def run(
    command: Sequence[str | Path], cwd: Path, failure: str, env: Mapping[str, str] | None = None
) -> str:
    """Its output. `failure` is what to say first if it fails."""
    usual = {name: it for name, it in inherited().items() if not MISLEADING.fullmatch(name)}
    env = {**usual, "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1", "COLUMNS": "500", **(env or {})}
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=INSTALL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CannotJudge(f"{failure}: it did not end within {INSTALL_SECONDS} s.") from None
    if not done.returncode:
        return done.stdout
    in_addresses = (it[:-1].split(":")[-1] for it in CREDENTIALS.findall(" ".join(env.values())))
    masker = Masker.guessed(env) | Masker.of(*in_addresses)
    said = masker(without_credentials(f"{done.stdout}\n{done.stderr}"))
    if UNREACHABLE.search(said):
        raise CannotJudge(f"{failure}, since an index cannot be reached:\n{last_lines(said, 40)}")
    raise BadInput(f"{failure}:\n{last_lines(said, 40)}")


def without_credentials(text: str) -> str:
    return CREDENTIALS.sub("", text)


def once(folder: Path, mark: Path, make: Callable[[], None]) -> None:
    """Fill a folder of the cache, unless a process has done so and left its mark."""
    if mark.exists():
        return
    with locked(folder, wait_seconds=INSTALL_SECONDS):
        if mark.exists():
            return
        renew(folder)
        try:
            make()
        except BaseException:
            remove(folder)
            raise
        mark.touch()
