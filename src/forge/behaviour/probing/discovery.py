"""Requests that no journey makes: from links and forms in the answers, and from declared routes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise, takewhile
from typing import Any
from urllib.parse import quote, unquote, urlencode

from yarl import URL

from forge.behaviour.content import FORM, Page, fields_of, is_page, leaves, value_of, with_fields
from forge.behaviour.exchange import Exchange, Request
from forge.behaviour.probing.routes import Declared, Routes

OPENAPI = ("/openapi.json", "/swagger.json", "/api/openapi.json", "/v3/api-docs", "/apispec.json")
MOST_PREFIXES = 6
TYPED = "Written by a probe"


def linked(exchange: Exchange, address: URL) -> Iterator[Request]:
    """Only on the service itself, and with the same login."""
    request, answer = exchange.request, exchange.answer
    here, headers = address.join(URL(request.target, encoded=True)), plain(request)

    def target(link: str) -> str | None:
        with suppress(ValueError):
            url = here.join(URL(link))
            return url.raw_path_qs if url.origin() == address.origin() else None
        return None

    if is_page(answer.body, answer.headers):
        page = Page.of(answer.body)
        links, forms = page.links, page.forms
    else:
        texts = (it for _, it in leaves(value_of(answer.body, answer.headers)))
        links, forms = [it for it in texts if str(it).startswith(("/", str(address)))], []
    yield from (Request("GET", it, headers) for it in filter(None, map(target, links)))
    for form in forms:
        fields = {name: value or typed(name) for name, value in form.fields.items()}
        if (action := target(form.action)) and form.method == "POST":
            yield with_fields(Request("POST", action, headers | {"content-type": FORM}), fields)
        elif action:
            yield Request("GET", f"{action.partition('?')[0]}?{urlencode(fields)}", headers)


def above(request: Request) -> Iterator[Request]:
    """The paths that a reader gets by cutting this one short, where an index may be."""
    parts = request.path.split("/")
    for depth in range(1, len(parts)):
        yield Request("GET", "/".join(parts[:depth]) or "/", plain(request))


def declared_requests(
    declared: Sequence[Declared], seen: Sequence[Exchange], routes: Routes
) -> Iterator[Request]:
    accepted = [it.request for it in reversed(seen) if it.answer.accepts]
    values_under = cache(partial(_values, seen, routes))
    for route, prefix, like in mounted(declared, seen):
        path = _filled(prefix + route.path, values := values_under(prefix), routes)
        request = Request(route.method, path, plain(like))
        fields = {name: typed(name) for name in sorted(route.fields)}
        fields |= {name: values[name] for name in sorted(route.words & values.keys())}
        if route.method in ("PUT", "PATCH"):
            fields = _as_created(path, accepted) or fields
        yield with_fields(request, fields) if request.writes else request


def mounted(
    declared: Sequence[Declared], seen: Sequence[Exchange]
) -> Iterator[tuple[Declared, str, Request]]:
    """Each route with a prefix that it may lie under, and a request whose login may suit it.

    That is where its file's other routes were seen, or else the place that is named like its file.
    """
    # A guess that was accepted may only have met a route that takes any path.
    real = [it for it in seen if it.answer.accepts and it.turn.startswith(("journey", "setup"))]
    if not (by_route := list({it.route: it.request for it in real}.values())):
        return
    usual = [it.request for it in real if it.turn.startswith("journey")] or by_route
    best = max(reversed(usual), key=lambda it: len(it.credentials))
    prefixes = ["", *dict.fromkeys(it.path for it in declared if not it.method)]
    used = [it for it in prefixes if any(own.path.startswith(f"{it}/") for own in by_route)]
    nested = [outer + it for outer in sorted(used, key=len, reverse=True) for it in prefixes]
    names = {it.file: re.split(r"[._-]", it.file.rpartition("/")[2])[0] for it in declared}
    unclaimed = [it for it in prefixes if not any(_named(it, name) for name in names.values())]
    for file, name in names.items():
        own = [it for it in declared if it.file == file and it.method]
        matches = (
            (found[1], request)
            for it in own
            for request in by_route
            if it.path.strip("/") and (found := re.fullmatch(f"(.*){it.pattern}", request.path))
            if it.method == request.method and re.search(r"/\w", it.path)
        )
        alike = [it for it in nested if _named(it, name)]
        mounts = dict.fromkeys(
            alike[:1] or [*dict.fromkeys(used + unclaimed)][:MOST_PREFIXES], best
        )
        found_at = sorted(matches, key=lambda it: (-len(it[1].credentials), len(it[0])))
        if found_at and not any(it.path.startswith(tuple(alike)) for it in by_route):
            # A login page's own credentials are a password, and no session.
            prefix, like = found_at[0]
            mounts = {prefix: like if like in usual else best}
        yield from ((route, *mount) for route in own for mount in mounts.items())


def _named(prefix: str, name: str) -> bool:
    return bool(name) and prefix.removesuffix("s").endswith(f"/{name.removesuffix('s')}")


def _as_created(path: str, accepted: Sequence[Request]) -> Any:
    """The fields with which users make a thing like the one at this path."""
    collection = path.rstrip("/").rpartition("/")[0]
    made = (it for it in accepted if it.method == "POST" and it.path.rstrip("/") == collection)
    return next(map(fields_of, made), None)


def reads_of(write: Exchange, reads: Sequence[Request]) -> Iterator[Request]:
    """Where what it wrote may be read: its Location, or its id on a route of the same name."""
    request, answer = write.request, write.answer
    headers, made = plain(request), value_of(answer.body, answer.headers)
    if (location := answer.headers.get("location", "")).startswith("/") and answer.status == 201:
        yield Request("GET", location, headers)
    if not (isinstance(made, dict) and isinstance(id := made.get("id"), int | str)):
        return
    name = request.path.rstrip("/").rpartition("/")[2]
    homes = (it.path.rpartition("/")[0] for it in reads)
    like = [it for it in homes if it.endswith(f"/{name}")]
    if like:
        home = (
            request.path.rstrip("/") if request.path.count("/") == like[0].count("/") else like[0]
        )
        yield Request("GET", f"{home}/{quote(str(id), safe='')}", headers)


def _filled(template: str, values: Mapping[str, Any], routes: Routes) -> str:
    path = ""
    for depth, part in enumerate(template.split("/")[1:], 1):
        if name := re.search(r"\{(\w+)\}", part):
            known = routes.values_after(path, depth) or [quote(str(values.get(name[1], 1)), "")]
            part = known[0] if name[0] == part else re.sub(r"\{\w+\}", "1", part)
        path += f"/{part}"
    return path


def _values(seen: Sequence[Exchange], routes: Routes, prefix: str) -> dict[str, Any]:
    """A value for each name that a field has had. What users sent goes before what they got.

    Those from the nearest paths, such as the same tenant's, go before the others.
    """

    def nearness(exchange: Exchange) -> int:
        pairs = zip(exchange.request.path.split("/"), prefix.split("/")[:-1], strict=False)
        return sum(1 for _ in takewhile(lambda it: it[0] == it[1], pairs))

    near = sorted((it for it in seen if it.answer.accepts), key=nearness)
    latest = sorted({it.route: it for it in near}.values(), key=nearness)
    got = (value_of(it.answer.body, it.answer.headers) for it in latest)
    every = leaves([*got, *(fields_of(it.request) for it in latest)])
    found = {at[-1]: it for at, it in every if isinstance(at[-1], str) and it is not None}
    parts = (pair for it in latest for pair in pairwise(it.request.path.split("/")))
    names = routes.parameter_after
    return {names[word]: unquote(it) for word, it in parts if word in names} | found


def plain(request: Request) -> dict[str, str]:
    return {name: it for name, it in request.headers.items() if name != "content-type"}


def typed(name: str) -> str:
    if re.search(r"(_at|At|date|Date)$", name):
        return "2099-01-02T03:04:05+00:00"
    return "probe@example.com" if "mail" in name.lower() else TYPED
