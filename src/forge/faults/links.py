"""A fault on the way from a caller to a service: delay, errors, resets, a hang or other keys."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import model_validator

from forge.errors import BadInput
from forge.faults.fault import Fault
from forge.stack.links.link import USERS, Spoiling
from forge.stack.supervisor.server import Supervisor
from forge.usecase.messages import require_known
from forge.usecase.model import Scenario
from forge.usecase.schema import StackFile
from forge.usecase.values import Table, key


class LinkFault(Table):
    caller: str | None = key("The service that calls. With none, the users.", None)
    callee: str = key("The service that is called.")
    fault: Literal["delay", "errors", "resets", "hang", "reshapes"] = key(
        "What happens to a request."
    )
    share: float = key(
        "The share of requests that it happens to, drawn by the run's seed.", 1, gt=0, le=1
    )
    seconds: float | None = key("How long a delay is.", None, gt=0, le=3600)
    status: int | None = key("What errors are answered with; by default 503.", None, ge=400, le=599)
    route: str | None = key('Only such HTTP requests: "POST /charges*".', None)

    @model_validator(mode="after")
    def _keys_fit_the_fault(self) -> Self:
        if (self.fault == "delay") != bool(self.seconds):
            raise ValueError('fault = "delay" and seconds go together')
        if self.status and self.fault != "errors":
            raise ValueError('status goes with fault = "errors"')
        if self.route and not re.fullmatch(r"(\*|[A-Z]+) [/*]\S*", self.route):
            raise ValueError('a route is a method and a path, such as "GET /books/*" or "* /books"')
        return self


class LinkKeys(Table):
    links: list[LinkFault] = key("Links that are spoiled, and stay so after a fix.", [])


@dataclass(frozen=True)
class SpoiledLinks(Fault):
    NAME = "link"

    Keys = LinkKeys
    keys: LinkKeys
    scenario: Scenario

    def check(self, stack: StackFile) -> None:
        where, front = f"{self.scenario.file}: inject.links", self.scenario.load.service
        for it in self.keys.links:
            for name in filter(None, (it.caller, it.callee)):
                require_known(where, "service", name, stack.services)
            if it.caller == it.callee:
                raise BadInput(f"{where}: {it.callee} has no link to itself.")
            if not it.caller and it.callee != front:
                raise BadInput(f"{where}: users call {front}, not {it.callee}. Name a caller.")
            if stack.services[it.callee].kind and (it.route or it.fault in ("errors", "reshapes")):
                raise BadInput(
                    f"{where}: {it.callee} speaks no HTTP, so has no route, errors or JSON."
                )

    def where(self) -> list[str]:
        return [f"{it.caller or USERS} -> {it.callee}" for it in self.keys.links]

    def start(self, stack: Supervisor) -> None:
        spoiled = []
        for it in self.keys.links:
            how = Spoiling(it.fault, it.share, it.seconds or 0, it.status or 503, it.route)
            spoiled.append((it.caller or USERS, it.callee, how))
        stack.spoil_links(spoiled, self.scenario.file)

    def actions(self) -> list[list[str]]:
        return [[it.model_dump_json(exclude_unset=True)] for it in self.keys.links]
