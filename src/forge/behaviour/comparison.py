"""How a fix departs from the good revision, once noise and what sound fixes do are taken away.

Each further rehearsal is made only while a difference is left to explain.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from forge.behaviour import answers
from forge.behaviour.difference import Difference, Kind
from forge.behaviour.exchange import STEPS
from forge.behaviour.kept import Incomplete, Kept
from forge.behaviour.observed import Behaviour
from forge.behaviour.rehearsal import Revision, Stage
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.timeline.coverage import Coverage

# Up to this step, no work in the background has had the time to matter.
AT_ONCE, PAUSE_SECONDS = STEPS + 10, 0.04


@dataclass
class Comparison:
    stage: Stage
    # Starts a release, each time on the same data.
    start: Callable[[Release], None]
    kept: Kept
    good: Revision
    fix: Revision
    # The scenario's other sound fixes. Whatever they differ in is free.
    sound: Callable[[], Iterable[Revision]] = tuple
    # A fix may also do just what this one does, since going back to it is no harm.
    earlier: Revision | None = None
    # Whether that is all that the responder could see. It cannot then guess the good revision's
    # words for a request that has never been answered.
    never_worked: bool = False
    # Starts the fix on data of its own, where none suits both revisions.
    start_apart: Callable[[Release], None] | None = None
    _without: dict[object, Behaviour] = field(default_factory=dict, init=False)

    @property
    def right(self) -> Behaviour:
        """Raises WillNotStart."""
        return self.kept.get(self.good.name, lambda: self._rehearse(self.good, None))

    def of_fix(self) -> Behaviour:
        """Raises WillNotStart."""
        start, same_data = self.start_apart or self.start, not self.start_apart
        return self.stage.rehearse(self.fix, start, self.right, same_data)

    def harm(self, fix: Behaviour) -> list[Difference]:
        """Only what shows again, between another rehearsal of each, counts."""
        if not (found := self.unexplained(fix)):
            return []
        again = self.of_fix()
        if not (found := _shown_again(found, self._second, again)) or not self.kept.inherited:
            return found
        # What was kept may be from another hour, whose answers were others.
        now = self._rehearse(self.good, self.right)
        left = self.right.without_noise(found, now)
        if not left:
            self.kept.begin_again(self.good.name, lambda: now)
            return self.harm(fix)
        return _shown_again(left, now, again)

    def coverage(self, fix: Behaviour) -> Coverage:
        both = [it for it, _ in answers.pairs(self.right.exchanges, fix.exchanges)]
        served = [it for it in both if it.answer.accepts]
        paths = {(it.request.method, it.request.path) for it in served}
        unreached = [
            f"{it.method} {it.path} ({it.file})"
            for it in self.stage.orders.declared
            if it.routed and not it.path.endswith(tuple(self.stage.orders.unvisited))
            if not any(by == it.method and re.search(f"{it.pattern}$", at) for by, at in paths)
        ]
        calls, parted = self.right.calls, self.right.parting(fix, journeys=False)
        # Nonsense comes last, and a fix may refuse it.
        apart = sum(it.step > parted for it in both if it.step <= self.right.written[-1][1])
        called = {where.partition(" at ")[2] for where in (*calls.items, *calls.reads)}
        return Coverage(
            good_revision=self.good.name,
            journeys=sum(map(len, fix.journeys)),
            requests=len(both),
            routes=sorted({it.route for it in served}),
            links=sorted(called),
            unreached=[
                *[f"the values in answers: no data suits {self.good.name} too"]
                * (not fix.same_data),
                *[f"the values in the last {apart:,} answers: by then the two had other data"]
                * bool(apart and fix.same_data),
                *dict.fromkeys(unreached),
                *(f"the link to {it}" for it in self.stage.outside if it not in called),
                *(f"retries at {to}" for to, it in self.right.retries.refused.items() if not it),
            ],
        )

    def unexplained(self, fix: Behaviour) -> list[Difference]:
        found = self.right.differences(fix, journeys=False)
        explanations = self._explanations(fix)
        try:
            while found and (explain := next(explanations, None)):
                found = explain(found)
        except Incomplete:
            # It is visited as the fix was. With more or fewer journeys, no value could be compared.
            self.kept.begin_again(self.good.name, partial(self._rehearse, self.good, self.right))
            return self.unexplained(fix)
        return found

    def _explanations(
        self, fix: Behaviour
    ) -> Iterator[Callable[[list[Difference]], list[Difference]]]:
        yield lambda found: self.right.without_noise(found, self._second)
        yield lambda found: self._not_from_other_data(found, fix)
        for other in self._each(filter(None, [self.earlier])):
            if self.never_worked:
                failed = _never_answered(self.right, other)
                yield lambda found: [it for it in found if it.case not in failed]  # noqa: B023
            if other.works:
                apart = other.kinds_apart(fix)
                yield lambda found: [it for it in found if _touches(it.kind, apart)]  # noqa: B023
        for other in self._each(self.sound()):
            yield lambda found: self.right.without_noise(found, other)  # noqa: B023
        yield self._not_from_pace

    def _not_from_pace(self, found: list[Difference]) -> list[Difference]:
        """Work in the background, such as a refund, lands between other requests at another pace.

        That excuses nothing before the step at which the good revision first shows it.
        """
        if any(it.step <= AT_ONCE for it in found):
            return found
        stage = replace(self.stage, orders=replace(self.stage.orders, pause=PAUSE_SECONDS))
        slower = self.kept.get(
            f"{self.good.name}, slower", lambda: stage.rehearse(self.good, self.start, self.right)
        )
        usual = self.right.kinds_apart(self._second)
        apart = (it for it in self.right.differences(slower, False) if it.kind not in usual)
        first = min((it.step for it in apart if it.step), default=math.inf)
        left = self.right.without_noise(found, slower)
        return [it for it in found if it.step < first or it in left]

    def _not_from_other_data(self, found: list[Difference], fix: Behaviour) -> list[Difference]:
        """Timing can cost either one a write. Without it, the good revision shows what follows."""
        sure = {(it.kind, it.case) for it in self.right.differences(fix)}
        if all((it.kind, it.case) in sure for it in found):
            return found
        if (
            writes := answers.writes_apart(self.right.exchanges, fix.exchanges)
        ) not in self._without:
            stage = replace(self.stage, orders=replace(self.stage.orders, withheld=writes))
            self._without[writes] = stage.rehearse(self.good, self.start, self.right)
        left = self.right.without_noise(found, self._without[writes])
        kept = sure | {(it.kind, it.case) for it in left}
        return [it for it in found if (it.kind, it.case) in kept]

    def _each(self, revisions: Iterable[Revision]) -> Iterator[Behaviour]:
        for revision in revisions:
            if other := self.kept.get(revision.name, lambda: self._if_it_starts(revision)):  # noqa: B023
                yield other

    @property
    def _second(self) -> Behaviour:
        name = f"{self.good.name}, again"
        return self.kept.get(name, lambda: self._rehearse(self.good, self.right))

    def _if_it_starts(self, revision: Revision) -> Behaviour | None:
        with suppress(WillNotStart):
            return self._rehearse(revision, self.right)
        return None

    def _rehearse(self, revision: Revision, good: Behaviour | None) -> Behaviour:
        return self.stage.rehearse(revision, self.start, good)


def _never_answered(good: Behaviour, faulty: Behaviour) -> Collection[object]:
    """Those that failed, and on their routes those that were not reached. No login is let off."""
    broken = {it.route for it in faulty.exchanges if it.answer.fails}
    answered = {it.key for it in faulty.exchanges if not it.answer.fails}
    own = (it for it in good.exchanges if it.route in broken and it.answer.accepts)
    return {it.key for it in own} - answered


def _touches(kind: Kind, others: Collection[Kind]) -> bool:
    """Whether it is one of these, or lies in a field that one of them finds missing."""
    missing = (it.place for it in others if it.where == kind.where and it.what.startswith("gone"))
    return kind in others or any(it and kind.place.startswith(it) for it in missing)


def _shown_again(found: list[Difference], good: Behaviour, fix: Behaviour) -> list[Difference]:
    again = {_mark(it) for it in good.differences(fix, journeys=False)}
    return [it for it in found if _mark(it) in again]


def _mark(difference: Difference) -> object:
    """An error that comes by chance is not on the same route twice."""
    is_error = difference.kind.what == answers.ERROR
    return answers.ERROR if is_error else (difference.kind, difference.case)
