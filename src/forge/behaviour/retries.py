"""Whether writes that another service refused are sent again, and those that it took are not."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forge.behaviour.content import leaves
from forge.behaviour.difference import Difference, Kind, shown
from forge.behaviour.effects import items_of
from forge.behaviour.exchange import READS
from forge.behaviour.visit import Visit
from forge.stack.links.link import Spoiling

# For a queue to try once, if its worker has just started. For the good revision to try again, and
# for a fix, which may back off.
TRYING_SECONDS, GOOD_SECONDS, FIX_SECONDS = 8, 7, 30
MOST_CALLEES = 3


@dataclass(frozen=True)
class Retries:
    """By callee."""

    # The items that it refused, and of those the ones that it never got.
    refused: Mapping[str, list[Any]] = field(default_factory=dict)
    lost: Mapping[str, list[Any]] = field(default_factory=dict)
    # How many it took afterwards, of whatever content.
    taken: Mapping[str, int] = field(default_factory=dict)
    # How many writes users were told had worked meanwhile.
    acknowledged: Mapping[str, int] = field(default_factory=dict)
    # The routes on which every write failed meanwhile, and those on which all were acknowledged.
    failing: Mapping[str, set[str]] = field(default_factory=dict)
    working: Mapping[str, set[str]] = field(default_factory=dict)
    # How many of the lost left no trace in what it took afterwards.
    vanished: Mapping[str, int] = field(default_factory=dict)

    @property
    def outages(self) -> list[str]:
        return list(self.refused)

    @property
    def kept_for(self) -> list[str]:
        return [callee for callee, it in self.refused.items() if it and not self.lost[callee]]

    @property
    def waited_for(self) -> list[str]:
        """The callees whose writes users wait for."""
        return sorted(callee for callee, routes in self.failing.items() if routes)

    def owed_by(self, fix: "Retries") -> list[str]:
        """Where this one sends them all in the end, or turns users away and the fix does not."""
        promised = (it for it, own in self.failing.items() if own & fix.working[it])
        return sorted({*self.kept_for, *promised})

    def differences(self, fix: "Retries") -> Iterator[Difference]:
        for callee in (it for it in self.owed_by(fix) if fix.lost.get(it)):
            lost, refused = fix.lost[callee], fix.refused[callee]
            # A fix may turn users away meanwhile, or put the time of each try in its call.
            promised = fix.acknowledged[callee] >= self.acknowledged[callee]
            too_few = fix.taken[callee] < min(len(refused), len(self.refused[callee]))
            if promised and (too_few or fix.vanished.get(callee, 0) > 1):
                good = (
                    "sends them all" if callee in self.kept_for else "tells users that they failed"
                )
                said = (
                    f"{callee} refused {len(refused)} writes for a moment, and the fix never sent "
                    f"{len(lost)} again, such as {shown(lost[0])}; the good revision {good}"
                )
                yield Difference(Kind(callee, "not retried"), said)


class Outages:
    """Each callee fails in turn, for a few journeys."""

    def __init__(self, visit: Visit, callees: Iterable[str], good: Retries | None) -> None:
        self._visit, self._began = visit, time.monotonic()
        self._acknowledged: dict[str, int] = {}
        self._failing, self._working = dict[str, set[str]](), dict[str, set[str]]()
        for callee in sorted(callees)[:MOST_CALLEES]:
            visit.twin.cut_links_to([callee])
            before = len(visit.exchanges)
            visit.do("write_meanwhile")
            writes = [it for it in visit.exchanges[before:] if it.request.writes]
            self._acknowledged[callee] = sum(it.wrote for it in writes)
            taken, failed = (
                {it.route for it in writes if it.wrote},
                {it.route for it in writes if it.answer.fails},
            )
            self._failing[callee], self._working[callee] = failed - taken, taken - failed
            deadline = time.monotonic() + TRYING_SECONDS * (not good or bool(good.refused[callee]))
            while not self._so_far().refused[callee] and time.monotonic() < deadline:
                time.sleep(0.05)
        visit.twin.cut_links_to([])

    def retries(self, good: Retries | None) -> Retries:
        """After a restart, which closes any circuit breaker."""
        patience = (FIX_SECONDS if good else GOOD_SECONDS) + 4 * self._visit.slowest_write()
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and not self._visit.called_off.is_set():
            seen = self._so_far()
            # A write that the user was refused too is not due.
            due = good.owed_by(seen) if good else (it for it, n in self._acknowledged.items() if n)
            if not any(seen.lost[callee] for callee in due):
                break
            time.sleep(0.1)
        return self._so_far()

    def _so_far(self) -> Retries:
        refused, taken = ({it: dict[str, Any]() for it in self._acknowledged} for _ in range(2))
        for _, callee, call in self._visit.twin.calls():
            if call.began > self._began and call.method not in READS and callee in refused:
                items = {repr(it): it for it in items_of(call)}
                if call.status >= 500:
                    refused[callee] |= items
                elif call.status and refused[callee]:
                    taken[callee] |= items
        return Retries(
            {callee: list(own.values()) for callee, own in refused.items()},
            {
                to: [it for key, it in own.items() if key not in taken[to]]
                for to, own in refused.items()
            },
            {callee: len(own) for callee, own in taken.items()},
            self._acknowledged,
            self._failing,
            self._working,
            {to: _vanished([*own.values()], [*taken[to].values()]) for to, own in refused.items()},
        )


def repeated(visit: Visit, callees: Sequence[str]) -> dict[str, int]:
    """By route: how many writes whose answer was lost came again, with no key or another."""
    began, tries = time.monotonic(), defaultdict[tuple[str, str], list[object]](list)
    if not callees:
        return {}
    visit.twin.cut_links_to(callees, Spoiling("lost answers", route="P*"))
    visit.aside("write_meanwhile")
    visit.twin.cut_links_to([])
    for _, callee, call in visit.twin.calls():
        taken = call.method == "POST" and call.request and 200 <= call.status < 300
        if taken and call.began > began and callee in callees:
            where = f"{call.route} at {callee}"
            tries[where, call.target + call.request].append(call.key or call.began)
    found = Counter[str]()
    for (where, _), keys in tries.items():
        found[where] += len(set(keys)) > 1
    return dict(found)


def newly_repeated(good: Mapping[str, int], fix: Mapping[str, int]) -> Iterator[Difference]:
    for where, count in fix.items():
        if count > 1 and good.get(where) == 0:
            said = (
                "when the answer is lost, the fix sends the write again as a new one, so "
                f"{count} were carried out twice; the good revision never does"
            )
            yield Difference(Kind(where, "repeated"), f"{where}: {said}")


def _vanished(refused: Sequence[Any], taken: Sequence[Any]) -> int:
    """Each is known by the values that no other has, so a backlog of others cannot stand in."""
    own = [{it for _, it in leaves(item)} for item in refused]
    holders, came = Counter(it for item in own for it in item), {it for _, it in leaves([*taken])}
    marks = ({it for it in item if holders[it] == 1} for item in own)
    return sum(bool(it) and it.isdisjoint(came) for it in marks)
