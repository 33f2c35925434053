"""Read a use case's folder, and refuse whatever names a thing that is not there."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from forge.errors import BadInput
from forge.store import read_toml
from forge.usecase import placeholders
from forge.usecase.compose import outline
from forge.usecase.locate import Location, locate
from forge.usecase.messages import read_model, require_known, require_path, suggest
from forge.usecase.model import EDGE_TARGET, Scenario, UseCase
from forge.usecase.order import dependencies
from forge.usecase.packages.python import LOCKS
from forge.usecase.rules.compression import Pace, compress
from forge.usecase.rules.files import Rule, chosen, read_rules
from forge.usecase.rules.promql import portable
from forge.usecase.schema import Expected, Load, ScenarioFile, Service, StackFile

FEWEST_JOURNEYS_IN_A_WINDOW = 2
NO_PYTHON = (".har", ".log", ".json", ".js", ".mjs", ".ts", ".jmx", ".yml", ".yaml", ".sh")


def read_use_case(argument: str | Location) -> UseCase:
    """All but its faults, which `forge.faults` reads."""
    location = locate(argument) if isinstance(argument, str) else argument
    folder = location.folder
    if live_only(read_toml(folder / "stack.toml")):
        raise BadInput(
            f"{folder / 'stack.toml'} is for `forge watch` alone. A drill also needs "
            "workspace.source, [services], [load] and [monitor]."
        )
    spec = read_model(folder / "stack.toml", StackFile)
    _check_stack(folder, spec)
    scenarios = {
        path.parent.name: read_scenario(path, folder, spec)
        for path in sorted(folder.glob("scenarios/*/scenario.toml"))
    }
    if spec.default_scenario:
        where = f"{folder / 'stack.toml'}: default_scenario"
        require_known(where, "scenario", spec.default_scenario, scenarios)
    return UseCase(location, spec, _load_rules(folder, spec, scenarios.values()), scenarios)


def live_only(document: Mapping[str, Any]) -> bool:
    return "live" in document and "monitor" not in document


def check_expected(use_case: UseCase, scenario: Scenario) -> None:
    """Apart from loading, so that rules-lint can list this among its other findings."""
    for name in (scenario.spec.expected.alert, *scenario.spec.expected.also):
        require_alert(use_case, f"{scenario.folder / 'scenario.toml'}: expected.alert", name)


def require_alert(use_case: UseCase, where: str, name: str) -> None:
    alerts = {rule.name for rule in use_case.rules if not rule.records}
    chosen = " among [monitor] alerts" if use_case.spec.monitor.alerts else ""
    if name not in alerts:
        raise BadInput(f'{where}: there is no alert "{name}"{chosen}. {suggest(name, alerts)}')


def _load_rules(folder: Path, spec: StackFile, scenarios: Collection[Scenario]) -> tuple[Rule, ...]:
    monitor = spec.monitor
    rules = [rule for name in monitor.rules for rule in read_rules(folder / name)]
    rules = chosen(rules, monitor.alerts or (), f"{folder / 'stack.toml'}: monitor.alerts")
    rules = [rule.portable() for rule in rules]
    if not monitor.compress:
        return tuple(rules)
    rate = min([spec.load.rate, *(it.load.rate for it in scenarios)])
    alive = [query for it in scenarios if (query := it.spec.verify.alive)]
    return tuple(compress(rules, Pace(monitor.compress, monitor.interval_seconds, rate), alive))


def _check_stack(folder: Path, spec: StackFile) -> None:
    file = folder / "stack.toml"
    _check_workspace(file, spec)
    check_for_ci(file, spec)
    if not any(service.from_workspace for service in spec.services.values()):
        raise BadInput(
            f"{file}: no service runs the workspace. Leave `source` and `third_party` out of one."
        )
    _check_compose(file, spec)
    _check_operations(file, spec)
    require_known(f"{file}: load.service", "service", spec.load.service, spec.services)
    _require_journey(file, folder / spec.load.journey)
    placeholders.check(
        f"{file}: load.env", spec.load.env.values(), ["data", "seed", *_addresses(spec)]
    )
    placeholders.check(f"{file}: data", spec.data.texts, _for_own_commands(spec))
    for name in spec.monitor.rules:
        require_path(f"{file}: monitor.rules", folder / name)


def _check_operations(file: Path, spec: StackFile) -> None:
    if not spec.operations:
        return
    for name, settings in spec.operations.set_earlier.items():
        require_known(where := f"{file}: operations.set_earlier", "service", name, spec.services)
        for setting in settings:
            require_known(f"{where}.{name}", "setting", setting, spec.services[name].env)
    if spec.operations.exec is None:
        return
    where = f"{file}: operations.exec"
    if "exec" not in spec.operations.allow:
        raise BadInput(f'{where} has no effect. Add "exec" to allow, or leave it out.')
    for name in spec.operations.exec:
        require_known(where, "service", name, spec.services)
        if spec.services[name].stand_in:
            raise BadInput(
                f"{where}: {name} stands in for another team's service, and runs unconfined. "
                "If it is your own database or the like, give it third_party = true."
            )


def _check_workspace(file: Path, spec: StackFile) -> None:
    folder, workspace = file.parent, spec.workspace
    source = folder / workspace.source
    require_path(f"{file}: workspace.source", source, folder=True)
    if folder.is_relative_to(source.resolve()):
        raise BadInput(
            f"{file}: workspace.source holds the use case itself, so a responder would get the "
            "solutions. Keep the use case outside the service's source."
        )
    for name, paths in (("protected", workspace.protected), ("runbooks", workspace.runbooks)):
        for path in (it for it in paths if not (source / it).exists()):
            raise BadInput(f"{file}: workspace.{name}: {source / path} does not exist.")
    for path in workspace.python_manifests:
        require_path(f"{file}: workspace.requirements", source / path)
        if Path(path).name in LOCKS:
            raise BadInput(
                f"{file}: workspace.requirements: name the pyproject.toml or the Pipfile. Its lock "
                "file is then followed."
            )
    if workspace.npm:
        require_path(f"{file}: workspace.npm", source / workspace.npm)
        if Path(workspace.npm).name != "package.json":
            raise BadInput(f"{file}: workspace.npm must name a package.json.")
    if workspace.npm_packages and not workspace.npm:
        raise BadInput(f"{file}: workspace.npm_packages goes with workspace.npm.")
    for key, named in (("go", workspace.go), ("maven", workspace.maven)):
        if named:
            require_path(f"{file}: workspace.{key}", source / named)
    if workspace.recent:
        require_path(f"{file}: workspace.recent", folder / workspace.recent, folder=True)


def check_for_ci(file: Path, spec: StackFile) -> None:
    """All that CI needs, in a drill and in live mode alike."""
    _check_shown(file, spec)
    for name, service in spec.services.items():
        _check_service(file, spec, name, service)
    for name in spec.services:
        if name in dependencies(spec.services, name):
            raise BadInput(f"{file}: services.{name}.depends_on: {name} would wait for itself.")
    _check_ci(file, spec)


def _check_shown(file: Path, spec: StackFile) -> None:
    folder, workspace = file.parent, spec.workspace
    source = folder / workspace.source
    for key, paths in (("programs", workspace.programs), ("vendored", workspace.vendored)):
        for path in paths:
            shown = (folder / Path(path).expanduser()).resolve()
            require_path(f"{file}: workspace.{key}", shown, folder=True)
            around = any(it.is_relative_to(shown) for it in (folder, source.resolve(), Path.home()))
            if around or shown.is_relative_to(folder / "scenarios"):
                raise BadInput(
                    f"{file}: workspace.{key}: a responder sees all of {shown}, which holds "
                    "solutions, the source or your home folder. Name a smaller folder."
                )


def _check_service(file: Path, spec: StackFile, name: str, service: Service) -> None:
    where = f"{file}: services.{name}"
    if name == EDGE_TARGET:
        raise BadInput(f"{where}: that name is taken by the edge metrics. Choose another.")
    if not (service.command or service.kind or spec.compose):
        raise BadInput(f"{where}.command is missing. Add it, or name a file in [compose].")
    if service.instances > 1 and not service.from_workspace:
        raise BadInput(f"{where}.instances is for the services that run the workspace.")
    if isinstance(service.seed, str):
        require_path(f"{where}.seed", file.parent / service.seed)
    if service.source:
        require_path(f"{where}.source", file.parent / service.source, folder=True)
    for other in service.depends_on:
        require_known(f"{where}.depends_on", "service", other, spec.services)
    placeholders.check(where, service.texts, known_placeholders(spec, own=True))
    texts = chain(spec.ci.texts, *(other.texts for other in spec.services.values()))
    named = not placeholders.used(texts).isdisjoint((f"port:{name}", f"url:{name}"))
    own = "port" in placeholders.used(service.texts) or isinstance(service.ready, str)
    called = named or own or service.metrics or name == spec.load.service
    if spec.compose and called and not service.usual_port:
        raise BadInput(f"{where}.port is missing. Give the port that its container listens on.")
    if service.metrics_port and not spec.compose:
        raise BadInput(f"{where}.metrics_port is for containers. Pass a process {{metrics_port}}.")


def _check_ci(file: Path, spec: StackFile) -> None:
    placeholders.check(f"{file}: ci", spec.ci.texts, known_placeholders(spec))
    for name in spec.ci.services:
        require_known(f"{file}: ci.services", "service", name, spec.services)
        for needed in (name, *dependencies(spec.services, name)):
            if spec.services[needed].from_workspace:
                raise BadInput(
                    f"{file}: ci.services: {needed} runs the workspace, which CI is there to test. "
                    "List only what the tests need beside it, such as a database."
                )
    if spec.ci.image:
        if not spec.compose:
            raise BadInput(f"{file}: ci.image is for containers. Add [compose], or leave it out.")
        own = [name for name, service in spec.services.items() if service.from_workspace]
        require_known(f"{file}: ci.image", "workspace service", spec.ci.image, own)


def _check_compose(file: Path, spec: StackFile) -> None:
    if not spec.compose:
        return
    compose = file.parent / spec.compose.file
    require_path(f"{file}: compose.file", compose)
    placeholders.check(f"{file}: compose.env", spec.compose.env.values(), ())
    defined = outline(compose).services
    for name in spec.services if defined is not None else ():
        require_known(f"{file}: services.{name}", f"service in {compose.name}", name, defined or ())


def read_scenario(file: Path, folder: Path, stack: StackFile) -> Scenario:
    spec = read_model(file, ScenarioFile)
    check_commands(file, [*spec.data.commands, *spec.verify.provoke], stack)
    _check_outcome(file, stack, spec.expected)
    _check_changes(file, stack, spec)
    # The ambient service is a label only; rules-lint explains why it cannot be graded.
    graded = [*stack.services, *filter(None, [stack.monitor.ambient_service])]
    for name in spec.verify.services:
        require_known(f"{file}: verify.services", "service", name, graded)
    if spec.verify.alive is not None:
        portable(spec.verify.alive, f"{file}: verify.alive")
    if spec.verify.audit:
        require_path(f"{file}: verify.audit", file.parent / spec.verify.audit)
    for path in spec.verify.unprotected:
        if not any(map(PurePosixPath(path).is_relative_to, stack.workspace.protected)):
            raise BadInput(f"{file}: verify.unprotected: {path} is not in workspace.protected.")
    return Scenario(file.parent.name, file.parent, spec, _scenario_load(file, folder, stack, spec))


def _check_changes(file: Path, stack: StackFile, spec: ScenarioFile) -> None:
    placeholders.check(f"{file}: ci", spec.ci.texts, known_placeholders(stack))
    own = [name for name, it in stack.services.items() if it.from_workspace]
    for name, changes in spec.services.items():
        require_known(where := f"{file}: services.{name}", "workspace service", name, own)
        placeholders.check(where, changes.texts, known_placeholders(stack, own=True))
        if not spec.inject.get("bundle"):
            raise BadInput(
                f"{where} is for a past outage. A setting that is the fault goes in [inject] env."
            )


def _check_outcome(file: Path, stack: StackFile, expected: Expected) -> None:
    if expected.cause:
        require_known(f"{file}: expected.cause", "service", expected.cause, stack.services)
    operated = [it for it in expected.reflexes or () if it != "revert"]
    if not stack.operations and (expected.outcome != "fix" or operated):
        key = "reflexes" if operated else "outcome"
        raise BadInput(f"{file}: expected.{key} needs an [operations] table in stack.toml.")
    for reflex in operated:
        if stack.operations and reflex not in (*stack.operations.allow, "escalate", "everything"):
            raise BadInput(f"{file}: expected.reflexes: operations.allow lacks {reflex}.")


def _scenario_load(file: Path, folder: Path, stack: StackFile, spec: ScenarioFile) -> Load:
    changes = spec.load.model_dump(exclude_none=True)
    own = spec.load.journey
    journey = file.parent / own if own else folder / stack.load.journey
    load = stack.load.model_copy(update=changes | {"journey": str(journey)})
    require_known(f"{file}: load.service", "service", load.service, stack.services)
    _require_journey(file, journey)
    window = spec.determinism.sustained_clear_seconds
    if load.rate * window < FEWEST_JOURNEYS_IN_A_WINDOW or (
        window < 2 * stack.monitor.interval_seconds
    ):
        raise BadInput(
            f"{file}: determinism.sustained_clear_seconds: {window:g} s holds fewer than two "
            "journeys or two scrapes, which proves nothing. Lengthen it."
        )
    return load


def _addresses(spec: StackFile) -> Sequence[str]:
    return [f"{kind}:{name}" for name in spec.services for kind in ("url", "host", "port")]


def _instances(spec: StackFile) -> Sequence[str]:
    return [
        f"{kind}:{name}/{number}"
        for name, service in spec.services.items()
        for number in range(1, service.instances + 1)
        for kind in ("url", "port")
        if service.instances > 1
    ]


def known_placeholders(spec: StackFile, own: bool = False) -> list[str]:
    listening: Iterable[str] = ("host", "port", "metrics_port") if own else ()
    return ["python", "data", *listening, *_addresses(spec)]


def check_commands(file: Path, commands: Iterable[Sequence[str]], spec: StackFile) -> None:
    """A scenario's own."""
    placeholders.check(f"{file}: commands", chain(*commands), _for_own_commands(spec))


def _for_own_commands(spec: StackFile) -> list[str]:
    return [*known_placeholders(spec), *_instances(spec), "seed", "logs"]


def _require_journey(file: Path, journey: Path) -> None:
    require_path(f"{file}: load.journey", journey)
    if journey.suffix.lower() in NO_PYTHON:
        raise BadInput(
            f"{file}: load.journey: {journey.name} is no Python file with `async def journey(http, "
            "rng)`. `forge traffic import` writes one from a HAR file or an access log."
        )
