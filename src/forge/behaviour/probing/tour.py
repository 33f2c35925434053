"""Things that users have made, taken through each route that can name them, as each user.

Journeys seldom edit, share or delete. After each write that is accepted, the owner looks again.
"""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any, NamedTuple
from urllib.parse import quote

from forge.behaviour.content import Place, fields_of, leaves, value_of, with_fields
from forge.behaviour.exchange import CREDENTIAL, Exchange, Probe, Request
from forge.behaviour.probing import discovery
from forge.behaviour.probing.routes import Declared
from forge.behaviour.probing.variants import LOGIN, STRANGER, replaced
from forge.behaviour.probing.visitor import ENDS_SOMETHING, NO_SUCH_ROUTE, Visitor

MOST_KINDS, MOST_USERS, MOST_OPTIONS, MOST_FILLINGS, MOST_LOOKS = 3, 3, 6, 3, 8
TOUR = "tour"
# For a field that users leave out, the first of these that the service takes.
GUESSES = ("probe-word-1", "2 days", "2099-01-02T03:04:05+00:00", True, 2)
NAMING = re.compile(r"(?i)(?:^|_)(?:id|uuid|slug)$|[a-z]Id$")
Login = Mapping[str, str]


class Thing(NamedTuple):
    made: Request
    # What the service said of it, and then what its owner sent.
    values: list[tuple[Place, Any]]
    # What its journey went on to read, by a name that the service gave it.
    reads: Sequence[Request] = ()

    @classmethod
    def of(cls, exchange: Exchange) -> "Thing":
        said = value_of(exchange.answer.body, exchange.answer.headers)
        both = (*leaves(said), *leaves(fields_of(exchange.request)))
        return cls(exchange.request, [it for it in both if it[0] and isinstance(it[0][-1], str)])

    def like(self, other: "Thing", reads: Iterable[Request]) -> "Thing":
        """With those of the reads that name `other`, made to name this one."""
        own = dict(reversed(self.values))
        names = {quote(str(it), ""): at for at, it in other.values if it and own.get(at)}
        found = []
        for read in reads:
            parts = re.split(r"([/?&=])", read.target)
            if named := [at for at, it in enumerate(parts) if it in names]:
                parts[named[-1]] = quote(str(own[names[parts[named[-1]]]]), "")
                found.append(read._replace(target="".join(parts)))
        return self._replace(reads=found)

    def names(self, parameter: str) -> list[str]:
        """What may stand for this parameter in a path: its own id, and then those that it holds."""
        exact = [it for it in self.values if it[0][-1] == parameter]
        own = exact or [it for it in self.values if NAMING.search(str(it[0][-1]))]
        shallow = sorted(own, key=lambda it: len(it[0]))
        return [*dict.fromkeys(quote(str(it), "") for _, it in shallow if it not in (None, ""))]


async def take_tour(visitor: Visitor) -> None:
    if not visitor.orders.confined:
        return
    visitor.begin(TOUR)
    tour, kinds = Tour(visitor), dict[str, list[Exchange]]()
    for it in tour.usual:
        if it.request.method == "POST" and "json" in it.answer.headers.get("content-type", ""):
            kinds.setdefault(it.route, []).append(it)
    for own in sorted(kinds.values(), key=len, reverse=True)[:MOST_KINDS]:
        # Not the newest, so that a list has it somewhere else than at its top.
        same = [it for it in own if it.request.credentials == own[-1].request.credentials]
        await tour.take(kept := tour.thing(same[-3:][0]))
        for thing in await tour.with_options(kept):
            await tour.take(thing)
            await tour.delete(thing)
        if len(same) > 2:
            await tour.delete(tour.thing(same[-2]))


class Tour:
    def __init__(self, visitor: Visitor) -> None:
        self._visitor, self._deadline = visitor, time.monotonic() + visitor.orders.seconds
        journeys = (it for it in visitor.seen if it.turn.startswith("journey"))
        # Those since the last `setup`, whose logins still hold.
        latest = max((it.step for it in visitor.seen if it.turn.startswith("setup")), default=0)
        self.usual = [it for it in journeys if it.answer.accepts and it.step >= latest]
        mounted = discovery.mounted(visitor.declared, visitor.seen)
        whole = (it._replace(path=prefix + it.path) for it, prefix, _ in mounted if it.routed)
        self._routes = list(
            {(it.method, it.pattern): it for it in whole if "{" in it.path}.values()
        )
        # Those that one thing has been through, or that are not there.
        self._done: set[Declared] = set()

    def thing(self, made: Exchange) -> Thing:
        own = (it.request for it in self.usual if it.step == made.step and not it.request.writes)
        return (thing := Thing.of(made)).like(thing, own)

    async def take(self, thing: Thing) -> None:
        """Through the routes below where it was made. The others get only the first that suits."""
        reads: list[Request] = []
        routes = [it for it in self._routes if it not in self._done or _below(it, thing)]
        for route in sorted(routes, key=lambda it: it.method != "GET"):
            if route.method == "DELETE" or ENDS_SOMETHING.search(route.path):
                continue
            request, first = await self._as_each_user(route, thing), route not in self._done
            self._done.add(route)
            if request and request.writes:
                await self._look(thing, reads)
            elif request and _below(route, thing):
                reads.append(request)
            if request and first:
                await self._vary(request)

    async def delete(self, thing: Thing) -> None:
        below = [it for it in self._routes if _below(it, thing)]
        for route in (it for it in below if it.method == "DELETE"):
            if request := await self._as_each_user(route, thing):
                read = [request._replace(method="GET", body=b"")]
                await self._look(thing, read)

    async def with_options(self, thing: Thing) -> list[Thing]:
        """One more for each field that its answer leaves empty, and that a user can fill."""
        fields, made = fields_of(thing.made), []
        if not (beside := next((at for at, _ in leaves(fields) if at), None)):
            return []
        sent = {at[-1] for at, _ in leaves(fields)}
        empty = (at for at, it in thing.values if it in (None, "") or it is False)
        options = (at for at in empty if at[-1] not in sent and len(at) <= len(beside))
        for option in islice(options, MOST_OPTIONS):
            for guess in GUESSES:
                own = self._visitor.variants.apart(fields, variant := f"{guess} for {option[-1]}")
                request = with_fields(thing.made, replaced(own, (*beside[:-1], option[-1]), guess))
                done = await self._send(Probe(request, variant))
                if done and done.wrote:
                    # A field that it ignores once, it ignores always.
                    if next((it for at, it in Thing.of(done).values if at == option), None):
                        made.append(Thing.of(done).like(thing, thing.reads))
                        await self._look(made[-1], [])
                        for read in made[-1].reads:
                            await self._vary(read)
                    break
        return made

    async def _as_each_user(self, route: Declared, thing: Thing) -> Request | None:
        """The first form of it that anybody's was accepted in. The owner goes last."""
        owner = thing.made.credentials
        logins = (it.request.credentials for it in self.usual if it.route == self._route(thing))
        others = [
            *{str(it): it for it in logins if it != owner and it.keys() == owner.keys()}.values()
        ]
        for request in islice(_fillings(route, thing), MOST_FILLINGS):
            accepted = None
            for login in (*others[: MOST_USERS - 1 if request.writes else 1], owner):
                sent = request._replace(headers={**request.headers, **login})
                done = await self._send(Probe(sent, f"{STRANGER} {LOGIN}" * (login != owner)))
                accepted = sent if done and done.answer.accepts else accepted
            if accepted:
                return accepted
            if not done or done.answer.status not in (*NO_SUCH_ROUTE, 400, 422):
                break
        return None

    async def _look(self, thing: Thing, more: Sequence[Request]) -> None:
        login = thing.made.credentials
        own = (it for it in self.usual if not it.request.writes)
        usual = {it.route: it.request for it in own if it.request.credentials in (login, {})}
        for request in [*thing.reads, *more, *usual.values()][:MOST_LOOKS]:
            await self._send(Probe(request))

    async def _vary(self, request: Request) -> None:
        """Now that a form is known which the route accepts."""
        visitor = self._visitor
        if request.writes:
            route = visitor.routes.of(request)
            others = (it for it in visitor.postponed if visitor.routes.of(it) != route)
            visitor.postponed = [request, *others]
        elif time.monotonic() < self._deadline:
            await visitor.vary([request])

    async def _send(self, probe: Probe) -> Exchange | None:
        visitor = self._visitor
        if (visitor.routes.of(probe.request), probe.variant) in visitor.orders.avoided:
            return None
        if time.monotonic() > self._deadline:
            return None
        visitor.step += 1
        return (await visitor.send([probe]))[0]

    def _route(self, thing: Thing) -> str:
        return self._visitor.routes.of(thing.made)


def _below(route: Declared, thing: Thing) -> bool:
    """Whether its last parameter, or the one before a last word, is where the thing was made."""
    above = route._replace(path=re.sub(r"/\{\w+\}(?:/[\w.-]+)*/?$", "", route.path))
    return bool(re.fullmatch(above.pattern, thing.made.path.rstrip("/")))


def _fillings(route: Declared, thing: Thing) -> Iterator[Request]:
    parts, own = route.path.split("/"), thing.made.path.rstrip("/").split("/")
    choices, alike = [], True
    for at, part in enumerate(parts):
        name = re.fullmatch(r"\{(\w+)\}", part)
        # While both paths begin alike, a parameter is such as the tenant.
        alike = alike and at < len(own) and bool(name or part == own[at])
        choices.append([part] if not name else [own[at]] if alike else thing.names(name[1]))
    for path, body in product(product(*choices), _bodies(route, thing)):
        request = Request(route.method, "/".join(path), discovery.plain(thing.made))
        yield request if body is None else with_fields(request, body)


def _bodies(route: Declared, thing: Thing) -> list[Any]:
    fields = fields_of(thing.made)
    if route.method in ("GET", "DELETE"):
        return [None]
    if route.method == "POST":
        sent = {str(at[-1]): it for at, it in leaves(fields) if at}
        asked = {
            name: it for name, it in sent.items() if name in route.words or CREDENTIAL.match(name)
        }
        return [{name: discovery.typed(name) for name in sorted(route.fields)} | asked]
    for at, it in leaves(fields):
        if at and isinstance(it, str) and re.search(r"\w [A-Za-z]{3}", it):
            fields = replaced(fields, at, f"{it}, edited")
    # As it was made, and as a form is sent back: with what the service filled in.
    said = {at[0]: it for at, it in thing.values if len(at) == 1 and isinstance(it, str)}
    return [fields, *([said | fields] if isinstance(fields, dict) else [])]
