"""The options of `quiesce` and of responders, which several verbs share."""

from functools import partial
from typing import Annotated

import typer

from forge.agents.access import Access, AgentLimits
from forge.agents.choice import RUNNERS, ResponderChoice
from forge.agents.responders.presets import PRESETS
from forge.cli.drills.hosting import NoSandbox
from forge.cli.drills.verbs import From, option
from forge.drill.drill import QuiesceOptions
from forge.errors import BadInput
from forge.stack import seeds

Mounts = Annotated[list[str] | None, option("PATH", "Show this to the agent, read-only.")]
Env = Annotated[list[str] | None, option("K=V", "Set a variable for the agent.")]
PassEnv = Annotated[list[str] | None, option("NAME", "Pass on a variable of yours, masked.")]
Hosts = Annotated[list[str] | None, option("HOST[:PORT]", "Let the agent reach this host.")]
Soak = Annotated[
    float | None, option("SECONDS", "Watch a fix for this much longer than the window.")
]
Seed = Annotated[
    int | None,
    option("N", "Repeat the run that has this seed in its record.", min=0, max=seeds.MOST),
]
AdviceFlag = Annotated[bool, typer.Option("--advice", help="The responder only reads and advises.")]
ExecutorCmd = Annotated[str | None, option("CMD", "An agent that carries the advice out.")]
ExecutorModel = Annotated[str | None, option("NAME", "Or a model that does.")]


def quiesce_options(
    deadline: Annotated[
        float,
        option("SECONDS", "Give up on quiet after this long.", envvar="QUIESCE_DEADLINE_S"),
    ] = QuiesceOptions.deadline_seconds,
    warmup: Annotated[
        float,
        option(
            "SECONDS", "Healthy load first, for rules that look back.", envvar="QUIESCE_WARMUP_S"
        ),
    ] = QuiesceOptions.warmup_seconds,
    rounds: Annotated[
        int, option("N", "Quiet scrapes and evaluations in a row.", envvar="QUIESCE_ROUNDS", min=1)
    ] = QuiesceOptions.rounds,
) -> QuiesceOptions:
    if not (0 < deadline < 1e6 and 0 <= warmup < 1e6):
        raise BadInput("--deadline must be more than 0 seconds, and --warmup 0 or more.")
    return QuiesceOptions(deadline, warmup, rounds)


def access(
    mount: Mounts = None, env: Env = None, pass_env: PassEnv = None, allow_host: Hosts = None
) -> Access:
    return Access.parse(mount or [], env or [], pass_env or [], allow_host or [])


def choice(
    runner: Annotated[str | None, option("NAME", f"One of {', '.join(RUNNERS)}.")] = None,
    patch: Annotated[
        str | None, option("FILE", "Submit this diff or .sh script as the fix.")
    ] = None,
    agent: Annotated[str | None, option("NAME", f"One of {', '.join(PRESETS)}.")] = None,
    agent_cmd: Annotated[str | None, option("CMD", "Your own agent's command.")] = None,
    model: Annotated[str | None, option("NAME", "The agent's model.")] = None,
    mount: Mounts = None,
    env: Env = None,
    pass_env: PassEnv = None,
    allow_host: Hosts = None,
    attempts: Annotated[
        int | None, option("N", "Attempts allowed. [default: 1; ladder: 3]")
    ] = None,
    agent_timeout: Annotated[
        float | None, option("SECONDS", f"Time for an attempt. [default: {AgentLimits.seconds}]")
    ] = None,
    max_steps: Annotated[
        int | None, option("N", f"The agent's limit on steps. [default: {AgentLimits.steps}]")
    ] = None,
    max_tokens: Annotated[
        int | None, option("N", f"Its limit on tokens. [default: {AgentLimits.tokens}]")
    ] = None,
    max_memory_mb: Annotated[
        float | None, option("MB", f"Its limit on memory. [default: {AgentLimits.memory_mb}]")
    ] = None,
    no_sandbox: NoSandbox = False,
    soak: Soak = None,
    advice: AdviceFlag = False,
    executor_cmd: ExecutorCmd = None,
    executor_model: ExecutorModel = None,
) -> ResponderChoice:
    return ResponderChoice(
        runner=runner,
        patch=patch,
        agent=agent,
        agent_cmd=agent_cmd,
        model=model,
        mount=tuple(mount or ()),
        env=tuple(env or ()),
        pass_env=tuple(pass_env or ()),
        allow_host=tuple(allow_host or ()),
        attempts=attempts,
        agent_timeout=agent_timeout,
        max_steps=max_steps,
        max_tokens=max_tokens,
        max_memory_mb=max_memory_mb,
        no_sandbox=no_sandbox,
        soak=soak,
        advice=advice,
        executor_cmd=executor_cmd,
        executor_model=executor_model,
    )


AccessOptions = Annotated[Access, From(access)]
QuiesceFlags = Annotated[QuiesceOptions, From(quiesce_options)]
LadderOptions = Annotated[ResponderChoice, From(partial(choice, runner="ladder"))]
ResponderOptions = Annotated[ResponderChoice, From(choice)]
