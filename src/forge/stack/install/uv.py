"""Running uv on the package index that pip is set up for, and finding a Python with it."""

import ast
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from forge import home
from forge.errors import BadInput, CannotJudge
from forge.stack.logs import last_lines
from forge.usecase.python_needs import PythonNeeds

INSTALL_SECONDS = 1800
OWN_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
# uv reads none of pip's settings.
FROM_PIP = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "constraint": "UV_CONSTRAINT",
    "cert": "SSL_CERT_FILE",
    "proxy": "ALL_PROXY",
    "find-links": "UV_FIND_LINKS",
}
UNREACHABLE = re.compile(r"error sending request|Request failed after|server error \(5\d\d")


def run(*arguments: str | Path, cwd: Path) -> str:
    """What it has against the request; nothing where it succeeds."""
    return _said(_run(arguments, cwd))


def _run(
    arguments: Sequence[str | Path], cwd: Path, **more: str
) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin

    env = {**_settings(), **os.environ, **more}
    for name in ("PYTHONPATH", "VIRTUAL_ENV", "UV_PYTHON", "UV_SYSTEM_PYTHON"):
        env.pop(name, None)
    try:
        return subprocess.run(
            [find_uv_bin(), "--color=never", *arguments],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=INSTALL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CannotJudge(f"uv did not end within {INSTALL_SECONDS} s.") from None


def _said(done: subprocess.CompletedProcess[str]) -> str:
    if not done.returncode:
        return ""
    if UNREACHABLE.search(done.stderr):
        raise CannotJudge(f"uv cannot reach the package index:\n{last_lines(done.stderr)}")
    return last_lines(done.stderr) or f"uv exited with code {done.returncode}"


@cache
def _settings() -> dict[str, str]:
    listed = subprocess.run(
        [sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True
    ).stdout
    given = re.findall(r"(?m)^(global|install|:env:)\.([\w-]+)=('.*')$", listed)
    given.sort(key=lambda it: ("global", "install", ":env:").index(it[0]))
    found = {key: ast.literal_eval(value).split() for _, key, value in given}
    own = {
        "UV_CACHE_DIR": str(home.cache() / "uv"),
        "UV_PYTHON_INSTALL_DIR": str(home.cache() / "pythons"),
        # As pip does, among several indexes.
        "UV_INDEX_STRATEGY": "unsafe-best-match",
    }
    there = [it for it in found.pop("find-links", ()) if "://" in it or Path(it).exists()]
    own |= {"UV_FIND_LINKS": ",".join(there)} if there else {}
    return own | {FROM_PIP[key]: " ".join(words) for key, words in found.items() if key in FROM_PIP}


def pip_has_no_index() -> bool:
    return os.environ.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on")


def find_python(needs: PythonNeeds, say: Callable[[str], None] | None = None) -> Path:
    """Forge's own where that will do. With `say`, one is downloaded where none is here."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    series = ".".join((needs.version or "").split(".")[:2])
    try:
        wanted = SpecifierSet(",".join([*needs.python, *[f"=={series}.*"] * bool(series)]))
    except InvalidSpecifier as error:
        raise BadInput(f"requires-python cannot be read: {error}.") from None
    own = ".".join(map(str, sys.version_info[:3]))
    if wanted.contains(own, prereleases=True):
        return OWN_PYTHON
    # pyenv's shims refuse every version but the one in use.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/3.*/bin")
    oldest_first = sorted(pyenv, key=lambda it: [*map(int, re.findall(r"\d+", it.parent.name))])
    path = os.pathsep.join([*map(str, oldest_first), os.environ.get("PATH", os.defpath)])
    request, anywhere = str(wanted), Path("/")
    find = "python", "find", "--system", "--no-project", request
    if (found := _run(find, anywhere, PATH=path)).returncode and say:
        say(f"Getting Python {request}")
        _run(("python", "install", "--no-bin", request), anywhere)
        found = _run(find, anywhere, PATH=path)
    if found.returncode:
        raise BadInput(
            f"The service needs Python {request}, and Forge runs on {own}. None is on PATH or in "
            f"pyenv{', and uv cannot download one' * bool(say)}. Install one, and put it on PATH."
        )
    return Path(found.stdout.strip()).resolve()
