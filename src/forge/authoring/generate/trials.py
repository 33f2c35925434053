"""What one stack does with a draft: sort it and watch it, or certify it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from forge.agents.choice import ResponderChoice
from forge.authoring.certification import NOT_QUIET
from forge.authoring.generate.draft import Draft
from forge.authoring.generate.findings import Unalerted
from forge.authoring.generate.proving import Discarded, prove
from forge.authoring.generate.sorting import Sorter
from forge.authoring.generate.survey import Survey
from forge.authoring.generate.watching import watch
from forge.behaviour.answers import ERROR
from forge.behaviour.difference import Difference
from forge.drill.drill import Drill
from forge.drill.harm.sound_runs import forget
from forge.drill.stacks.handle import StackHandle
from forge.errors import ForgeError
from forge.stack.runtimes.runtime import WillNotStart
from forge.store import write_atomic
from forge.usecase.model import SCRIPT, Scenario
from forge.verdict.controls import TOO_BUSY

# With fewer journeys harmed, a window would have to be long for no fix to pass by chance.
LEAST_SHARE = 0.15
UNALERTED, UNJUDGED = "it harms users, and never pages", "a drill could not be judged"


@dataclass(frozen=True)
class Outcome:
    draft: Draft
    # Why it is no scenario.
    discarded: str = ""
    detail: str = ""
    unalerted: Unalerted | None = None

    @property
    def too_busy(self) -> bool:
        return self.discarded == UNJUDGED and any(it in self.detail for it in (TOO_BUSY, NOT_QUIET))


@dataclass
class Trials:
    survey: Survey
    scratch: Path
    # The kinds and routes on which a wrong answer has been seen not to page.
    _unwatched: set[tuple[str, str, bool]] = field(default_factory=set)
    _sorters: dict[int, Sorter] = field(default_factory=dict)

    def __call__(self, stack: StackHandle, draft: Draft) -> Outcome:
        try:
            if not draft.sighting:
                return self._try(stack, draft)
            with self._as_a_scenario(stack, draft) as scenario:
                return Outcome(prove(stack, draft, scenario))
        except Discarded as why:
            return Outcome(draft, *why.args)
        except WillNotStart as error:
            return Outcome(draft, "the service does not start with it", str(error))
        except ForgeError as error:
            return Outcome(draft, UNJUDGED, str(error))

    def _try(self, stack: StackHandle, draft: Draft) -> Outcome:
        candidate, found, sort = draft.candidate, list[Difference](), None
        if candidate.inject.keys() <= {"env", "commands"}:
            try:
                draft, found, sort = self._sort(stack, draft)
            finally:
                stack.supervisor.stop_twin()
        write_atomic(nothing := self.scratch / f"nothing{SCRIPT}", "")
        with self._as_a_scenario(stack, draft):
            seen = watch(Drill(stack, draft.id, ResponderChoice(patch=str(nothing))))
        if candidate.outcome == "false-alarm":
            if seen.alert and not seen.share:
                return Outcome(replace(draft, sighting=seen))
            raise Discarded("it harms users after all" if seen.share else "it never pages")
        if seen.alert and seen.harms and seen.share >= LEAST_SHARE:
            return Outcome(replace(draft, sighting=seen))
        if seen.stirred or seen.alert:
            raise Discarded("it pages only now and then, or harms too few", str(seen))
        if not seen.harms and (candidate.needs_load or not found):
            raise Discarded("it harms nobody")
        self._unwatched |= {sort} if sort else set()
        said = found[0].text if found and not candidate.needs_load else seen.problem
        missed = Unalerted(
            kind=candidate.kind,
            route=found[0].kind.where if found else seen.route,
            fault=candidate.title,
            where=candidate.where,
            users_saw=stack.launcher.secrets.masker(said.replace(": the fix ", ": it ")),
            share=seen.share,
            watched_seconds=seen.seconds,
        )
        return Outcome(draft, UNALERTED, unalerted=missed)

    def _sort(
        self, stack: StackHandle, draft: Draft
    ) -> tuple[Draft, list[Difference], tuple[str, str, bool] | None]:
        candidate, texts, sorter = draft.candidate, self.survey.texts, self._sorter(stack, draft)
        release = texts.release(
            draft.edits_after(len(draft.commits)), candidate.inject.get("env", {})
        )
        seen = sorter.visit(release, candidate.inject.get("commands", ()))
        found, sort = sorter.differences(seen), None
        found.sort(key=lambda it: it.kind.what != ERROR)
        if not (candidate.needs_load or sorter.is_slower(seen)):
            if not (found or sorter.fails_journeys(seen)):
                raise Discarded("it changes nothing that users see")
            if found and found[0].kind.what != ERROR:
                sort = candidate.kind, found[0].kind.where, sorter.fails_journeys(seen)
            if sort in self._unwatched:
                raise Discarded("it is like one that never paged")
        if candidate.edits and not (ci := self.survey.tested(stack, release)).ok:
            raise Discarded("CI catches it", ci.detail)
        if earlier := draft.absent(draft.commits):
            with suppress(WillNotStart):
                seen = sorter.visit(texts.release(earlier))
                if (breaks := sorter.fails_journeys(seen)) or sorter.differences(seen):
                    return replace(draft, revert_breaks=breaks), found, sort
        return draft.without_features(), found, sort

    def _sorter(self, stack: StackHandle, draft: Draft) -> Sorter:
        """A stack that is started again has other ports, and none of its files."""
        if (key := stack.launcher.addresses.prometheus) not in self._sorters:
            self._sorters[key] = Sorter(stack, self.survey.texts.healthy, draft.seed)
        return self._sorters[key]

    @contextmanager
    def _as_a_scenario(self, stack: StackHandle, draft: Draft) -> Iterator[Scenario]:
        usual, scenario = self.survey.use_case, draft.write(self.scratch / draft.id)
        stack.use_case = replace(usual, scenarios={**usual.scenarios, scenario.id: scenario})
        try:
            yield scenario
        finally:
            stack.use_case = usual
            forget(usual, scenario.id)
