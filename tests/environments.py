"""Other people's programs, each from its package into a folder of the tests' own."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from forge import home
from forge.store import locked

ROOT = Path(__file__).parents[1]


def python_bin(*packages, python=sys.executable):
    """The bin of an environment with these. ".[extra]" is this checkout, with that extra."""
    own = [it for it in packages if it.startswith(".")]
    state = (ROOT, (ROOT / "pyproject.toml").read_text()) if own else ()

    def install(folder):
        uv = find_uv_bin()
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", python, folder], check=True)
        asked = [f"--editable={it}" if it in own else it for it in packages]
        pip = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder]
        subprocess.run([*pip, *asked], check=True, cwd=ROOT)

    return _installed((packages, *state), install) / "bin"


def python_from(version):
    """pyenv's Python of this version, or else the version, for uv to find or download."""
    versions = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    return next(map(str, versions.glob(f"{version}.*/bin/python")), version)


def npm_modules(package):
    """No script of the package runs."""

    def install(folder):
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--silent", f"--prefix={folder}"]
        subprocess.run(["npm", "install", *options, package], check=True)

    return _installed(package, install) / "node_modules"


def first_on_path(folder):
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def _installed(key, install):
    folder = home.cache() / "test-envs" / hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    with locked(folder, wait_seconds=900):
        if not (folder / "complete").exists():
            install(folder)
            (folder / "complete").touch()
    return folder
