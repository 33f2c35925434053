"""Running a fix and the good revision in turn on a drill's twin, from the same data."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from forge.behaviour.comparison import Comparison
from forge.behaviour.difference import Difference
from forge.behaviour.kept import Kept
from forge.behaviour.rehearsal import Behaviour, Revision
from forge.drill.harm.revisions import FAULTY, HEALTHY, Revisions, Settings
from forge.drill.harm.sound_runs import kept_for
from forge.drill.harm.stage import stage_of
from forge.errors import BadInput, CannotJudge
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.timeline.coverage import Coverage
from forge.usecase.placeholders import used

Outcome = tuple[list[Difference], Coverage]


class Rehearsals:
    def __init__(self, revisions: Revisions) -> None:
        self._revisions, self._drill = revisions, revisions.drill
        self.called_off = threading.Event()
        self.waiting: Callable[[str], None] = lambda _: None
        self._first: tuple[Comparison, Behaviour] | None = None

    def begin(self) -> None:
        """The part that every fix takes, and that needs nothing of the stack itself."""
        if not (self._first or self._revisions.same_as):
            self._first = self._on_what_is_left() or self._on_other_data()

    def outcome(self) -> Outcome:
        self.begin()
        if not self._first:
            return [], Coverage(same_as=self._revisions.same_as)
        comparison, fix = self._first
        return comparison.harm(fix), comparison.coverage(fix)

    def from_the_start(self) -> Comparison:
        """On the data that the scenario begins with. The good revision has been rehearsed."""
        drill, (good, without_fault) = self._drill, self._revisions.good
        stack = drill.stack
        # Another seed gives other data, and a secret that a journey sends must not reach the disk.
        fleeting = "seed" in used(stack.use_case.texts) or stack.launcher.secrets.by_name
        kept = Kept() if fleeting else kept_for(drill, "rehearsals")
        # An `init` may have written the stack's own addresses into its data.
        with suppress(WillNotStart):
            if not without_fault:
                comparison = self._comparison(stack.layout.snapshot, drill.faulty.env, kept)
                _ = comparison.right
                return comparison
        first = drill.faulty if drill.healthy else self._revisions.healthy
        comparison = self._comparison(data := stack.layout.run / "new-data", {}, kept)
        try:
            stack.supervisor.twin.make_data(first, drill.scenario, stack.run_seed, data)
            _ = comparison.right
        except BadInput as error:
            raise CannotJudge(
                f"For the comparison, {good.name} could not be run. {error}"
            ) from None
        return comparison

    def _on_what_is_left(self) -> tuple[Comparison, Behaviour] | None:
        """What a command did, such as adding a column, is only in the data that it left."""
        if self._revisions.ran_commands:
            comparison = self._comparison(self._revisions.left, self._drill.faulty.env, Kept())
            with suppress(WillNotStart):
                if comparison.right.works:
                    return comparison, comparison.of_fix()
        return None

    def _on_other_data(self) -> tuple[Comparison, Behaviour]:
        comparison = self.from_the_start()
        if self._revisions.ran_commands:
            with suppress(WillNotStart):
                if (fix := comparison.of_fix()).works:
                    return comparison, fix
            comparison = replace(comparison, start_apart=self._starter(self._revisions.left))
        try:
            return comparison, comparison.of_fix()
        except WillNotStart as error:
            raise CannotJudge(f"The fix could not be run for the comparison. {error}") from None

    def _starter(self, data: Path) -> Callable[[Release], None]:
        return partial(self._drill.stack.supervisor.twin.start_on, data=data)

    def _comparison(self, data: Path, others: Settings, kept: Kept) -> Comparison:
        def placed(name: str, release: Release) -> Revision:
            return Revision(name, revisions.among(release, others))

        drill, revisions, (good, _) = self._drill, self._revisions, self._revisions.good
        # With no reference fix, the fault's innocent commits are in no other revision.
        # In a past outage, the healthy revision is the reference fix.
        own = good.name == HEALTHY or drill.healthy
        earlier = (FAULTY, drill.faulty) if own else (HEALTHY, revisions.healthy)
        stage = stage_of(drill.stack, drill.scenario.load, drill.stack.run_seed, good.release)
        return Comparison(
            replace(stage, called_off=self.called_off, waiting=lambda it: self.waiting(it)),
            self._starter(data),
            kept,
            placed(*good),
            placed("the fix", revisions.fix),
            lambda: (placed(*it) for it, _ in islice(revisions.sound(), 1, None)),
            placed(*earlier),
            never_worked=bool(drill.healthy),
        )
