"""One drill: a scenario on a stack, and what its steps need to know."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from forge.agents.choice import ResponderChoice
from forge.agents.responder import Responder
from forge.agents.responders.scripted import Scripted
from forge.drill.stacks.handle import StackHandle
from forge.drill.terms import terms_of
from forge.errors import BadInput
from forge.faults.injection import Injection
from forge.incident.ci.change import Change
from forge.incident.ci.gate import CiResult
from forge.incident.ladder.rungs import Memory
from forge.incident.record import Record
from forge.stack.runtimes.runtime import Release
from forge.timeline.terms import Terms
from forge.usecase.model import Scenario


@dataclass(frozen=True)
class QuiesceOptions:
    deadline_seconds: float = 120
    warmup_seconds: float = 0
    rounds: int = 3


@dataclass
class Drill:
    stack: StackHandle
    # The scenario's id. With none, the use case's default.
    asked: str | None = None
    choice: ResponderChoice = field(default_factory=ResponderChoice)
    quiescing: QuiesceOptions = field(default_factory=QuiesceOptions)
    # With none, a new one.
    seed: int | None = None
    # For the ladder; with none, the home's.
    memory: Memory | None = None
    # Whether the page is Alertmanager's own notification, instead of a poll.
    by_webhook: bool = False
    # Its place in a campaign.
    campaign: dict[str, Any] | None = None
    # Whether it only shows another drill what a sound fix does.
    is_sound_run: bool = False
    # For one whose pass would say nothing.
    skips_ci: bool = False

    # Once it is chosen. The ladder may have none.
    responder: Responder | None = field(default=None, init=False)
    # Where CI ran before the page: the change, and the result.
    early_ci: tuple[Change, CiResult] | None = field(default=None, init=False)
    # The whole list of steps, for a step that needs a drill of its own.
    run_another: Callable[["Drill"], Record] | None = field(default=None, init=False)

    @classmethod
    def under_way(cls, stack: StackHandle, asked: str | None, *phases: str, after: str) -> "Drill":
        """The one that an earlier command, `after`, has left in one of these phases."""
        stack.require_up()
        state, name = stack.state, stack.use_case.name
        if asked:
            stack.use_case.scenario(asked)
        if not state.run or state.phase not in phases:
            raise BadInput(f"The {name} stack is not armed. Run {stack.hint(after)} first.")
        if asked and asked != state.scenario:
            raise BadInput(
                f"The stack is armed with {state.scenario}, not {asked}. Leave the scenario out, "
                f"or run {stack.hint('arm')} with it."
            )
        return cls(stack, state.scenario)

    @cached_property
    def scenario(self) -> Scenario:
        return self.stack.use_case.scenario(self.asked)

    @cached_property
    def faults(self) -> Injection:
        return Injection.of(self.scenario)

    @cached_property
    def terms(self) -> Terms:
        return terms_of(self.stack.use_case, self.scenario)

    @property
    def sound_fix(self) -> str | None:
        """Where the responder is one of the scenario's own solutions, which say what is right."""
        if self.is_sound_run:
            return "the scenario's own fix"
        if self.choice.kind == "ladder" or self.choice.advice:
            return None
        if not isinstance(self.responder, Scripted):
            return None
        own = (it for it in self.scenario.solutions if self.responder.is_in(it))
        return next((f"solution/{it.name}" for it in own), None)

    @property
    def faulty(self) -> Release:
        """The faulty commit, under the scenario's settings."""
        assert self.stack.state.fault
        return self._release(self.stack.state.fault, self.faults.settings)

    @property
    def healthy(self) -> Release | None:
        """None for the workspace as the use case has it."""
        commit = self.stack.state.healthy
        return self._release(commit, {}) if commit else None

    def _release(self, commit: str, env: Mapping[str, Mapping[str, str]]) -> Release:
        return Release(self.stack.repository, commit, env, changes=self.scenario.spec.services)
