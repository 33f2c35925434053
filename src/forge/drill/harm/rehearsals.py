"""Running a fix and the good revision in turn on a drill's twin, from the same data."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path

from forge.behaviour.comparison import Comparison
from forge.behaviour.difference import Difference
from forge.behaviour.kept import Kept
from forge.behaviour.observed import Behaviour
from forge.behaviour.rehearsal import Revision
from forge.drill.harm.revisions import FAULTY, HEALTHY, Revisions, Settings
from forge.drill.harm.sound_runs import kept_for
from forge.drill.harm.stage import stage_of
from forge.errors import BadInput, CannotJudge
from forge.stack.layout import copy
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.timeline.coverage import Coverage

Outcome = tuple[list[Difference], Coverage]


class Rehearsals:
    def __init__(self, revisions: Revisions) -> None:
        self._revisions, self._drill = revisions, revisions.drill
        self.called_off = threading.Event()
        self.waiting: Callable[[str], None] = lambda _: None
        self._first: tuple[Comparison, Behaviour | WillNotStart] | None = None

    def begin(self) -> tuple[Comparison, Behaviour | WillNotStart]:
        """The part that every fix takes, and that needs nothing of the stack as it is now."""
        if not self._first:
            comparison = self.from_the_start()
            try:
                self._first = comparison, comparison.of_fix()
            except WillNotStart as error:
                self._first = comparison, error
        return self._first

    def outcome(self) -> Outcome:
        if name := self._revisions.same_as:
            return [], Coverage(same_as=name)
        comparison, fix = self.begin()
        works = isinstance(fix, Behaviour) and fix.works
        ran_commands, (_, without_fault) = self._revisions.ran_commands, self._revisions.good
        doubted = set[str]()
        try:
            # What a command or the fault did, such as renaming a column, is only in the data left.
            if (ran_commands or (without_fault and not works)) and (
                isinstance(fix, WillNotStart)
                or not works
                or (doubted := {it.kind.where for it in comparison.unexplained(fix)})
            ):
                left = self._revisions.left
                if own := self._on_what_is_left(left):
                    comparison, fix = own, own.of_fix()
                elif not works:
                    comparison = replace(comparison, start_apart=self._starter(left))
                    fix = comparison.of_fix()
            if isinstance(fix, WillNotStart):
                raise fix
            # That data may be in a shape of the fix's own, which the good revision misreads.
            found = [it for it in comparison.harm(fix) if not doubted or it.kind.where in doubted]
            return found, comparison.coverage(fix)
        except WillNotStart as error:
            raise CannotJudge(f"The fix could not be run for the comparison. {error}") from None

    def from_the_start(self) -> Comparison:
        """On the data that the scenario begins with. The good revision has been rehearsed."""
        good, without_fault = self._revisions.good
        # An `init` may have written the stack's own addresses into its data.
        with suppress(WillNotStart):
            if not without_fault:
                return self._from_the_start(with_fault=True)
        try:
            return self._from_the_start(with_fault=False)
        except BadInput as error:
            raise CannotJudge(
                f"For the comparison, {good.name} could not be run. {error}"
            ) from None

    def _from_the_start(self, with_fault: bool) -> Comparison:
        drill, stack, (good, _) = self._drill, self._drill.stack, self._revisions.good

        def make(data: Path) -> int:
            if with_fault and stack.layout.snapshot.exists():
                copy(stack.layout.snapshot, data)
            else:
                first = drill.faulty if drill.healthy else self._revisions.healthy
                stack.supervisor.twin.make_data(first, drill.scenario, stack.run_seed, data)
            return stack.run_seed

        # A secret that a journey sends must not reach the disk. Data ages, so it is kept for a day.
        code = good.release.repository.tree_of(good.release.commit)
        name, fleeting = "rehearsals" + ", with no fault" * (not with_fault), stack.launcher.secrets
        kept = Kept() if fleeting.by_name else kept_for(drill, name, code, date.today())
        seed = kept.on_data(make, data := stack.layout.run / "first-data")
        comparison = self._comparison(data, seed, drill.faulty.env if with_fault else {}, kept)
        _ = comparison.right
        return comparison

    def _on_what_is_left(self, left: Path) -> Comparison | None:
        """None where the good revision does not work on it."""
        drill = self._drill
        comparison = self._comparison(left, drill.stack.run_seed, drill.faulty.env, Kept())
        with suppress(WillNotStart):
            return comparison if comparison.right.works else None
        return None

    def _starter(self, data: Path) -> Callable[[Release], None]:
        return partial(self._drill.stack.supervisor.twin.start_on, data=data)

    def _comparison(self, data: Path, seed: int, others: Settings, kept: Kept) -> Comparison:
        def placed(name: str, release: Release) -> Revision:
            own, mended = revisions.among(release, others), revisions.among(release, {})
            return Revision(name, own, mended if own != mended else None)

        drill, revisions, (good, _) = self._drill, self._revisions, self._revisions.good
        # With no reference fix, the fault's innocent commits are in no other revision.
        # In a past outage, the healthy revision is the reference fix.
        own = good.name == HEALTHY or drill.healthy
        earlier = (FAULTY, drill.faulty) if own else (HEALTHY, revisions.healthy)
        stage = stage_of(drill.stack, drill.scenario.load, seed, good.release)
        if drill.scenario.spec.verify.provoke:
            stage = replace(stage, provoke=partial(stage.twin.provoke, drill.scenario, seed))
        return Comparison(
            replace(stage, called_off=self.called_off, waiting=lambda it: self.waiting(it)),
            self._starter(data),
            kept,
            placed(good.name, good.release),
            placed("the fix", revisions.fix),
            lambda: (placed(it.name, it.release) for it, _ in islice(revisions.sound(), 1, None)),
            placed(*earlier) if own or revisions.may_go_back else None,
            never_worked=bool(drill.healthy),
        )
