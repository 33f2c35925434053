"""How the service starts: its command, what runs before that, and its settings."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from forge.authoring.survey.files import Files
from forge.errors import BadInput
from forge.stack.sandbox.policy import SYSTEM
from forge.usecase.placeholders import PLACEHOLDER, escape

# Forge has installed what these would.
RUNNER = re.compile(
    r"^\s*((?:\w+=\S*\s+)*)(?:uv|poetry|pipenv|pdm)\s+run\s+(?:--(?:frozen|locked|no-sync|no-dev)\s+)*(?!-)"
)
LONGEST_LINE = 4096
NOT_ITS_OWN = ("PATH", "HOME", "HOST", "PORT", "PYTHONPATH")
DATABASE = r"postgres|mysql|mariadb|mongodb|redis|amqp"
STANDS_FOR_A_VALUE = r"(?i)xxx|example\.|[{<$]|your[_-]|change_?me"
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
        if len(written) > LONGEST_LINE:
            raise BadInput(
                f"--command, or a line of the Procfile, is over {LONGEST_LINE:,} characters, "
                "which is the limit. Put it in a script."
            )
        written = RUNNER.sub(r"\1", written)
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


def start_command(files: Files) -> str:
    """Where none was given."""
    if found := _process(files, "web") or "npm start" * ("start" in files.scripts):
        return found
    raise BadInput(
        "Give --command: what starts the service, listening on {port} or $PORT. There is no "
        "Procfile with a `web:` line, and no package.json with a `start` script."
    )


def _process(files: Files, kind: str) -> str | None:
    found = re.search(rf"(?m)^{kind}:[ \t]*(\S.*)", files.text("Procfile"))
    return escape(found[1].rstrip()) if found else None


def build_commands(files: Files) -> list[list[str]]:
    if "build" in files.scripts:
        return [["npm", "run", "build"]]
    if script := files.matching(r"((bin|scripts?)/)?build\.sh"):
        return [["bash", script[0]]]
    if re.search(r"(?m)^build:", files.text("Makefile")):
        files.notes.append('If the service needs `make build`, add prepare = [["make", "build"]].')
    return []


def migrations(files: Files) -> list[list[str]]:
    for other in re.findall(r"(?m)^(?!web:|release:)([\w-]+):", files.text("Procfile")):
        files.notes.append(
            f"The Procfile's `{other}` is not started. Add it as a service if users need it."
        )
    if release := _process(files, "release"):
        return [StartCommand.parse(release).command]
    if "django" in files.text("manage.py"):
        return [["{python}", "manage.py", "migrate", "--noinput"]]
    if "migrations/alembic.ini" in files.names and files.depends_on("flask[-_]migrate"):
        return [["{python}", "-m", "flask", "db", "upgrade"]]
    if "alembic.ini" in files.names:
        return [["{python}", "-m", "alembic", "upgrade", "head"]]
    return [["npm", "run", name] for name in ("migrate", "db:migrate") if name in files.scripts][:1]


def settings(files: Files, start: StartCommand) -> dict[str, str]:
    """From an example of a .env file, and from the image."""
    example = "\n".join(
        map(files.text, files.matching(r"\.?env\.(example|sample|template|dist)")[:1])
    )
    pairs = re.findall(r"(?m)^(?:export )?([A-Z_][A-Z\d_]*)=(.*)", example)
    pairs += re.findall(r"(?m)^ENV +([A-Z_][A-Z\d_]*)[ =](\S+)\s*$", files.text("Dockerfile"))
    found, elsewhere, used = {}, [], set[str]()
    for text in files.code if pairs else ():
        used.update(re.findall(r"[A-Z_][A-Z\d_]*", text))
    for name, written in (it for it in pairs if len("".join(it)) <= LONGEST_LINE):
        value = re.sub(r"\s#.*", "", written).strip().strip("'\"")
        if not (name in used or name.startswith(("FLASK_", "DJANGO_"))) or name in NOT_ITS_OWN:
            continue
        if value.startswith("sqlite:///"):
            found[name] = f"sqlite:///{{data}}/{escape(Path(value).name)}"
        elif re.fullmatch(r"(file:)?[^:]*\.(db|sqlite3?)", value):
            scheme, _, path = value.rpartition(":")
            found[name] = f"{scheme}{':' * bool(scheme)}{{data}}/{escape(Path(path).name)}"
        elif re.fullmatch(r"(?!.*CLIENT).*SECRET.*", name):
            found[name] = token_hex(24)
        elif "://" in value and re.match(DATABASE, value):
            elsewhere.append(name)
        elif value and not re.search(STANDS_FOR_A_VALUE, value):
            found[name] = escape(value)
    if elsewhere:
        files.notes.append(
            f"{', '.join(elsewhere)} names a database or a queue. Add that to stack.toml as a "
            "service, and set the variable."
        )
    if files.depends_on("flask[-_]migrate") and (
        app := re.search(r"\b([a-z_][\w.]*):(\w+)\S*$", start.command[-1])
    ):
        found.setdefault("FLASK_APP", app[0])
    if any(files.root.glob("src/*/__init__.py")):
        found["PYTHONPATH"] = "src"
    return found | start.env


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
