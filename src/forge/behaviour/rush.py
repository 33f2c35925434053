"""What a revision does with several requests at once, held against what it does with one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from forge.behaviour.answers import content_mismatches
from forge.behaviour.difference import Difference, Kind
from forge.behaviour.exchange import Answer, Request
from forge.behaviour.visit import Visit

# A fix may answer with less while it is busy, but not with something else.
WRONG, UNEXPECTED = ("value", "length"), (401, 403, 404, 500)
# Fewer may be chance.
LEAST_WRONG, LEAST_ERRORS, LEAST_TWICE = 2, 3, 3


@dataclass
class Rush:
    counts: Counter[Kind] = field(default_factory=Counter)
    said: dict[Kind, tuple[str, int]] = field(default_factory=dict)

    def differences(self, fix: "Rush") -> Iterator[Difference]:
        for kind, (text, least) in fix.said.items():
            if fix.counts[kind] >= least and not self.counts[kind]:
                yield Difference(kind, f"{text}; the good revision never does")

    @contextmanager
    def after(self, visit: Visit) -> Iterator[None]:
        """The same reads in turn, then at once when the restart within is over, then in turn."""
        before: list[tuple[Request, Answer]] = visit.do("read_in_turn")
        yield
        if not (reads := [it for it, _ in before]):
            return
        rushed, later = visit.do("read_in_a_rush", reads), visit.do("read_in_turn", reads)
        routes = {it.request.target: it.route for it in visit.exchanges if not it.request.writes}
        for (request, first), (_, last) in zip(before, later, strict=True):
            if first.status == last.status == 200:
                own = [answer for asked, answer in rushed if asked == request]
                self._weigh(request, routes[request.target], first, last, own)

    def of_writes(self, visit: Visit) -> None:
        for (route, place), count in visit.do("race_writes").items():
            does = f"gives two the same {place}" if place else "takes the same one twice"
            said = f"{route}: when writes come at once, the fix {does}"
            self._note(Kind(route, "in a rush", place or "twice"), said, LEAST_TWICE, count)

    def _weigh(
        self, request: Request, route: str, first: Answer, last: Answer, rushed: list[Answer]
    ) -> None:
        changing = {it.place for it in content_mismatches(first, last)}
        for answer in rushed:
            if answer.status in UNEXPECTED:
                said = f"{request}: the fix answers {answer.status} to several requests at once"
                self._note(Kind(route, "in a rush"), said, LEAST_ERRORS)
            found = content_mismatches(last, answer) if answer.status == 200 else ()
            for it in {it.place: it for it in found if it.what in WRONG}.values():
                if not any(map(it.place.startswith, changing)):
                    wrong = str(it).replace("the good revision", "one request alone")
                    said = f"{request}: with several requests at once after a restart, {wrong}"
                    self._note(Kind(route, "in a rush", it.place), said, LEAST_WRONG)

    def _note(self, kind: Kind, text: str, least: int, count: int = 1) -> None:
        self.counts[kind] += count
        self.said.setdefault(kind, (text, least))
