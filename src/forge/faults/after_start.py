"""A fault that a restart would end, such as a held lock: commands that may stay running."""

import shlex
from dataclasses import dataclass

from forge.faults.fault import Fault
from forge.stack.supervisor.server import Supervisor
from forge.usecase.loading import check_commands
from forge.usecase.model import Scenario
from forge.usecase.schema import StackFile
from forge.usecase.values import Commands, Table, key


class AfterStartKeys(Table):
    after_start: Commands = key(
        "Run in the scenario's folder for each attempt, once the faulty revision serves. They "
        "may stay running. Use it for a fault that a restart would end.",
        [],
    )


@dataclass(frozen=True)
class AfterStart(Fault):
    NAME = "live trigger"

    Keys = AfterStartKeys
    keys: AfterStartKeys
    scenario: Scenario

    def check(self, stack: StackFile) -> None:
        check_commands(self.scenario.file, self.keys.after_start, stack)

    def where(self) -> list[str]:
        return [*map(shlex.join, self.keys.after_start)]

    def start(self, stack: Supervisor) -> None:
        stack.start_commands(self.keys.after_start, self.scenario.file)

    def actions(self) -> list[list[str]]:
        return self.keys.after_start
