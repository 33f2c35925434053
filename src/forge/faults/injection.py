"""All of a scenario's faults together."""

from dataclasses import dataclass
from functools import cache

from pydantic import create_model

from forge.errors import BadInput
from forge.faults.fault import Fault
from forge.faults.table import KINDS
from forge.stack.git.recent import Commit, retell, with_earlier_files
from forge.stack.git.repository import Repository
from forge.stack.supervisor.server import Supervisor
from forge.usecase import loading
from forge.usecase.locate import Location
from forge.usecase.messages import validated
from forge.usecase.model import Scenario, UseCase
from forge.usecase.schema import ScenarioFile
from forge.usecase.values import key


@cache
def scenario_file() -> type[ScenarioFile]:
    """scenario.toml, with each kind's keys of [inject]."""
    inject = create_model("Inject", __base__=tuple(kind.Keys for kind in reversed(KINDS)))
    typed = inject, key("The fault.")
    return create_model(
        "ScenarioFile", __base__=ScenarioFile, __doc__=ScenarioFile.__doc__, inject=typed
    )


def load_use_case(argument: str | Location) -> UseCase:
    """Refuses whatever names a thing that is not there, in the faults too."""
    use_case = loading.read_use_case(argument)
    for scenario in use_case.scenarios.values():
        for fault in Injection.of(scenario).faults:
            fault.check(use_case.spec)
    return use_case


@dataclass(frozen=True)
class Revisions:
    faulty: str
    # None for the workspace as the use case has it.
    healthy: str | None


@dataclass(frozen=True)
class Injection:
    faults: tuple[Fault, ...]

    @classmethod
    def of(cls, scenario: Scenario) -> "Injection":
        written = {"title": "-", "expected": {"alert": "-"}, "inject": scenario.spec.inject}
        keys = validated(scenario.file, scenario_file(), written).inject
        given = {name for name, value in scenario.spec.inject.items() if value}
        if not (kinds := [kind for kind in KINDS if given & kind.Keys.model_fields.keys()]):
            names = (next(iter(kind.Keys.model_fields)) for kind in KINDS)
            raise BadInput(f"{scenario.file}: inject: give one of {', '.join(names)}.")
        return cls(tuple(kind(keys, scenario) for kind in kinds))

    @property
    def where(self) -> list[str]:
        return list(dict.fromkeys(place for it in self.faults for place in it.where()))

    @property
    def commits(self) -> list[Commit]:
        return [commit for it in self.faults for commit in it.commits()]

    @property
    def settings(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for service, env in (item for it in self.faults for item in it.settings().items()):
            found.setdefault(service, {}).update(env)
        return found

    @property
    def actions(self) -> list[list[str]]:
        return [list(action) for it in self.faults for action in it.actions()]

    def commit(
        self, repository: Repository, retold: tuple[UseCase, int] | None = None
    ) -> Revisions:
        """Move HEAD from the workspace to the faulty revision.

        With a use case and a seed, the commits lie among its recent ones.
        """
        replaced = next(filter(None, (it.history(repository) for it in self.faults)), None)
        head, commits = replaced or repository.resolve(), self.commits
        for tree in filter(None, (it.earlier(repository) for it in self.faults)):
            head = with_earlier_files(repository, head, tree)
        for it in commits:
            tree = repository.patched(head, it.patch, f"The patch {it.file}")
            head = repository.commit(tree, head, it.message, it.age_seconds, it.author)
        repository.move_head(head)
        if retold and retold[0].recent and not replaced:
            head = retell(repository, *retold, commits)
        healthy = filter(None, (it.healthy(repository, head) for it in self.faults))
        return Revisions(head, next(healthy, None))

    def apply(self, stack: Supervisor) -> None:
        for fault in self.faults:
            fault.apply(stack)

    def start(self, stack: Supervisor) -> None:
        for fault in self.faults:
            fault.start(stack)
