"""From the options of `forge run` to a responder."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from forge.agents.access import Access, AgentLimits
from forge.agents.responder import Responder
from forge.agents.responders.builtin import Builtin
from forge.agents.responders.external import External
from forge.agents.responders.person import Person
from forge.agents.responders.presets import from_preset
from forge.agents.responders.scripted import Scripted
from forge.errors import BadInput
from forge.model.settings import agent_model
from forge.store import read_text
from forge.usecase.messages import require_known
from forge.usecase.model import Scenario

PERSON_SECONDS = 3600
LONGEST_SOAK_SECONDS = 86400
FOR_ANY_RUNNER = {"runner", "attempts", "no_sandbox", "soak", "advice"}
EXECUTORS = {"executor_cmd", "executor_model"}


@dataclass(frozen=True)
class ResponderChoice:
    runner: str | None = None
    patch: str | None = None
    agent: str | None = None
    agent_cmd: str | None = None
    model: str | None = None
    mount: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    allow_host: tuple[str, ...] = ()
    attempts: int | None = None
    agent_timeout: float | None = None
    max_steps: int | None = None
    max_tokens: int | None = None
    max_memory_mb: float | None = None
    no_sandbox: bool = False
    soak: float | None = None
    advice: bool = False
    executor_cmd: str | None = None
    executor_model: str | None = None

    def __post_init__(self) -> None:
        require_known("--runner", "runner", self.kind, RUNNERS)
        if self.agent and self.agent_cmd is not None:
            raise BadInput("Give --agent or --agent-cmd, not both.")
        given = {it.name for it in fields(self) if getattr(self, it.name) not in (None, ())}
        if given >= EXECUTORS:
            raise BadInput("Give --executor-cmd or --executor-model, not both.")
        for name in () if self.advice else given & EXECUTORS:
            raise BadInput(f"{_flag(name)} goes with --advice.")
        if self.advice and self.kind == "ladder":
            raise BadInput("The ladder makes its own fixes. Leave --advice out.")
        # An executor gets the mounts, hosts and limits too.
        for_agents = {"agent", "agent_cmd", "model"} if given & EXECUTORS else given
        unused = {
            "scripted": (given & for_agents) - FOR_ANY_RUNNER - {"patch"},
            "model": given & {"patch", "agent", "agent_cmd"},
        }.get(self.kind, given & {"patch"})
        for name in sorted(unused):
            raise BadInput(f"{_flag(name)} has no effect with --runner {self.kind}. Leave one out.")
        for name in ("attempts", "agent_timeout", "max_steps", "max_tokens", "max_memory_mb"):
            if name in given and not getattr(self, name) > 0:
                raise BadInput(f"{_flag(name)} must be more than 0.")
        if not 0 <= (self.soak or 0) <= LONGEST_SOAK_SECONDS:
            raise BadInput(f"--soak must be from 0 to {LONGEST_SOAK_SECONDS} seconds.")

    @property
    def kind(self) -> str:
        if self.runner:
            return self.runner
        if self.agent or self.agent_cmd is not None:
            return "external"
        return "model" if self.model else "scripted"

    @property
    def access(self) -> Access:
        return Access.parse(self.mount, self.env, self.pass_env, self.allow_host)

    @property
    def limits(self) -> AgentLimits:
        usual = AgentLimits()
        return AgentLimits(
            self.agent_timeout or usual.seconds,
            self.max_steps or usual.steps,
            self.max_tokens or usual.tokens,
            self.max_memory_mb or usual.memory_mb,
        )

    def responder(self, scenario: Scenario) -> Responder | None:
        """For the ladder, its tier 2: None where no agent or model is configured."""
        return RUNNERS[self.kind](self, scenario)

    @property
    def executor(self) -> Responder | None:
        """Who carries the advice out."""
        if self.executor_cmd is not None:
            return External.from_command(self.executor_cmd, self.access, self.limits, None)
        if not self.executor_model:
            return None
        if not (settings := agent_model(self.executor_model)):
            raise BadInput("--executor-model needs a server. Set FORGE_MODEL_URL.")
        return Builtin(settings, self.access, self.limits)

    def describe_advice(self) -> dict[str, Any]:
        if not self.advice:
            return {}
        own = self.executor.describe() if self.executor else {}
        return {"advice": True, "executor": own.get("agent") or own.get("model")}

    def agent_responder(self) -> Responder | None:
        if self.agent:
            return from_preset(self.agent, self.access, self.limits, self.model)
        if self.agent_cmd is not None:
            return External.from_command(self.agent_cmd, self.access, self.limits, self.model)
        settings = agent_model(self.model)
        return Builtin(settings, self.access, self.limits) if settings else None


def _scripted(choice: ResponderChoice, scenario: Scenario) -> Scripted:
    if choice.patch:
        return Scripted.from_file(Path(choice.patch).expanduser())
    if not scenario.reference_fix.is_file():
        raise BadInput(f"There is no {scenario.reference_fix}. Add it, or give --patch FILE.")
    rca = read_text(scenario.root_cause) if scenario.root_cause.is_file() else ""
    return Scripted.from_file(scenario.reference_fix, rca)


def _external(choice: ResponderChoice, _: object) -> Responder | None:
    if choice.agent or choice.agent_cmd is not None:
        return choice.agent_responder()
    return Person(choice.agent_timeout or PERSON_SECONDS)


def _model(choice: ResponderChoice, _: object) -> Responder:
    if agent := choice.agent_responder():
        return agent
    raise BadInput("--runner model needs a model. Set FORGE_MODEL and FORGE_MODEL_URL.")


RUNNERS: dict[str, Callable[[ResponderChoice, Scenario], Responder | None]] = {
    "scripted": _scripted,
    "external": _external,
    "model": _model,
    "ladder": lambda choice, _: choice.agent_responder(),
}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
