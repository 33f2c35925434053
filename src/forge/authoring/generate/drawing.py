"""The order in which candidates are tried and certified, so that a set has a bit of everything."""

import random
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from forge.authoring.generate.candidate import Candidate, joined
from forge.authoring.generate.draft import Draft
from forge.authoring.generate.kinds.table import KINDS, USUAL_KINDS
from forge.authoring.generate.survey import NoneOfThisKind, Survey
from forge.usecase.model import Scenario

# A plain fault harms this share of journeys. Of a set, so many may be plain.
PLAIN, MOST_PLAIN = 0.9, 1 / 3
WITH_SHARES, FEW, REDRAWS = ("code", "link"), 20, 3


@dataclass(frozen=True)
class Wanted:
    count: int
    seed: int = 0
    kinds: Sequence[str] = USUAL_KINDS
    causes: int = 1
    # Such as (1, 2): only the places in the first of two parts.
    part: tuple[int, int] = (1, 1)

    def has(self, place: str) -> bool:
        return zlib.crc32(place.encode()) % self.part[1] == self.part[0] - 1


def candidates(survey: Survey, wanted: Wanted) -> tuple[list[Candidate], dict[str, str]]:
    """The kinds take turns. With why a kind has none."""
    sources, lacking = list[tuple[Iterator[Candidate], int]](), {}
    for kind in wanted.kinds:
        draw, turn = KINDS[kind]
        try:
            drawn = [*draw(survey, rng := random.Random(f"{wanted.seed} {kind}"))]
        except NoneOfThisKind as why:
            lacking[kind] = str(why)
            continue
        # The same faults with other shares, for a service that has few places.
        for _ in range(REDRAWS * (len(drawn) < FEW and kind in WITH_SHARES)):
            drawn += draw(survey, rng)
        own = (it for it in {it.id: it for it in drawn}.values() if all(map(wanted.has, it.where)))
        sources.append(
            (iter([it for it in own if wanted.causes == 1 or it.outcome == "fix"]), turn)
        )
    rounds = iter(lambda: [[*islice(*it)] for it in sources], [[]] * len(sources))
    return [*chain.from_iterable(chain.from_iterable(rounds))], lacking


class Queue:
    """What is left to do. A plain fault too many waits until there is nothing else."""

    def __init__(self, wanted: Wanted, untried: Sequence[Draft], made: Sequence[Scenario]) -> None:
        self._wanted, self._untried = wanted, deque(untried)
        # Those that have paged: to be certified, set aside, and to be joined with others.
        self._ready, self._spare, self._single = deque[Draft](), deque[Draft](), list[Draft]()
        # Of those that are made, or on their way.
        self._count = len(made)
        self._plain = sum(it.spec.generated.share >= PLAIN for it in made if it.spec.generated)

    def next(self, under_way: int) -> Draft | None:
        """None where all that the set needs is on its way, or nothing is left."""
        if self._ready:
            return self._ready.popleft()
        if self._count >= self._wanted.count:
            return None
        if self._untried:
            return self._untried.popleft()
        return self._counted(self._spare.popleft()) if self._spare and not under_way else None

    def again(self, draft: Draft) -> None:
        (self._ready if draft.sighting else self._untried).appendleft(draft)

    def paged(self, draft: Draft) -> None:
        if len(draft.candidate.where) < self._wanted.causes:
            return self._join(draft)
        tilts = _is_plain(draft) and self._plain + 1 > MOST_PLAIN * self._wanted.count
        if (tilts and self._wanted.causes == 1) or self._count >= self._wanted.count:
            return self._spare.append(draft)
        return self._ready.append(self._counted(draft))

    def not_certified(self, draft: Draft) -> None:
        self._counted(draft, -1)
        if usable := next((it for it in self._spare if not _is_plain(it)), None):
            self._spare.remove(usable)
            self.paged(usable)

    def _join(self, draft: Draft) -> None:
        others = {it.candidate.where: it for it in self._single}
        others.pop(draft.candidate.where, None)
        if len(parts := [draft, *others.values()][: self._wanted.causes]) == self._wanted.causes:
            self._single = [it for it in self._single if it not in parts]
            whole = joined([it.candidate for it in parts])
            return self._untried.appendleft(Draft(draft.survey, whole, draft.seed))
        return self._single.append(draft)

    def _counted(self, draft: Draft, by: int = 1) -> Draft:
        self._count += by
        self._plain += by * _is_plain(draft)
        return draft


def _is_plain(draft: Draft) -> bool:
    return bool(draft.sighting and draft.sighting.share >= PLAIN)
