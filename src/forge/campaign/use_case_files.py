"""Which files a use case needs on another machine."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from forge.campaign import fileset
from forge.campaign.spec import resolve
from forge.stack.git import history
from forge.stack.git.repository import Repository
from forge.usecase.model import UseCase

ROOT = Path("/")


def parts(use_case: UseCase) -> list[Path]:
    """Its folder, and what it names by a relative path. The rest must be there already."""
    spec = use_case.spec
    named = [spec.workspace.source, *spec.workspace.programs, *spec.workspace.vendored]
    named += [
        spec.load.journey,
        *spec.monitor.rules,
        *([spec.compose.file] if spec.compose else []),
    ]
    named += [service.source for service in spec.services.values() if service.source]
    named += [it.seed for it in spec.services.values() if isinstance(it.seed, str)]
    journeys = [resolve(ROOT, scenario.load.journey) for scenario in use_case.scenarios.values()]
    return [use_case.folder, *journeys, *relative(use_case.folder, named)]


def relative(base: Path, written: Iterable[str | None]) -> list[Path]:
    return [resolve(base, it) for it in written if it and not it.startswith(("/", "~"))]


def not_deployed(use_case: UseCase) -> set[Path]:
    """Files in the source that no workspace gets, such as a developer's .env."""
    source = use_case.source
    with tempfile.TemporaryDirectory() as scratch:
        repository = Repository.create(Path(scratch, "git"))
        names = history.source_files(source, repository, source.is_relative_to(use_case.folder))
    deployed = {source / os.fsdecode(name) for name in names}
    return set(fileset.files(source, {it.resolve() for it in use_case.vendored})) - deployed
