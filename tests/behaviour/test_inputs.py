"""Query parameters that no journey sends, and writes that come together."""

import asyncio
import os
import random
from collections import Counter

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from forge.behaviour import answers, source
from forge.behaviour.exchange import Oddness, Request
from forge.behaviour.probing import queries, rushes, writes
from forge.behaviour.probing.orders import Orders
from forge.behaviour.probing.routes import Routes
from forge.behaviour.probing.variants import Variants
from forge.behaviour.probing.visitor import Visitor

JOURNEY = """
async def journey(http, rng):
    await http.post("/seats", json={"name": f"Seat number {rng.randrange(10**6)}"})
    await http.get("/seats")
    await http.post("/tickets", json={"for": "me"})
"""


def service(flaw):
    seats, tickets, lock = [], [], asyncio.Lock()

    async def take(request):
        name = (await request.json()).get("name")
        async with asyncio.Lock() if flaw == "no lock" else lock:
            if name in seats:
                raise web.HTTPConflict
            await asyncio.sleep(0.01)
            seats.append(name)
        return web.json_response({}, status=201)

    async def draw(request):
        async with asyncio.Lock() if flaw == "no lock" else lock:
            number = len(tickets)
            await asyncio.sleep(0.01)
            tickets.append(number)
        return web.json_response({"number": number, "hall": "A", "at": f"10:{number // 3:02}"})

    async def show(request):
        word = "" if flaw == "no filter" else request.query.get("search", "")
        if flaw == "raw" and "'" in word:
            raise web.HTTPInternalServerError
        if flaw == "strict" and request.query.keys() - {"search", "limit"}:
            raise web.HTTPBadRequest
        fold = str if flaw == "case" else str.lower
        limit = int(it) if (it := request.query.get("limit", "")).isdecimal() else 3
        most = 1000 if flaw == "no cap" else 5
        found = [it for it in seats if fold(word) in fold(str(it))][-min(limit, most) :]
        return web.json_response([{"name": it} for it in found])

    app = web.Application()
    app.add_routes([web.post("/seats", take), web.get("/seats", show), web.post("/tickets", draw)])
    return app


@pytest.fixture
def visit(tmp_path, monkeypatch):
    (journey := tmp_path / "load.py").write_text(JOURNEY)
    # The visitor takes these over.
    monkeypatch.setattr(os, "urandom", os.urandom)
    monkeypatch.setattr(random, "_urandom", random._urandom)

    async def visit(flaw, part, *arguments):
        async with TestServer(service(flaw)) as server:
            url = str(server.make_url("")).rstrip("/")
            visitor = Visitor(
                Orders(url, str(journey), {}, 9, 9, 60, [], frozenset(), [], True, [])
            )
            await visitor.journeys(8, 60)
            visitor.collect()
            result = await part(visitor, *arguments)
            await visitor._http.close()
            await visitor.client._http.close()
            return result, visitor.collect()

    return lambda *arguments: asyncio.run(visit(*arguments))


@pytest.mark.parametrize(
    ("flaw", "said"),
    [
        (None, None),
        ("strict", None),
        ("raw", "for search: the fix answers 500"),
        ("no filter", "the guess of a whole name for search: the answer has 3 items, not 1"),
        ("case", "part of a name in other case for search: the answer has 0 items"),
        ("no cap", "the guess of 7 for limit: the answer has 7 items, not 5"),
    ],
)
def test_a_parameter_that_the_source_reads_is_tried(visit, flaw, said):
    names = ["search", "limit", "unused"]
    heeded, good = visit(None, queries.probe_queries, names, None)
    _, fix = visit(flaw, queries.probe_queries, names, heeded)
    found = [it.text for it in answers.differences(good, fix, float("inf"))]
    assert ("GET /seats", "unused") not in heeded
    assert any(said in it for it in found) if said else not found, found


@pytest.mark.parametrize(("flaw", "twice"), [(None, 0), ("no lock", rushes.RACES)])
def test_what_only_one_write_gets_in_turn_is_asked_for_thrice_at_once(visit, flaw, twice):
    async def race(visitor):
        await writes.probe_writes(visitor, Oddness.WRONG)
        visitor.collect()
        return await rushes.race_writes(visitor)

    assert visit(flaw, race)[0] == +Counter(
        {("POST /seats", ""): twice, ("POST /tickets", "number"): twice}
    )


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("const { role, search } = req.query;", ["role", "search"]),
        ("parseInt(req.query.user_id) || req.query?.id", ["user_id", "id"]),
        ('request.args.get("page", 1) + request.GET["q"]', ["page", "q"]),
        ('request.query_params.get("tag"); url.searchParams.get("since")', ["tag", "since"]),
        ('r.URL.Query().Get("sort") + c.Query("after")', ["sort", "after"]),
        ("params[:owner]", ["owner"]),
        ('query.user.find(); db.query("SELECT 1"); User.query.get(id)', []),
    ],
)
def test_parameters_are_found_in_the_usual_frameworks(line, names):
    assert source.parameters_in(line) == names


def test_an_ending_that_the_source_looks_for_is_tried_on_a_path():
    endings = source.ENDING.findall(
        """id.replace("+", ""); name.endswith('.json'); x.replace("a", "")"""
    )
    probes = Variants(Routes([]), frozenset(endings)).of(Request("GET", "/links/7?a=1"))
    assert {"/links/7+?a=1", "/links/7.json?a=1"} == {
        it.request.target for it in probes if "after the path" in it.variant
    }
