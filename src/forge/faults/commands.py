"""A fault that the scenario's own commands put in, such as bad rows."""

import shlex
from dataclasses import dataclass

from forge.faults.fault import Fault
from forge.stack.supervisor.server import Supervisor
from forge.usecase.loading import check_commands
from forge.usecase.model import Scenario
from forge.usecase.schema import StackFile
from forge.usecase.values import Commands, Table, key


class CommandKeys(Table):
    commands: Commands = key(
        "Run in the scenario's folder as the fault goes in, for up to 300 s each.", []
    )


@dataclass(frozen=True)
class RunCommands(Fault):
    NAME = "trigger"

    Keys = CommandKeys
    keys: CommandKeys
    scenario: Scenario

    def check(self, stack: StackFile) -> None:
        check_commands(self.scenario.file, self.keys.commands, stack)

    def where(self) -> list[str]:
        return [*map(shlex.join, self.keys.commands)]

    def apply(self, stack: Supervisor) -> None:
        stack.run_commands(self.keys.commands, self.scenario.file)

    def actions(self) -> list[list[str]]:
        return self.keys.commands
