"""What the healthy service does for its users: the code, links and tables that they use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from forge.authoring.generate.candidate import Change, Edit, edited
from forge.authoring.generate.code.innocents import innocents
from forge.authoring.generate.code.source import LANGUAGES, Function, Source
from forge.authoring.generate.code.tracing import Place, Tracer
from forge.authoring.generate.sorting import SURVEY_SECONDS, Sorter
from forge.behaviour.exchange import Exchange
from forge.behaviour.source import code_in
from forge.behaviour.stored import Reading
from forge.drill.stacks.handle import Aborted, StackHandle
from forge.errors import BadInput
from forge.incident.ci.gate import CiGate, CiResult
from forge.stack.git.repository import Repository
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.usecase.model import UseCase

# Code that fewer journeys reach cannot harm enough of them to page.
LEAST_CALLS = 0.2


class Texts(dict[str, str]):
    """The healthy revision's files, and the revisions that edits make of them."""

    def __init__(self, repository: Repository) -> None:
        self.repository, self.healthy = repository, Release(repository, repository.resolve())

    def __missing__(self, file: str) -> str:
        content = self.repository.read(self.healthy.commit, file)
        return self.setdefault(file, content.decode(errors="surrogateescape"))

    def tree(self, edits: Iterable[Edit]) -> str:
        changed = edited(self, edits).items()
        files = {name: it.encode(errors="surrogateescape") for name, it in changed}
        return self.repository.with_files(self.healthy.commit, files)

    def release(self, edits: Iterable[Edit], env: Mapping[str, Mapping[str, str]] = {}) -> Release:
        commit = self.repository.commit(self.tree(edits), self.healthy.commit, "A change")
        return Release(self.repository, commit, env)


@dataclass(frozen=True, eq=False)
class Survey:
    use_case: UseCase
    texts: Texts
    sources: Sequence[Source]
    places: Sequence[Place]
    # Each with the span of its function.
    innocents: Sequence[tuple[Edit, Change]]
    exchanges: Sequence[Exchange]
    # As `forge status` counts them.
    links: Sequence[Mapping[str, Any]]
    # Before the journeys, and after.
    data: tuple[Reading, Reading]
    # The tests that fail with no fault.
    red: frozenset[str]
    journeys: int

    @classmethod
    def of(cls, stack: StackHandle, scratch: Path, seed: int) -> "Survey":
        texts = Texts(Repository.create(scratch / "git", stack.layout.origin))
        if not (ci := _tested(stack, texts.healthy, lambda _: True)).ok:
            raise BadInput(f"CI is red on the healthy revision: {ci.detail}\n{ci.output}")
        sorter, use_case = Sorter(stack, texts.healthy, seed), stack.use_case
        first = sorter.stage.read_all()
        seen = sorter.visit(texts.healthy, seconds=SURVEY_SECONDS)
        if not (seen.behaviour.works and seen.behaviour.exchanges):
            raise Aborted(
                f"The healthy revision does not serve the journey. {stack.hint('doctor')} says why."
            )
        data, links = (first, sorter.stage.read_all()), sorter.stage.twin.link_counts()
        sources = [
            Source(file, text)
            for file, text in code_in(texts.healthy)
            if PurePosixPath(file).suffix in LANGUAGES and text == texts[file]
            if not any(map(PurePosixPath(file).is_relative_to, use_case.protected))
        ]
        tracer, places = Tracer(sources), []
        # A linter in its build may refuse the copy.
        with suppress(WillNotStart):
            traced = texts.release(tracer.edits)
            visits = [
                sorter.visit(traced, seconds=SURVEY_SECONDS) for _ in range(2 * bool(sources))
            ]
            if visits:
                places = tracer.places(len(visits[0].journeys), *(it.logs for it in visits))
        used = [it for it in places if it.calls >= LEAST_CALLS]
        files = {it.function.source for it in used}
        functions = (it for source in sources if source in files for it in source.functions)
        harmless = [(it.span, change) for it in functions for change in innocents(it)]
        exchanges, red, count = seen.behaviour.exchanges, ci.failed, len(seen.journeys)
        return cls(use_case, texts, sources, used, harmless, exchanges, links, data, red, count)

    def tested(self, stack: StackHandle, release: Release) -> CiResult:
        return _tested(stack, release, self.red.__contains__)

    @cached_property
    def functions(self) -> dict[Function, Place]:
        """Those that journeys run, each with its first place."""
        return {it.function: it for it in reversed(self.places)}

    def allows(self, verb: str) -> bool:
        operations = self.use_case.spec.operations
        return bool(operations and verb in operations.allow)

    @property
    def own_services(self) -> list[str]:
        return [name for name, it in self.use_case.spec.services.items() if it.from_workspace]


def _tested(stack: StackHandle, release: Release, may_fail: Callable[[str], bool]) -> CiResult:
    folders = (run := stack.layout.run) / "ci", run / "processes"
    ci = CiGate(stack.use_case.spec, stack.launcher, release.repository, *folders, may_fail)
    return ci.run(release.commit, run / "ci.log")


class NoneOfThisKind(Exception):
    """With why, for the user."""
