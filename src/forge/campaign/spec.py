"""The campaign file: who responds, to what, and how often."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from forge.agents.choice import ResponderChoice
from forge.errors import BadInput, CannotJudge
from forge.faults.injection import load_use_case
from forge.usecase.messages import read_model, require_known
from forge.usecase.model import UseCase
from forge.usecase.values import Name, Positive, Table, key

MOST_RUNS = 1_000_000
MOST_RESPONDERS = 100
COMMANDS = ("agent_cmd", "executor_cmd")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _settings(value: object) -> object:
    if not isinstance(value, dict):
        return _listed(value)
    return [
        f"{name}={str(it).lower() if isinstance(it, bool) else it}" for name, it in value.items()
    ]


def _command(value: object) -> object:
    return shlex.join(map(str, value)) if isinstance(value, list) else value


Count = Annotated[int, Field(gt=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_LISTED = BeforeValidator(_listed, json_schema_input_type=str | list[str])
Words = Annotated[list[str], _LISTED]
CommandLine = Annotated[
    str | None, BeforeValidator(_command, json_schema_input_type=str | list[str])
]
Settings = Annotated[
    list[str],
    BeforeValidator(_settings, json_schema_input_type=dict[str, object] | str | list[str]),
]


class Price(Table):
    """For a million tokens, in any currency."""

    input: Amount = key("For a million tokens read.")
    output: Amount = key("For a million tokens written.")
    cached_input: Amount | None = key(
        "For a million read from a cache. By default, as input.", None
    )


class ResponderSpec(Table):
    """The options of `forge run`, with paths from the campaign file."""

    runner: str | None = key("scripted, external, model or ladder.", None)
    patch: str | None = key("A fix to submit, as a path from this file.", None)
    agent: str | None = key("A preset's name, as for --agent.", None)
    agent_cmd: CommandLine = key(
        "Your agent's command. Its program is a path from this file, and so is any word that "
        "starts with ./ or ../ and lies in a mount.",
        None,
    )
    model: str | None = key("The agent's model.", None)
    mount: Words = key("Paths from this file, shown to the agent read-only.", [])
    env: Settings = key("Variables for the agent: a table, or a list of K=V.", [])
    pass_env: Words = key("Variables of yours to pass on, masked.", [])
    allow_host: Words = key("Hosts that the agent may reach.", [])
    attempts: Count | None = key("Attempts allowed in a run, as for --attempts.", None)
    agent_timeout: Positive | None = key("Seconds for an attempt, as for --agent-timeout.", None)
    max_steps: Count | None = key("As for --max-steps.", None)
    max_tokens: Count | None = key("As for --max-tokens.", None)
    max_memory_mb: Positive | None = key("As for --max-memory-mb.", None)
    no_sandbox: bool = key("No confinement. Set it for all responders or for none.", False)
    soak: Positive | None = key("Seconds to watch a fix beyond the window.", None)
    advice: bool = key("The responder only reads and advises.", False)
    executor_cmd: CommandLine = key("An agent that carries the advice out.", None)
    executor_model: str | None = key("A model that carries the advice out.", None)
    memory: bool | None = key("In place of the campaign's memory.", None)
    price: Price | None = key("In any currency, so that the report gives the cost.", None)

    def choice(self, base: Path) -> ResponderChoice:
        options = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in self.model_dump(exclude={"memory", "price"}).items()
        }
        options["mount"] = tuple(str(resolve(base, path)) for path in self.mount)
        if self.patch:
            options["patch"] = str(resolve(base, self.patch))
        own = self.own_files(base)
        for name in (it for it in COMMANDS if _words(options[it])):
            options[name] = shlex.join(str(own.get(it, it)) for it in _words(options[name]))
        return ResponderChoice(**options)  # type: ignore[arg-type]

    @property
    def words(self) -> list[str]:
        return _words(self.agent_cmd)

    def own_files(self, base: Path) -> dict[str, Path]:
        """The words of its commands that name a file from the campaign file, not the workspace."""
        mounts, found = [resolve(base, path) for path in self.mount], dict[str, Path]()
        for words in (self.words, _words(self.executor_cmd)):
            found |= {word: resolve(base, word) for word in words[:1] if "/" in word}
            for word in words[1:]:
                path = resolve(base, word) if word.startswith(("./", "../")) else None
                if path and os.path.lexists(path) and any(map(path.is_relative_to, mounts)):
                    found[word] = path
        return found


def _words(command: object) -> list[str]:
    # A command that cannot be split gets its message when the responder is built.
    with suppress(ValueError):
        return shlex.split(str(command or ""))
    return []


class GeneratedSet(Table):
    """The first so many of what `forge scenario generate` made with a seed."""

    seed: Annotated[int, Field(ge=0)] = key("The seed of the set.", 0)
    count: Count = key("How many of its scenarios, from the first.")


class CampaignFile(Table):
    """A Forge campaign: who responds, to what, and how often."""

    use_case: str = key("A bundled name, or a path from this file.")
    scenarios: Annotated[list[str] | None, _LISTED] = key(
        "The scenarios to run. By default all, or with generated, none besides that set.", None
    )
    generated: GeneratedSet | None = key("A set that `forge scenario generate` made.", None)
    repeats: Annotated[int, Field(gt=0, le=100_000)] = key(
        "Runs for each responder and scenario.", 1
    )
    retries: Annotated[int, Field(ge=0, le=10)] = key(
        "Further tries for a run that ends as error or aborted.", 2
    )
    token_cap: Count | None = key(
        "No run starts once this many tokens are spent. Runs go side by side only while their "
        "max_tokens x attempts fit under it. It cannot count an agent that leaves no "
        "transcript.",
        None,
    )
    memory: bool = key(
        "Whether a ladder responder starts from a copy of your skills, and keeps what it "
        "learns. It then has one run at a time.",
        False,
    )
    responders: dict[Name, ResponderSpec] = key(
        "Who responds, by name, with the options of `forge run`. At most 100."
    )


@dataclass(frozen=True)
class Campaign:
    file: Path
    spec: CampaignFile
    use_case: UseCase
    scenarios: tuple[str, ...]
    choices: Mapping[str, ResponderChoice]

    @property
    def base(self) -> Path:
        return self.file.parent

    @property
    def confined(self) -> bool:
        return not any(choice.no_sandbox for choice in self.choices.values())

    def remembers(self, name: str) -> bool:
        own = self.spec.responders[name].memory
        return self.choices[name].kind == "ladder" and (self.spec.memory if own is None else own)


def resolve(base: Path, written: str) -> Path:
    return Path(os.path.normpath(base / Path(written).expanduser()))


def load_campaign(file: Path, only: Sequence[str] | None = None) -> Campaign:
    """With `only`, it is on those scenarios, whatever others the use case has or gets."""
    spec = read_model(file, CampaignFile)
    if only is not None:
        if spec.scenarios or spec.generated:
            raise BadInput(f"{file}: a search makes its own. Take out scenarios and generated.")
        spec = spec.model_copy(update={"scenarios": list(only)})
    file = resolve(Path.cwd(), str(file))
    beside = resolve(file.parent, spec.use_case)
    is_path = (beside / "stack.toml").is_file() or Path(spec.use_case).name != spec.use_case
    with about(f"{file}: use_case"):
        use_case = load_use_case(str(beside) if is_path else spec.use_case)
    scenarios = tuple(use_case.scenarios if spec.scenarios is None else spec.scenarios)
    if asked := spec.generated:
        if len(made := use_case.generated(asked.seed)) < asked.count:
            named = shlex.quote(use_case.location.argument)
            raise BadInput(
                f"{file}: generated: the set has only {len(made)}. Run `forge scenario generate "
                f"{named} --seed {asked.seed} --count {asked.count}`."
            )
        scenarios = (*(spec.scenarios or ()), *(it.id for it in made[: asked.count]))
    for scenario in scenarios:
        require_known(f"{file}: scenarios", "scenario", scenario, use_case.scenarios)
        if scenarios.count(scenario) > 1:
            raise BadInput(f"{file}: scenarios names {scenario} twice. Raise repeats instead.")
    if only:
        use_case = replace(use_case, scenarios={it: use_case.scenarios[it] for it in only})
    elif only is None and not scenarios:
        raise BadInput(f"{file}: scenarios: there is none to run. Name one.")
    if not spec.responders:
        raise BadInput(f"{file}: there is no responder. Add one, such as [responders.reference].")
    check_size(file, spec.responders, scenarios, spec.repeats)
    choices = {}
    for name, responder in spec.responders.items():
        with about(f"{file}: responders.{name}"):
            choices[name] = _unattended(responder, file.parent)
    if spec.memory and all(choice.kind != "ladder" for choice in choices.values()):
        raise BadInput(f'{file}: memory has no effect, since no responder has runner = "ladder".')
    if len({choice.no_sandbox for choice in choices.values()}) > 1:
        raise BadInput(
            f"{file}: responders share their stacks, so that all are measured alike. Set "
            "no_sandbox for all of them or for none."
        )
    return Campaign(file, spec, use_case, scenarios, choices)


def check_size(file: Path, responders: Sized, scenarios: Sized, repeats: int) -> None:
    # A report compares every pair of them.
    if len(responders) > MOST_RESPONDERS:
        raise BadInput(f"{file} has more than {MOST_RESPONDERS} responders, which is the limit.")
    if len(responders) * len(scenarios) * repeats > MOST_RUNS:
        raise BadInput(f"{file} plans more than {MOST_RUNS:,} runs, which is the limit.")


@contextmanager
def about(where: str) -> Iterator[None]:
    """Say which part of the file a failure belongs to."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None
    except CannotJudge as error:
        raise CannotJudge(f"{where}: {error}") from None


def _unattended(responder: ResponderSpec, base: Path) -> ResponderChoice:
    choice = responder.choice(base)
    if choice.kind == "external" and not choice.agent and choice.agent_cmd is None:
        raise BadInput("a campaign cannot wait for a person. Add agent_cmd or agent.")
    if responder.memory and choice.kind != "ladder":
        raise BadInput('memory has no effect without runner = "ladder". Leave it out.')
    return choice
