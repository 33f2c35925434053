"""What users made is edited, shared and deleted, on a service whose journey only adds and lists."""

import asyncio
import os
import random

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from forge.behaviour import answers
from forge.behaviour.probing.orders import Orders
from forge.behaviour.probing.routes import in_source
from forge.behaviour.probing.tour import take_tour
from forge.behaviour.probing.visitor import Visitor

JOURNEY = """
async def journey(http, rng):
    login = {"x-token": rng.choice(["ann", "bob", "cyd"])}
    note = {"text": f"Note number {rng.randrange(99)}"}
    made = await (await http.post("/api/notes", json=note, headers=login)).json()
    await http.get(f"/shared/{made['code']}")
    await http.get("/api/notes", headers=login)
"""
SOURCE = {
    "app.js": 'app.use("/api", api); api.use("/notes", notes)',
    "note.routes.js": 'r.get("/:id")\nr.put("/:id")\nr.delete("/:id")\nr.post("/:id/unlock")',
}


def service(flaw):
    notes, shown, ids = {}, {}, iter(range(1, 999))

    def told(note):
        return note | {"password": bool(note["password"])}

    async def answer(request):
        user, id = request.headers.get("x-token"), request.match_info.get("id", "")
        sent = await request.json() if request.can_read_body else {}
        if request.path == "/api/notes" and sent:
            id = next(ids)
            notes[id] = {"id": id, "user": user, "text": sent["text"], "code": f"c{id}"}
            notes[id]["password"] = sent.get("password")
            return web.json_response(told(notes[id]), status=201)
        if request.path == "/api/notes":
            return web.json_response([told(it) for it in notes.values() if it["user"] == user])
        if not (note := id.isdecimal() and notes.get(int(id))):
            raise web.HTTPNotFound
        if request.path.endswith("unlock"):
            if not note["password"] or sent.get("password") != note["password"]:
                raise web.HTTPBadRequest
            return web.json_response({}, status=500 if flaw == "locked for good" else 200)
        if note["user"] != user and (flaw, request.method) != ("anybody deletes", "DELETE"):
            raise web.HTTPInternalServerError
        if request.method == "PUT":
            note["text"] = sent["text"]
        if request.method == "DELETE":
            own = [it for it in notes if notes[it]["user"] == user]
            for gone in own if flaw == "deletes all" else [note["id"]]:
                del notes[gone]
        return web.json_response(
            shown.setdefault(id, told(note)) if flaw == "stale" else told(note)
        )

    async def shared(request):
        note = notes.get(int(request.match_info["code"][1:]))
        closed = not note or (note["password"] and flaw != "never locked")
        return web.json_response({}, status=403 if closed else 200)

    app = web.Application()
    app.router.add_get("/shared/{code}", shared)
    for path in ("", "/{id}", "/{id}/unlock"):
        app.router.add_route("*", f"/api/notes{path}", answer)
    return app


@pytest.fixture
def visit(tmp_path, monkeypatch):
    for module, name in ((os, "urandom"), (random, "_urandom")):
        monkeypatch.setattr(module, name, getattr(module, name))
    (journey := tmp_path / "load.py").write_text(JOURNEY)
    declared = [it for file, text in SOURCE.items() for it in in_source(file, text)]

    async def visit(flaw, confined):
        async with TestServer(service(flaw)) as server:
            url, nothing = str(server.make_url("")), frozenset()
            visitor = Visitor(
                Orders(url, str(journey), {}, 9, 9, 60, declared, nothing, [], confined, [])
            )
            await visitor.journeys(20, 60)
            visitor.collect()
            await take_tour(visitor)
            await visitor._http.close()
            await visitor.client._http.close()
            return visitor.collect()

    return lambda flaw=None, confined=True: asyncio.run(visit(flaw, confined))


@pytest.mark.parametrize(
    ("flaw", "said"),
    [
        ("stale", 'where the good revision gives "Note number'),
        ("deletes all", "GET /api/notes: the answer has 0 items"),
        ("anybody deletes", "with another user's login: the fix answers 200"),
        ("never locked", "GET /shared/c21: the fix answers 200 {}, and the good revision 403"),
        ("locked for good", "/unlock: the fix answers 500"),
    ],
)
def test_a_flaw_that_no_journey_meets_shows(visit, flaw, said):
    good, fix = visit(), visit(flaw)
    assert any(said in it.text for it in answers.differences(good, fix, answers.parting(good, fix)))


def test_two_visits_to_one_revision_agree(visit):
    first, second = visit(), visit()
    assert {it.request.method for it in first if it.wrote} == {"POST", "PUT", "DELETE"}
    assert first == [it._replace(probe=own.probe) for it, own in zip(second, first, strict=True)]


def test_a_service_that_could_reach_something_real_gets_no_tour(visit):
    assert visit(confined=False) == []
