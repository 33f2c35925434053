"""The dashboard's server: on loopback, and it shows and does nothing without its token."""

import asyncio
import secrets
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from forge.dashboard import actions, missed, stacks, views
from forge.dashboard.actions import Job
from forge.dashboard.archive import NotFound
from forge.errors import BadInput, ForgeError
from forge.stack.claims import interrupt_holder
from forge.stack.layout import Layout
from forge.stack.ports import LOOPBACK

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
TOKEN = web.AppKey("token", str)
JOBS = web.AppKey("jobs", dict[str, Job])
OWN_HOSTS = (LOOPBACK, "localhost")
ID = r"[A-Za-z0-9][\w.-]*"
LOCKED = "This needs the dashboard's token. Open the address that `forge dashboard` printed."
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
PAGES: dict[str, Callable[..., str]] = {
    "/": views.index,
    "/stacks/{key}/now": views.stack_now,
    "/latest-runs": views.latest_runs,
    "/runs": views.runs,
    f"/runs/{{run_id:{ID}}}": views.run,
    "/campaigns": views.campaigns,
    "/campaigns/{campaign_id}": views.campaign,
    "/alerts": missed.render,
    "/lessons": views.lessons,
    "/skills": views.skills,
    "/review": views.review,
    f"/review/{{entry_id:{ID}}}": views.review_entry,
}


def build(token: str) -> web.Application:
    app = web.Application(middlewares=[_guard, _explain], client_max_size=64 << 10)
    app[TOKEN], app[JOBS] = token, {}
    app.add_routes(web.get(path, _page(view)) for path, view in PAGES.items())
    app.router.add_get(f"/review/{{entry_id:{ID}}}/pictures/{{number:[0-9]{{1,4}}}}", _picture)
    app.router.add_post(f"/review/{{entry_id:{ID}}}", _decide)
    app.router.add_post("/stacks/{key}", _start)
    app.router.add_get("/stacks/{key}/output", _output)
    app.router.add_get("/jobs", _jobs)
    app.on_response_prepare.append(_add_headers)
    app.on_shutdown.append(_stop_jobs)
    return app


def serve(port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM. The token is in the address's fragment, which is never sent."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise BadInput(
            f"Cannot listen on port {port}: {error.strerror}. Give another --port; 0 takes any."
        ) from None
    token = secrets.token_urlsafe(24)

    async def run() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        runner = web.AppRunner(build(token), access_log=None, shutdown_timeout=2)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/#token={token}")
            await stopping.wait()
        finally:
            await runner.cleanup()

    with listener:
        asyncio.run(run())


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    host = request.headers.get("Host", "")
    name, _, port = host.lower().partition(":")
    # Any port, for a tunnel. Another name may be a stranger's, pointed at this machine.
    if name not in OWN_HOSTS or not (port or "80").isdigit():
        raise web.HTTPForbidden(text=f"This dashboard answers only as {' or '.join(OWN_HOSTS)}.")
    reads = request.method in ("GET", "HEAD")
    if not reads and request.headers.get("Origin") != f"http://{host}":
        raise web.HTTPForbidden(text="An action must come from the dashboard's own pages.")
    given = request.headers.get("X-Forge-Token", "").encode(errors="replace")
    if not secrets.compare_digest(given, request.app[TOKEN].encode()):
        if reads:
            raise web.HTTPForbidden(text=views.door(LOCKED), content_type="text/html")
        raise web.HTTPForbidden(text=LOCKED)
    return await handler(request)


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        status, message = 404, "There is no such page."
    except NotFound as error:
        status, message = 404, str(error)
    except ForgeError as error:
        status, message = 400 if request.method == "POST" else 500, str(error)
    if request.method == "POST":
        return web.Response(
            status=status,
            body=message.encode(errors="replace"),
            charset="utf-8",
            content_type="text/plain",
        )
    title = "Not found" if status == 404 else "This cannot be shown"
    return web.Response(status=status, text=views.problem(title, message), content_type="text/html")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _page(view: Callable[..., str]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        text = await asyncio.to_thread(view, request.query, **request.match_info)
        return web.Response(text=text, content_type="text/html")

    return handle


async def _picture(request: web.Request) -> web.Response:
    entry_id, number = request.match_info["entry_id"], int(request.match_info["number"])
    body = await asyncio.to_thread(views.picture, entry_id, number)
    return web.Response(body=body, content_type="image/jpeg")


async def _form(request: web.Request) -> dict[str, str]:
    return {key: text for key, text in (await request.post()).items() if isinstance(text, str)}


async def _decide(request: web.Request) -> web.Response:
    entry = views.entry(request.match_info["entry_id"])
    job = Job(actions.review_arguments(entry, await _form(request)))
    await job.task
    return web.Response(
        status=400 if job.exit_code else 200, text=job.output.decode(errors="replace")
    )


async def _start(request: web.Request) -> web.Response:
    key, form, jobs = request.match_info["key"], await _form(request), request.app[JOBS]
    location = stacks.location(key)
    running = jobs[key] if key in jobs and jobs[key].exit_code is None else None
    if form.get("action") == "stop":
        if running:
            running.stop()
        else:
            # One from a terminal, or from a dashboard that was killed.
            await asyncio.to_thread(interrupt_holder, Layout.of(location).claim)
    elif running and running.form != form:
        verb = running.arguments[running.arguments[0] == "scenario"]
        raise web.HTTPConflict(text=f"{verb} is still running. Wait, or stop it.")
    elif not running:
        jobs[key] = Job(actions.verb_arguments(location, form), form)
    return web.Response(status=202)


async def _jobs(request: web.Request) -> web.Response:
    """Each use case's latest command, so that every open page can follow it."""
    return web.json_response(
        {
            f"/stacks/{quote(key)}": {"id": it.id, "running": it.exit_code is None, "form": it.form}
            for key, it in request.app[JOBS].items()
        }
    )


async def _output(request: web.Request) -> web.StreamResponse:
    """All that the use case's latest command has printed, and the rest as it comes."""
    if not (job := request.app[JOBS].get(request.match_info["key"])):
        return web.Response(status=204)
    words = (Path(it).name if it.startswith("/") else it for it in job.arguments)
    reply = web.StreamResponse(headers={"Content-Type": "text/plain; charset=utf-8"})
    await reply.prepare(request)
    with suppress(ConnectionError):
        typed = " ".join(["$ forge", *words])
        await reply.write(f"{typed}\n".encode(errors="replace"))
        async for chunk in job.follow():
            await reply.write(chunk)
        await reply.write(f"[exit code {job.exit_code}]\n".encode())
    return reply


async def _stop_jobs(app: web.Application) -> None:
    for job in app[JOBS].values():
        job.stop()
    await asyncio.gather(*(job.task for job in app[JOBS].values()))
