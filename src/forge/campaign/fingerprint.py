"""What a responder is, part by part, so that a resumed campaign can tell what has changed."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from forge.agents.responders.presets import PRESETS
from forge.campaign.fileset import files
from forge.campaign.spec import COMMANDS, Campaign, ResponderSpec, resolve
from forge.masking import SECRET_NAME, Masker
from forge.model import ModelSettings, language_model


def model_of(campaign: Campaign, name: str) -> ModelSettings | None:
    """The model that Forge itself calls for this responder."""
    choice = campaign.choices[name]
    own_agent = choice.agent or choice.agent_cmd is not None
    return None if own_agent or choice.kind == "scripted" else language_model(choice.model)


def describe(campaign: Campaign, name: str) -> dict[str, Any]:
    """Its options as written, fit to publish: variables by name only."""
    spec = campaign.spec.responders[name]
    shown = spec.model_dump(exclude_defaults=True, exclude={"memory", "price"})
    if spec.env:
        shown["env"] = [setting.partition("=")[0] for setting in spec.env]
    for key in shown.keys() & COMMANDS:
        passed = Masker.of(*(os.environ.get(name, "") for name in spec.pass_env))
        given = Masker.guessed(dict(setting.partition("=")[::2] for setting in spec.env))
        shown[key] = (passed | given | Masker.of_model_keys())(shown[key])
    if model := model_of(campaign, name):
        shown["model"] = model.name
    return {"runner": campaign.choices[name].kind} | shown


def fingerprint(campaign: Campaign, name: str, left_out: Collection[Path]) -> dict[str, str]:
    spec, model = campaign.spec.responders[name], model_of(campaign, name)
    # A key that was rotated is no change, and not even its hash is kept.
    plain = sorted(it for it in spec.env if not SECRET_NAME.search(it.partition("=")[0]))
    parts = {key: _digest(value) for key, value in describe(campaign, name).items()}
    parts["env"] = _digest(plain)
    parts["memory"] = _digest(campaign.remembers(name))
    if model:
        parts["model's server"] = _digest(model.url)
        if model.reasoning_effort:
            parts["reasoning effort"] = _digest(model.reasoning_effort)
    for written in filter(None, [spec.patch, *spec.mount]):
        parts[f"content of {written}"] = _content(resolve(campaign.base, written), left_out)
    if program := _program(spec, campaign.base):
        packages = program.parent.parent.glob("lib/*/site-packages/*.dist-info")
        in_venv = (program.parent.parent / "pyvenv.cfg").exists()
        versions = sorted(it.name for it in packages) if in_venv else []
        parts["program"] = _digest([_content(program, ()), versions])
    return parts


def _program(spec: ResponderSpec, base: Path) -> Path | None:
    word = PRESETS[spec.agent].program if spec.agent in PRESETS else next(iter(spec.words), "")
    # `python` is the use case's own, whatever the PATH holds.
    found = word not in ("", "python") and shutil.which(spec.own_files(base).get(word, word))
    return Path(found) if found else None


def _content(root: Path, left_out: Collection[Path]) -> str:
    found = {}
    for path in filter(Path.is_file, files(root, left_out)):
        with path.open("rb") as file:
            found[str(path.relative_to(root))] = hashlib.file_digest(file, "sha256").hexdigest()
    return _digest(found)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
