"""A fault in a service's settings. It is in no commit, and outlasts a fix."""

from dataclasses import dataclass

from forge.faults.fault import Fault
from forge.usecase import placeholders
from forge.usecase.loading import known_placeholders
from forge.usecase.messages import require_known
from forge.usecase.model import Scenario
from forge.usecase.schema import StackFile
from forge.usecase.values import Environment, Table, key


class SettingKeys(Table):
    env: dict[str, Environment] = key(
        'Settings that are in no commit, and outlast a fix: env.SERVICE = { NAME = "value" }.', {}
    )


@dataclass(frozen=True)
class Settings(Fault):
    NAME = "setting"

    Keys = SettingKeys
    keys: SettingKeys
    scenario: Scenario

    def check(self, stack: StackFile) -> None:
        where = f"{self.scenario.file}: inject.env"
        for name, env in self.keys.env.items():
            require_known(where, "service", name, stack.services)
            placeholders.check(where, env.values(), known_placeholders(stack, own=True))

    def where(self) -> list[str]:
        return [name for env in self.keys.env.values() for name in env]

    def settings(self) -> dict[str, dict[str, str]]:
        return self.keys.env
