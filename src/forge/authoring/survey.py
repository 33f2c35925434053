"""First guesses about a service, from its files: how it starts, what it needs, how it is tested."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forge.errors import BadInput
from forge.stack.sandbox.policy import SYSTEM
from forge.store import read_json, read_text, read_toml
from forge.usecase.placeholders import PLACEHOLDER

TEST_FOLDERS = ("tests", "test", "t", "spec", "__tests__")
PYTHON = re.compile(r"(.*/)?python(3(\.\d+)?)?")
IN_A_VENV = re.compile(r"(\./)?\.?v?env/bin/([^/]+)")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
# Outside single quotes for the first two, and outside any quotes for the rest.
SHELL_SYNTAX = re.compile(r"""'[^']*'|\\.|"(?:[^"\\$`]|\\.)*"|([$`&|;<>*()\n])""")


@dataclass(frozen=True)
class StartCommand:
    command: list[str]
    env: dict[str, str]

    @classmethod
    def parse(cls, written: str) -> "StartCommand":
        """A command line as it is typed. What only a shell can run is given to one."""
        try:
            words = shlex.split(written)
        except ValueError as error:
            raise BadInput(f"--command cannot be split into words: {str(error).lower()}.") from None
        env = {"PORT": "{port}"}
        if any(found[1] for found in SHELL_SYNTAX.finditer(written)):
            return cls(["sh", "-c", written], env)
        while words and (setting := ASSIGNMENT.fullmatch(words[0])):
            env[setting[1]] = setting[2]
            words.pop(0)
        if not words:
            raise BadInput("--command names no program. Give what starts the service.")
        if PYTHON.fullmatch(words[0]):
            words[0] = "{python}"
        elif script := IN_A_VENV.fullmatch(words[0]):
            words[0] = script[2]
        return cls(words, env)

    @property
    def fixed_port(self) -> str | None:
        """What looks like a port of its own, which Forge cannot move."""
        text = PLACEHOLDER.sub("", " ".join([*self.command, f"PORT={self.env['PORT']}"]))
        found = re.search(r"(?i)(?:port[ =]|-p |\S*:|runserver |http\.server )(\d{4,5})\b", text)
        return found[1] if found else None


def declared_dependencies(app: Path) -> list[str]:
    if not (app / "pyproject.toml").is_file():
        return []
    return list(read_toml(app / "pyproject.toml").get("project", {}).get("dependencies", []))


def test_folders(app: Path) -> list[str]:
    return [name for name in TEST_FOLDERS if (app / name).is_dir()]


def test_command(app: Path) -> list[str] | None:
    if (app / "package.json").is_file():
        script = read_json(app / "package.json").get("scripts", {}).get("test", "")
        if script and "no test specified" not in script:
            return ["npm", "test"]
    for name in test_folders(app):
        tests = sorted((app / name).rglob("test*.py"))
        if any(b"unittest" not in path.read_bytes() for path in tests) or (
            tests and requires(app, "pytest")
        ):
            return ["{python}", "-m", "pytest", name]
        if tests and (app / name / "__init__.py").exists():
            # -P: a file named unittest.py in the workspace cannot stand in for the test runner.
            return ["{python}", "-P", "-m", "unittest", "discover", "-s", name, "-t", "."]
        if tests:
            return ["{python}", "-m", "unittest", "discover", "-s", name]
        if any((app / name).glob("*.t")):
            return ["prove", "-l", name]
    return None


def requires(app: Path, package: str) -> bool:
    file = app / "requirements.txt"
    pattern = rf"(?im)^{package}(?![\w-])"
    return file.is_file() and bool(re.search(pattern, read_text(file)))


def installations(programs: Sequence[str]) -> list[Path]:
    """The folders of those that lie outside /usr, where a sandbox would not find them."""
    found = []
    for program in filter(None, (shutil.which(name) for name in programs if "/" not in name)):
        folder = Path(os.path.abspath(program)).parent  # noqa: PTH100 (a link may lead far away)
        prefix = folder.parent if folder.name == "bin" else folder
        of_python = any((prefix / it).exists() for it in ("pyvenv.cfg", "shims/python", "python"))
        if not (of_python or any(folder.is_relative_to(root) for root in SYSTEM)):
            found.append(folder if Path.home().is_relative_to(prefix) else prefix)
    return list(dict.fromkeys(found))
