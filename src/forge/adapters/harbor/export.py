"""`forge export harbor`: a folder of tasks, one for each scenario."""

import base64
import hashlib
import json
import os
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2

from forge import __version__, home
from forge.adapters.harbor import oncall, sidecar
from forge.agents.access import AgentLimits
from forge.campaign import fileset
from forge.campaign.fileset import FileSet
from forge.campaign.use_case_files import not_deployed, parts
from forge.errors import BadInput
from forge.stack.git.history import read_patch
from forge.store import read_text
from forge.usecase.locate import PACKAGE
from forge.usecase.model import Scenario, UseCase, is_script
from forge.usecase.placeholders import variables

IMAGE = "python:3.12-slim-bookworm"
TEMPLATES = Path(__file__).with_name("templates")
# Where a task holds it -> its template.
TASK = {
    "task.toml": "task.toml",
    "instruction.md": "instruction.md",
    "environment/Dockerfile": "agent.Dockerfile",
    "environment/docker-compose.yaml": "docker-compose.yaml",
    "environment/forge/Dockerfile": "forge.Dockerfile",
    "tests/Dockerfile": "verifier.Dockerfile",
    "tests/test.sh": "test.sh",
}
ANSWERS = ("solution", "cheats", "records", "root-cause.md")


def export(use_case: UseCase, out: Path, image: str = IMAGE) -> dict[str, Path]:
    """Returns each scenario's task."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out} is not empty. Give a new folder, or remove that one.")
    if not re.fullmatch(r"[\w./:@-]+", image):
        raise BadInput(f"--image {image!r} is not the name of an image.")
    if not use_case.scenarios:
        use_case.scenario(None)
    location, shared = _sidecar_files(use_case, out)
    about = {
        "use_case": use_case,
        "location": f"/opt/use-case/{location}",
        "image": image,
        "version": __version__,
        "variables": sorted(set(variables(use_case.texts))),
        "seconds": AgentLimits.seconds,
        "socket": Path(oncall.SOCKET),
        "result": sidecar.RESULT,
    }
    files, tasks = FileSet(), {}
    stem = re.sub(r"[^a-z0-9]+", "-", use_case.name.lower())[:20].strip("-")
    for scenario in use_case.scenarios.values():
        # A container can read its task's name in /proc, so the name must not tell the cause.
        digest = hashlib.sha256(f"{use_case.name} {scenario.id}".encode()).hexdigest()[:6]
        name = f"{stem or 'task'}-{digest}"
        own = {path: _rendered(it, about | {"scenario": scenario}) for path, it in TASK.items()}
        own |= shared | _solution(scenario)
        files |= {f"{name}/{path}": file for path, file in own.items()}
        tasks[scenario.id] = out / name
    fileset.unpack(files, out)
    return tasks


def _sidecar_files(use_case: UseCase, out: Path) -> tuple[Path, FileSet]:
    """Forge and the use case without its answers, and where among those files the use case is."""
    roots = parts(use_case)
    top = Path(os.path.commonpath([it.parent for it in roots]))
    left_out = {it.folder / name for it in use_case.scenarios.values() for name in ANSWERS}
    left_out |= {*not_deployed(use_case), home.runs(), out.resolve()}
    # A task is made to be handed on, and these hold the author's own keys.
    left_out |= {*use_case.folder.glob(".env"), *use_case.folder.glob(".env[.r]*")}
    packed = {
        "use-case": fileset.pack(top, roots, left_out),
        "python/forge": fileset.pack(PACKAGE, (), [(PACKAGE / "use-cases").resolve()]),
    }
    files = {
        f"environment/forge/{folder}/{name}": file
        for folder, own in packed.items()
        for name, file in own.items()
    }
    needs = (it for it in metadata.requires("incident-forge") or () if "extra ==" not in it)
    files["environment/forge/requirements.txt"] = 0o644, "\n".join([*needs, ""]).encode()
    files["environment/oncall"] = 0o755, Path(oncall.__file__).read_bytes()
    return use_case.folder.relative_to(top), files


def _solution(scenario: Scenario) -> FileSet:
    if not (fix := scenario.reference_fix).is_file():
        return {}
    content = read_text(fix).encode() if is_script(fix) else read_patch(fix)
    unpack = f"base64 -d > /tmp/fix <<< {base64.b64encode(content).decode()}"
    apply = "bash /tmp/fix" if is_script(fix) else "{ test ! -s /tmp/fix || git apply /tmp/fix; }"
    # A script may have submitted already.
    script = (
        f"oncall - <<'END'\n{unpack} && {apply}\nEND\noncall submit 'The reference fix' || true\n"
    )
    return {"solution/solve.sh": (0o755, f"#!/bin/bash\nset -e\n{script}".encode())}


def _rendered(name: str, values: dict[str, Any]) -> tuple[int, bytes]:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True
    )
    # JSON's strings are also TOML's, YAML's and a Dockerfile's.
    environment.filters["quoted"] = lambda it: json.dumps(str(it), ensure_ascii=False)
    text = environment.from_string(read_text(TEMPLATES / f"{name}.j2")).render(values)
    return 0o755 if name.endswith(".sh") else 0o644, text.encode()
