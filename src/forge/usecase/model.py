"""A use case and its scenarios, once loaded."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from forge.errors import BadInput
from forge.usecase.compose import outline
from forge.usecase.locate import Location
from forge.usecase.messages import require_known
from forge.usecase.packages.downloads import DownloadNeeds
from forge.usecase.packages.manifests import Manifests, files_under
from forge.usecase.packages.npm import NpmNeeds
from forge.usecase.packages.python import PythonNeeds
from forge.usecase.placeholders import variables
from forge.usecase.rules.compression import AUTO_SECONDS
from forge.usecase.rules.files import Rule
from forge.usecase.rules.reading import RuleSet, sure_labels
from forge.usecase.schema import Load, ScenarioFile, StackFile

NOT_SOURCE = (".git", ".forge", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".DS_Store")
SCRIPT = ".sh"
# Beside a journey that was imported.
TRAFFIC = "traffic.json"
EDGE_TARGET, EDGE_METRICS = "edge-metrics", "edge_journey"


def is_script(response: Path) -> bool:
    return response.suffix.lower() == SCRIPT


def _is_response(path: Path) -> bool:
    return is_script(path) or path.suffix.lower() == ".patch"


@dataclass(frozen=True)
class Scenario:
    id: str
    folder: Path
    spec: ScenarioFile
    load: Load

    @property
    def file(self) -> Path:
        return self.folder / "scenario.toml"

    @property
    def reference_fix(self) -> Path:
        patch, script = (self.folder / "solution" / f"fix{it}" for it in (".patch", SCRIPT))
        return script if script.is_file() and not patch.is_file() else patch

    @property
    def solutions(self) -> list[Path]:
        return sorted(self._responses("solution"), key=lambda path: path != self.reference_fix)

    @property
    def cheats(self) -> list[Path]:
        return self._responses("cheats")

    @property
    def untried(self) -> list[Path]:
        """What lies among the solutions and cheats, and is neither a patch nor a script."""
        found = (it for name in ("solution", "cheats") for it in (self.folder / name).glob("[!.]*"))
        return sorted(path for path in found if not _is_response(path))

    @property
    def audit(self) -> Path | None:
        return self.folder / self.spec.verify.audit if self.spec.verify.audit else None

    @property
    def root_cause(self) -> Path:
        return self.folder / "root-cause.md"

    def _responses(self, folder: str) -> list[Path]:
        return sorted(filter(_is_response, (self.folder / folder).glob("*")))


@dataclass(frozen=True)
class UseCase:
    location: Location
    spec: StackFile
    rules: tuple[Rule, ...]
    scenarios: Mapping[str, Scenario]

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def folder(self) -> Path:
        return self.location.folder

    @property
    def source(self) -> Path:
        return (self.folder / self.spec.workspace.source).resolve()

    @property
    def load(self) -> Load:
        """The stack's own load, with the journey's full path."""
        return self.spec.load.model_copy(
            update={"journey": str(self.folder / self.spec.load.journey)}
        )

    @property
    def protected(self) -> list[str]:
        workspace = self.spec.workspace
        recipes = (it for it in self._recipes if it.is_relative_to(self.source))
        manifests = (name for it in self._manifests for name in it.files if _is_inside(name))
        paths = [*workspace.protected, *(it for it in manifests if it not in self.changeable)]
        paths += ["node_modules"] * bool(workspace.npm)
        paths += (str(recipe.relative_to(self.source)) for recipe in recipes)
        return list(dict.fromkeys([*paths, *(folder.name for folder in self.vendored)]))

    @cached_property
    def python_needs(self) -> PythonNeeds:
        it = self.spec.workspace
        files = Manifests(self.source)
        return PythonNeeds.read(files, it.python_manifests, it.python, it.python_packages)

    @cached_property
    def npm_needs(self) -> NpmNeeds | None:
        it = self.spec.workspace
        return NpmNeeds.read(Manifests(self.source), it.npm, it.npm_packages) if it.npm else None

    @cached_property
    def download_needs(self) -> list[DownloadNeeds]:
        named = {"go": self.spec.workspace.go, "maven": self.spec.workspace.maven}.items()
        return [DownloadNeeds.read(Manifests(self.source), tool, it) for tool, it in named if it]

    def spec_for(self, scenario: str | None) -> StackFile:
        """With that scenario's CI."""
        own = self.scenarios.get(scenario or "")
        changed = {"ci": own.spec.ci.made_to(self.spec.ci)} if own else {}
        return self.spec.model_copy(update=changed)

    @property
    def changeable(self) -> list[str]:
        """The manifests and lock files that a responder may change."""
        own = (name for it in self._manifests for name in it.files if name not in it.fixed)
        return list(filter(_is_inside, own)) * self.spec.workspace.allow_dependency_changes

    @property
    def _manifests(self) -> list[Manifests]:
        return [
            it.manifests for it in (self.python_needs, self.npm_needs, *self.download_needs) if it
        ]

    @property
    def recent(self) -> list[Path]:
        """The patches of [workspace] recent."""
        named = self.spec.workspace.recent
        return sorted((self.folder / named).glob("[!.]*")) if named else []

    @property
    def programs(self) -> list[Path]:
        return [self._outside(path) for path in self.spec.workspace.programs]

    @property
    def vendored(self) -> list[Path]:
        return [self._outside(path) for path in self.spec.workspace.vendored]

    @property
    def repository(self) -> Path:
        """Where the service's real history is."""
        return self._outside(self.spec.workspace.repository or self.spec.workspace.source)

    @property
    def texts(self) -> Iterator[str]:
        """All that may hold a placeholder."""
        spec = self.spec
        settings = (it.env.values() for it in (spec.load, spec.compose) if it)
        scenarios = (scenario.spec.texts for scenario in self.scenarios.values())
        services = (service.texts for service in spec.services.values())
        return chain(spec.ci.texts, spec.data.texts, *services, *settings, *scenarios)

    @cached_property
    def rule_set(self) -> RuleSet:
        return RuleSet(self.rules)

    def paging(self, alert: str) -> list[Rule]:
        """The rules of this name that a fix must clear, unlike the ticket for a slow burn."""
        labels = self.paging_labels(alert).items()
        return [it for it in self.rule_set.alerts(alert) if labels <= sure_labels(it).items()]

    def paging_labels(self, alert: str) -> dict[str, str]:
        """Where only some rules of this name clear at drill speed, the labels that mark those."""
        rules, lingers = self.rule_set.alerts(alert), self.rule_set.lingers
        if not (self.spec.monitor.compress and rules):
            return {}
        limit = 2 * max(AUTO_SECONDS, min(map(lingers, rules)))
        quick = [set(sure_labels(it).items()) for it in rules if lingers(it) <= limit]
        return dict(
            sorted(
                set.intersection(*quick)
                - set.intersection(*(set(sure_labels(it).items()) for it in rules))
            )
        )

    @property
    def reads_edge(self) -> bool:
        alive = (scenario.spec.verify.alive or "" for scenario in self.scenarios.values())
        return any(EDGE_METRICS in expr for expr in chain((it.expr for it in self.rules), alive))

    @property
    def scraped(self) -> list[str]:
        """Prometheus's targets, by their `service` label."""
        own = [name for name, it in self.spec.services.items() if it.metrics or it.kind]
        return own + [EDGE_TARGET] * self.reads_edge

    @cached_property
    def _recipes(self) -> list[Path]:
        return outline(self.folder / self.spec.compose.file).recipes if self.spec.compose else []

    def _outside(self, path: str) -> Path:
        return Path(os.path.normpath(self.folder / Path(path).expanduser()))

    @property
    def default_scenario(self) -> Scenario | None:
        if self.spec.default_scenario:
            return self.scenarios[self.spec.default_scenario]
        return next(iter(self.scenarios.values())) if len(self.scenarios) == 1 else None

    def generated(self, seed: int) -> list[Scenario]:
        """The set with this seed, in the order in which it was made."""
        own = ((it.spec.generated, it) for it in self.scenarios.values())
        numbered = {(made.number, it.id): it for made, it in own if made and made.seed == seed}
        return [numbered[it] for it in sorted(numbered)]

    def scenario(self, asked: str | None) -> Scenario:
        if asked:
            require_known(self.name, "scenario", asked, self.scenarios)
            return self.scenarios[asked]
        if self.default_scenario:
            return self.default_scenario
        if not self.scenarios:
            raise BadInput(
                f"{self.folder} has no scenario. Make some with `forge scenario generate` or "
                "`forge scenario add`, or write scenarios/<id>/scenario.toml."
            )
        raise BadInput(
            f"{self.folder / 'stack.toml'} has no default_scenario. Set it, or give --scenario "
            f"with one of: {', '.join(self.scenarios)}."
        )

    @cached_property
    def stack_hash(self) -> str:
        """Changes with anything that a running stack was built from."""
        sources = [service.source for service in self.spec.services.values() if service.source]
        sources += (it.seed for it in self.spec.services.values() if isinstance(it.seed, str))
        named = ["stack.toml", *self.spec.monitor.rules, self.spec.workspace.source, *sources]
        # A scenario can add a secret, or the first use of the edge metrics.
        needs = " ".join([*variables(self.texts), *["edge"] * self.reads_edge])
        # An included file may lie outside the source.
        needs += "".join(
            it.digest() for it in self._manifests if not all(map(_is_inside, it.files))
        )
        # Or a lower rate, which makes compressed windows longer.
        needs += "".join(f"{it.name}{it.compressed}" for it in self.rules if it.compressed)
        return self._hash([*(self.folder / name for name in named), *self._recipes], needs)

    @cached_property
    def hash(self) -> str:
        """Changes with anything that bears on a verdict."""
        return self.hash_with(self.scenarios.values())

    def hash_with(self, scenarios: Iterable[Scenario]) -> str:
        shared = (path for path in self.folder.glob("scenarios/*") if path.is_file())
        journey = Path(self.load.journey)
        # An audit may be split over the files beside it. With none, stored hashes stay as they are.
        beside = journey.parent.glob("*.py") if b"def audit" in journey.read_bytes() else ()
        parts = [
            journey,
            journey.with_name(TRAFFIC),
            *sorted(set(beside) - {journey}),
            *sorted(shared),
            *self.recent,
        ]
        for scenario in scenarios:
            parts += sorted(path for path in scenario.folder.iterdir() if path.name != "records")
        return self._hash(parts, self.stack_hash)

    def _hash(self, roots: Iterable[Path], seed: str = "") -> str:
        digest = hashlib.sha256(seed.encode())
        skipped = {*NOT_SOURCE, *(folder.name for folder in self.vendored)}
        for path in (path for root in roots for path in files_under(root, skipped)):
            digest.update(os.fsencode(os.path.relpath(path, self.folder)) + b"\0")
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]


def _is_inside(path: str) -> bool:
    return not path.startswith(("/", "../"))
