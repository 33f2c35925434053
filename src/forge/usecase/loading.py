"""Read a use case's folder, and refuse whatever names a thing that is not there."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from forge.errors import BadInput
from forge.usecase import placeholders
from forge.usecase.locate import Location, locate
from forge.usecase.messages import read_model, require_known
from forge.usecase.model import Scenario, UseCase
from forge.usecase.rules import parse, read_rules
from forge.usecase.schema import Load, ScenarioFile, StackFile

FEWEST_JOURNEYS_IN_A_WINDOW = 2


def load_use_case(argument: str | Location) -> UseCase:
    location = locate(argument) if isinstance(argument, str) else argument
    folder = location.folder
    spec = read_model(folder / "stack.toml", StackFile)
    _check_stack(folder, spec)
    rules = tuple(rule for name in spec.monitor.rules for rule in read_rules(folder / name))
    scenarios = {
        path.parent.name: _load_scenario(path, folder, spec)
        for path in sorted(folder.glob("scenarios/*/scenario.toml"))
    }
    if spec.default_scenario:
        where = f"{folder / 'stack.toml'}: default_scenario"
        require_known(where, "scenario", spec.default_scenario, scenarios)
    return UseCase(location, spec, rules, scenarios)


def check_expected(use_case: UseCase, scenario: Scenario) -> None:
    """Apart from loading, so that rules-lint can list this among its other findings."""
    alerts = {rule.name for rule in use_case.rules if not rule.records}
    where = f"{scenario.folder / 'scenario.toml'}: expected.alert"
    for name in (scenario.spec.expected.alert, *scenario.spec.expected.also):
        require_known(where, "alert", name, alerts)


def _check_stack(folder: Path, spec: StackFile) -> None:
    file = folder / "stack.toml"
    source = folder / spec.workspace.source
    _require_path(f"{file}: workspace.source", source, folder=True)
    if folder.is_relative_to(source.resolve()):
        raise BadInput(
            f"{file}: workspace.source holds the use case itself, so a responder would get the "
            "solutions. Keep the use case outside the service's source."
        )
    for path in spec.workspace.protected:
        if not (source / path).exists():
            raise BadInput(f"{file}: workspace.protected: {source / path} does not exist.")
    if spec.workspace.requirements:
        _require_path(f"{file}: workspace.requirements", source / spec.workspace.requirements)
    for name, service in spec.services.items():
        if service.source:
            _require_path(f"{file}: services.{name}.source", folder / service.source, folder=True)
        texts = chain(service.command, *service.prepare, service.env.values())
        placeholders.check(f"{file}: services.{name}", texts, _known(spec, own_ports=True))
    if not any(service.from_workspace for service in spec.services.values()):
        raise BadInput(f"{file}: no service runs the workspace. Leave `source` out of one.")
    texts = chain(*spec.ci.commands, spec.ci.env.values())
    placeholders.check(f"{file}: ci", texts, _known(spec))
    require_known(f"{file}: load.service", "service", spec.load.service, spec.services)
    _require_path(f"{file}: load.journey", folder / spec.load.journey)
    for name in spec.monitor.rules:
        _require_path(f"{file}: monitor.rules", folder / name)


def _load_scenario(file: Path, folder: Path, stack: StackFile) -> Scenario:
    spec = read_model(file, ScenarioFile)
    for commit in spec.inject.history:
        _require_path(f"{file}: inject", file.parent / commit.patch)
    for name, env in spec.inject.env.items():
        require_known(f"{file}: inject.env", "service", name, stack.services)
        placeholders.check(f"{file}: inject.env", env.values(), _known(stack, own_ports=True))
    texts = chain(*spec.data.commands, *spec.inject.commands)
    placeholders.check(f"{file}: commands", texts, _known(stack))
    # The ambient service is a label only; rules-lint explains why it cannot be graded.
    graded = [*stack.services, *filter(None, [stack.monitor.ambient_service])]
    for name in spec.verify.services:
        require_known(f"{file}: verify.services", "service", name, graded)
    if spec.verify.alive is not None:
        parse(spec.verify.alive, f"{file}: verify.alive")
    return Scenario(file.parent.name, file.parent, spec, _scenario_load(file, folder, stack, spec))


def _scenario_load(file: Path, folder: Path, stack: StackFile, spec: ScenarioFile) -> Load:
    changes = spec.load.model_dump(exclude_none=True)
    own = spec.load.journey
    journey = file.parent / own if own else folder / stack.load.journey
    load = stack.load.model_copy(update=changes | {"journey": str(journey)})
    require_known(f"{file}: load.service", "service", load.service, stack.services)
    _require_path(f"{file}: load.journey", journey)
    window = spec.determinism.sustained_clear_seconds
    if load.rate * window < FEWEST_JOURNEYS_IN_A_WINDOW or (
        window < 2 * stack.monitor.interval_seconds
    ):
        raise BadInput(
            f"{file}: determinism.sustained_clear_seconds: {window:g} s holds fewer than two "
            "journeys or two scrapes, which proves nothing. Lengthen it."
        )
    return load


def _known(spec: StackFile, own_ports: bool = False) -> list[str]:
    own: Iterable[str] = ("port", "metrics_port") if own_ports else ()
    others = (f"{kind}:{name}" for name in spec.services for kind in ("url", "port"))
    return ["python", "data", *own, *others]


def _require_path(where: str, path: Path, folder: bool = False) -> None:
    if not (path.is_dir() if folder else path.is_file()):
        raise BadInput(f"{where}: there is no {'folder' if folder else 'file'} {path}.")
