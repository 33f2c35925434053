"""Which models to use: the environment first, then [model] in forge.toml."""

import difflib
import math
import os
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from forge.errors import BadInput
from forge.home import home, settings


class Provider(NamedTuple):
    url: str
    key_variable: str


# No preset names a model: providers retire those within months.
PRESETS = {"kimi": Provider("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY")}

# The SDK's pauses between them add up to about half a minute.
AGENT_RETRIES = 7

VARIABLES = {
    "name": "FORGE_MODEL",
    "url": "FORGE_MODEL_URL",
    "preset": "FORGE_MODEL_PRESET",
    "vision_name": "FORGE_VISION_MODEL",
    "vision_url": "FORGE_VISION_MODEL_URL",
    "timeout_seconds": "FORGE_MODEL_TIMEOUT",
    "retries": "FORGE_MODEL_RETRIES",
    "max_tokens": "FORGE_MODEL_MAX_TOKENS",
    "reasoning_effort": "FORGE_MODEL_REASONING_EFFORT",
}


@dataclass(frozen=True)
class ModelSettings:
    name: str
    url: str
    key: str = field(default="", repr=False)
    timeout_seconds: float = 120
    retries: int = 2
    # None by default, because a reasoning model spends a limit before it starts to answer.
    max_tokens: int | None = None
    reasoning_effort: str | None = None

    def __post_init__(self) -> None:
        check_url(self.url, f"The URL of the model {self.name}")
        if not (self.key.isascii() and self.key.isprintable()):
            raise BadInput(f"The key for {self.name} holds a character that no key has. Retype it.")


def check_url(url: str, source: str) -> None:
    """Refuse what is not a plain base URL. The message never repeats it: it may hold a secret."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise BadInput(f"{source} must be an http or https URL, such as http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise BadInput(f"{source} must hold no password or query. A key goes in the environment.")


def language_model(name: str | None = None) -> ModelSettings | None:
    """The configured language model, or another `name` on its server. None if there is none."""
    chosen = _chosen()
    name = name or chosen.get("name")
    if not name and not chosen.get("vision_name") and chosen.keys() & {"url", "preset"}:
        raise BadInput(f"A model server is set, but no model. Name one in {_where('name')}.")
    return _model(name, chosen, "url") if name else None


def agent_model(name: str | None) -> ModelSettings | None:
    """`language_model`, with more retries by default: one lost call would cost a whole run."""
    settings = language_model(name)
    return (
        settings
        if "retries" in _chosen()
        else settings and replace(settings, retries=AGENT_RETRIES)
    )


def vision_model() -> ModelSettings | None:
    chosen = _chosen()
    if "vision_name" not in chosen:
        return None
    return _model(chosen["vision_name"], chosen, "vision_url" if "vision_url" in chosen else "url")


def _chosen() -> dict[str, str]:
    table = settings("model")
    for key in table.keys() - VARIABLES.keys():
        if "key" in key:
            remedy = "Keys stay out of files: remove it and set FORGE_MODEL_KEY."
        else:
            nearest = difflib.get_close_matches(key, VARIABLES, n=1, cutoff=0.5)
            remedy = f"Did you mean {nearest[0]}?" if nearest else f"Use {', '.join(VARIABLES)}."
        raise BadInput(f"{home() / 'forge.toml'}: [model] has no setting {key}. {remedy}")
    found = {key: _variable(name) or str(table.get(key, "")) for key, name in VARIABLES.items()}
    return {key: value for key, value in found.items() if value}


def _model(name: str, chosen: dict[str, str], url_setting: str) -> ModelSettings:
    preset = _preset(chosen)
    main_url = _base(chosen.get("url") or (preset.url if preset else ""))
    url = _base(chosen.get(url_setting, main_url))
    if not url:
        raise BadInput(
            f"The model {name} has no server. Set {_where('url')}, or FORGE_MODEL_PRESET=kimi."
        )
    check_url(url, _where(url_setting))
    key = _variable("FORGE_VISION_MODEL_KEY") if name == chosen.get("vision_name") else ""
    # A key goes only to the server that it was set for.
    if url == main_url and (not key or name == chosen.get("name")):
        key = _variable("FORGE_MODEL_KEY") or (_variable(preset.key_variable) if preset else key)
        if preset and not key:
            raise BadInput(f"{url} needs a key. Set {preset.key_variable} or FORGE_MODEL_KEY.")
    numbers: dict[str, Any] = {
        setting: _number(chosen[setting], setting, kind, least)
        for setting, kind, least in (
            ("timeout_seconds", float, 0.01),
            ("retries", int, 0),
            ("max_tokens", int, 1),
        )
        if setting in chosen
    }
    return ModelSettings(name, url, key, **numbers, reasoning_effort=chosen.get("reasoning_effort"))


def _preset(chosen: dict[str, str]) -> Provider | None:
    if "preset" not in chosen:
        return next((p for p in PRESETS.values() if p.url == _base(chosen.get("url", ""))), None)
    if chosen["preset"].lower() not in PRESETS:
        raise BadInput(f"{_where('preset')} must be one of: {', '.join(PRESETS)}.")
    return PRESETS[chosen["preset"].lower()]


def _number(text: str, setting: str, kind: type[float] | type[int], least: float) -> float:
    try:
        value = kind(text)
    except ValueError:
        value = math.nan
    if not least <= value < 1e9:
        wanted = "a whole number" if kind is int else "a number"
        raise BadInput(f"{_where(setting)} must be {wanted}, {least} or more, not {text!r}.")
    return value


def _base(url: str) -> str:
    return url.rstrip("/").removesuffix("/chat/completions")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _where(setting: str) -> str:
    return f"{VARIABLES[setting]} ({setting} under [model] in forge.toml)"
