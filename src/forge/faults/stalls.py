"""A fault in one running instance: it stands still, now and then or for good, until a restart."""

from dataclasses import dataclass
from typing import Self

from pydantic import model_validator

from forge.errors import BadInput
from forge.faults.fault import Fault
from forge.stack.runtimes.runtime import InstanceId
from forge.stack.supervisor.server import Supervisor
from forge.usecase.messages import require_known
from forge.usecase.model import Scenario
from forge.usecase.schema import StackFile
from forge.usecase.values import Table, key

FOR_GOOD_SECONDS = 86_400


class Stall(Table):
    service: str = key("A service that runs the workspace.")
    instance: int = key("Which of its instances.", 1, ge=1)
    seconds: float = key(
        "How long it stands still. By default, for good.",
        FOR_GOOD_SECONDS,
        gt=0,
        le=FOR_GOOD_SECONDS,
    )
    every_seconds: float = key(
        "How often it stands still.", FOR_GOOD_SECONDS, ge=0.1, le=FOR_GOOD_SECONDS
    )

    @model_validator(mode="after")
    def _one_ends_before_the_next(self) -> Self:
        if self.seconds > self.every_seconds:
            raise ValueError("give seconds, and no more of them than every_seconds")
        return self


class StallKeys(Table):
    stalls: list[Stall] = key("Instances that stand still, until they are restarted.", [])


@dataclass(frozen=True)
class Stalls(Fault):
    NAME = "process"

    Keys = StallKeys
    keys: StallKeys
    scenario: Scenario

    def check(self, stack: StackFile) -> None:
        where = f"{self.scenario.file}: inject.stalls"
        own = [name for name, it in stack.services.items() if it.from_workspace]
        for it in self.keys.stalls:
            require_known(where, "workspace service", it.service, own)
            if it.instance > stack.services[it.service].instances:
                raise BadInput(f"{where}: {it.service} has no instance {it.instance}.")

    def where(self) -> list[str]:
        return [str(InstanceId(it.service, it.instance)) for it in self.keys.stalls]

    def start(self, stack: Supervisor) -> None:
        for it in self.keys.stalls:
            stack.stall(InstanceId(it.service, it.instance), it.seconds, it.every_seconds)

    def actions(self) -> list[list[str]]:
        return [[it.model_dump_json(exclude_unset=True)] for it in self.keys.stalls]
