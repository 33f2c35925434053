"""The limits of a batch: arguments first, then [assets] in forge.toml."""

import difflib

from pydantic import ConfigDict, Field, ValidationError

from forge.assets.audit.findings import Frozen
from forge.errors import BadInput
from forge.home import home, settings
from forge.remediation import Limits
from forge.remediation.registry import MIN_CONFIDENCE


class Settings(Frozen):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_iterations: int = Field(default=3, ge=0)
    max_seconds: float = Field(default=3600, gt=0, le=1e6)
    max_model_calls: int = Field(default=10, ge=0)
    min_confidence: float = Field(default=MIN_CONFIDENCE, ge=0, le=1)
    render_timeout: float = Field(default=900, gt=0, le=1e6)
    budget_renders: int | None = Field(default=None, ge=0)
    budget_calls: int | None = Field(default=None, ge=0)
    identity: bool | None = None

    @property
    def limits(self) -> Limits:
        return Limits(self.max_iterations, self.max_seconds, self.max_model_calls)


def asset_settings(**given: float | None) -> Settings:
    chosen = {key: value for key, value in given.items() if value is not None}
    try:
        return Settings.model_validate(settings("assets") | chosen)
    except ValidationError as error:
        first = error.errors()[0]
        key, problem = str(first["loc"][0]), first["msg"]
        if key not in Settings.model_fields:
            nearest = difflib.get_close_matches(key, Settings.model_fields, 1, 0)[0]
            problem = f"No such setting. The nearest is {nearest}"
        where = f"{home() / 'forge.toml'}: [assets] {key}"
        raise BadInput(
            f"{'--' + key.replace('_', '-') if key in chosen else where}: {problem}."
        ) from None
