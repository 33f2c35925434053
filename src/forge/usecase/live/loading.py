"""A use case as live mode reads it: from a drill's stack.toml, or from one with no drill in it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from forge.errors import BadInput
from forge.store import read_text, read_toml
from forge.usecase import loading, placeholders
from forge.usecase.live.schema import ARGUMENTS, PLACEHOLDERS, SERVICE, Live
from forge.usecase.locate import Location
from forge.usecase.messages import read_model
from forge.usecase.model import UseCase
from forge.usecase.order import dependencies
from forge.usecase.rules.promql import parse
from forge.usecase.schema import Ci, LiveStackFile, LiveWorkspace, Load, StackFile, Workspace


@dataclass(frozen=True)
class LiveUseCase:
    location: Location
    spec: LiveStackFile
    hash: str

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def file(self) -> Path:
        return self.location.folder / "stack.toml"

    def path(self, written: str) -> Path:
        return self.location.folder / Path(written).expanduser()

    @property
    def repository(self) -> str:
        """As git takes it. Git too reads a colon before any slash as a remote."""
        written = self.spec.live.repository
        return written if ":" in written.partition("/")[0] else str(self.path(written).resolve())

    @property
    def probe(self) -> Load | None:
        live = self.spec.live
        if not (live.probe and live.load):
            return None
        given = live.load.model_dump(exclude={"url", "journey"})
        return Load(service="live", journey=str(self.path(live.load.journey)), **given)

    def at(self, source: Path) -> UseCase:
        """All that CI, guards and a work area read of a use case, with its code in `source`."""
        return UseCase(self.location, self._stack(source), (), {})

    def _stack(self, source: Path) -> StackFile:
        local = self.repository if Path(self.repository).is_absolute() else None
        given = self.spec.workspace.model_dump()
        # Unvalidated, because it has none of what a drill starts.
        return StackFile.model_construct(
            workspace=Workspace(source=str(source), repository=local, **given),
            services=self.spec.services,
            ci=self.spec.ci,
            load=self.probe,
            monitor=None,
        )


def has_live(location: Location) -> bool:
    return "live" in read_toml(location.folder / "stack.toml")


def is_live_only(location: Location) -> bool:
    return loading.live_only(read_toml(location.folder / "stack.toml"))


def load_live(location: Location) -> LiveUseCase:
    file = location.folder / "stack.toml"
    if not has_live(location):
        raise BadInput(f"{file} has no [live] table. Add one: docs/live.md has an example.")
    only = is_live_only(location)
    spec = read_model(file, LiveStackFile) if only else _live_part(location)
    loaded = LiveUseCase(location, spec, hashlib.sha256(read_text(file).encode()).hexdigest()[:16])
    _check_live(loaded, spec.live)
    for name, service in spec.services.items():
        if service.from_workspace or not (service.command or service.kind):
            raise BadInput(
                f"{file}: services.{name}: live mode starts only what CI needs beside it, such as "
                "a database, from a `command` and with `third_party` or `source`."
            )
    loading.check_for_ci(file, loaded.at(location.folder).spec)
    for name in sorted(spec.services.keys() - _beside_ci(spec, spec.ci)):
        raise BadInput(
            f"{file}: services.{name} has no effect: live mode starts only what CI needs. "
            "List it in [ci] services, or leave it out."
        )
    return loaded


def _live_part(location: Location) -> LiveStackFile:
    """No stack runs beside live CI, so it gets its own copy of each service that it names."""
    stack = loading.read_use_case(location).spec
    assert stack.live
    named = {name.partition(":")[2] for name in placeholders.used(stack.ci.texts)}
    listed = sorted({*stack.ci.services, *named.intersection(stack.services)})
    ci = stack.ci.model_copy(update={"services": listed, "image": None})
    workspace = LiveWorkspace(**stack.workspace.model_dump(include=set(LiveWorkspace.model_fields)))
    as_process = {"port": None, "metrics_port": None}
    services = {
        it: stack.services[it].model_copy(update=as_process) for it in _beside_ci(stack, ci)
    }
    return LiveStackFile(workspace=workspace, services=services, ci=ci, live=stack.live)


def _beside_ci(stack: StackFile | LiveStackFile, ci: Ci) -> set[str]:
    return set(ci.services).union(*(dependencies(stack.services, name) for name in ci.services))


def _check_live(use_case: LiveUseCase, live: Live) -> None:
    where = f"{use_case.file}: live"
    for name, command in live.commands.items():
        placeholders.check(f"{where}.{name}", command, PLACEHOLDERS.get(name, ARGUMENTS))
    placeholders.check(f"{where}.load.env", live.load.env.values() if live.load else (), ())
    if live.alive:
        parse(live.alive.replace(SERVICE, "service"), f"{where}.alive")
    files = {"load.journey": live.load and live.load.journey}
    for name, server in live.servers.items():
        placeholders.check(f"{where}.{name}", server.texts, ())
        for key in ("ca_file", "bearer_token_file", "password_file"):
            files[f"{name}.{key}"] = getattr(server, key)
    for key, written in files.items():
        if written and not use_case.path(written).is_file():
            raise BadInput(f"{where}.{key}: there is no file {use_case.path(written)}.")
    if Path(use_case.repository).is_absolute() and not Path(use_case.repository).is_dir():
        raise BadInput(f"{where}.repository: there is no folder {use_case.repository}.")
