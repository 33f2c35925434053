"""Running uv on the package index that pip is set up for, and finding a Python with it."""

import ast
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from forge import home
from forge.errors import BadInput, ForgeError
from forge.stack.install import tools
from forge.usecase.packages.python import PythonNeeds

OWN_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
# uv reads none of pip's settings.
FROM_PIP = {"trusted-host": "UV_INSECURE_HOST", "cert": "SSL_CERT_FILE", "proxy": "ALL_PROXY"}


def run(
    *arguments: str | Path, cwd: Path, failure: str, env: Mapping[str, str] | None = None
) -> str:
    from uv import find_uv_bin

    usual = {own: " ".join(_of_pip()[key]) for key, own in FROM_PIP.items() if key in _of_pip()}
    usual["UV_CACHE_DIR"] = str(home.cache() / "uv")
    usual["UV_PYTHON_INSTALL_DIR"] = str(home.cache() / "pythons")
    env = {**unless_set(usual), **(env or {})}
    return tools.run([find_uv_bin(), *arguments], cwd, failure, env)


def searching(indexes: Sequence[str]) -> dict[str, str]:
    """Settings that have uv take a package from the first of these that has its name."""
    ordered = sorted(dict.fromkeys(indexes), key=lambda it: it.rstrip("/") == _public())
    first = {"UV_INDEX": " ".join([*ordered[:-1], *os.environ.get("UV_INDEX", "").split()])}
    return first | {"UV_DEFAULT_INDEX": ordered[-1]} if ordered else {}


def as_pip(lines: Sequence[str] = ()) -> dict[str, str]:
    """Settings for the places that pip would look in, given these lines of a requirements file."""

    def given(option: str) -> list[str]:
        found = (re.match(rf"(?:{option})[= ]*(\S+)", it) for it in lines)
        return [os.path.expandvars(it[1].strip("'\"")) for it in found if it]

    pip = _of_pip()
    by_uv = (os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL", "")).split()
    # A file that names its index leaves out the machine's, as it does for pip.
    named = given("-i|--index-url")[-1:]
    main = named or by_uv or pip.get("index-url", [])
    more = [*given("--extra-index-url"), *pip.get("extra-index-url", []) * (not named)]
    # With no main index named, uv's own settings choose it.
    places = searching([*more, *main]) if main else unless_set({"UV_INDEX": " ".join(more)})
    links = [it for it in pip.get("find-links", ()) if "://" in it or Path(it).exists()]
    usual = {"UV_FIND_LINKS": ",".join(links), "UV_CONSTRAINT": " ".join(pip.get("constraint", ()))}
    # Hashes tell the right file on any index. And a folder that the machine adds to every install
    # is a stock of downloads, with a few versions of public packages.
    hashed = lines and all("--hash" in it for it in lines if it[0] not in "-.")
    stocks = more and all(it.startswith("file:") for it in more) and not given("--extra-index-url")
    usual["UV_INDEX_STRATEGY"] = "unsafe-best-match" if hashed or stocks else ""
    return places | unless_set(usual)


def pip_options() -> list[str]:
    no_index = os.environ.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on")
    return ["--compile-bytecode", *["--no-index"] * no_index]


def unless_set(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: it for name, it in settings.items() if it and name not in os.environ}


@cache
def _public() -> str:
    """PyPI's address. pip is asked in a process of its own, since it changes `logging`."""
    script = "from pip._internal.models.index import PyPI; print(PyPI.simple_url)"
    return tools.run([sys.executable, "-c", script], Path("/"), "pip cannot name PyPI").strip()


@cache
def _of_pip() -> dict[str, list[str]]:
    command = [sys.executable, "-m", "pip", "config", "list"]
    listed = tools.run(command, Path("/"), "pip cannot read its settings")
    given = re.findall(r"(?m)^(global|install|:env:)\.([\w-]+)=('.*')$", listed)
    given.sort(key=lambda it: ("global", "install", ":env:").index(it[0]))
    return {key: ast.literal_eval(value).split() for _, key, value in given}


def find_python(
    needs: PythonNeeds, say: Callable[[str], None] | None = None, allowed: str = ""
) -> Path:
    """Forge's own where that will do. With `say`, one is downloaded where none is here."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    series = ".".join((needs.version or "").split(".")[:2])
    try:
        wanted = SpecifierSet(",".join([*needs.python, allowed, *[f"=={series}.*"] * bool(series)]))
    except InvalidSpecifier as error:
        raise BadInput(f"requires-python cannot be read: {error}.") from None
    own = ".".join(map(str, sys.version_info[:3]))
    if wanted.contains(own, prereleases=True):
        return OWN_PYTHON
    # pyenv's shims refuse every version but the one in use.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/3.*/bin")
    oldest_first = sorted(pyenv, key=lambda it: [*map(int, re.findall(r"\d+", it.parent.name))])
    path = os.pathsep.join([*map(str, oldest_first), os.environ.get("PATH", os.defpath)])

    def ask(*arguments: str) -> str:
        return run("python", *arguments, str(wanted), cwd=Path("/"), failure="", env={"PATH": path})

    with suppress(ForgeError):
        return Path(ask("find", "--system", "--no-project").strip()).resolve()
    if say:
        say(f"Getting Python {wanted}")
        with suppress(ForgeError):
            ask("install", "--no-bin")
            return find_python(needs, None, allowed)
    raise BadInput(
        f"The service needs Python {wanted}, and Forge runs on {own}. None is on PATH or in "
        f"pyenv{', and uv cannot download one' * bool(say)}. Install one, and put it on PATH."
    )
