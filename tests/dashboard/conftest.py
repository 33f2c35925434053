import asyncio
import http.client
import shutil
import threading
from collections import namedtuple
from urllib.parse import urlencode

import pytest
from aiohttp import web

from forge.dashboard.server import build
from tests.model.isolation import own_home  # noqa: F401

Reply = namedtuple("Reply", "status headers body text")

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Dashboard:
    token = "made-up-token"

    def __init__(self, port):
        self.port = port
        self.origin = f"http://127.0.0.1:{port}"

    def ask(self, method, path, body=None, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        headers = {"X-Forge-Token": self.token} | dict(headers)
        connection.request(method, path, body, {k: it for k, it in headers.items() if it})
        with connection.getresponse() as reply:
            body = reply.read()
        connection.close()
        return Reply(reply.status, reply.headers, body, body.decode(errors="replace"))

    def page(self, path):
        reply = self.ask("GET", path)
        assert reply.status == 200, reply.text
        return reply.text

    def act(self, path, headers=(), **form):
        usual = {"Origin": self.origin, "Content-Type": "application/x-www-form-urlencoded"}
        return self.ask("POST", path, urlencode(form), usual | dict(headers))


@pytest.fixture
def dashboard(tmp_path, monkeypatch):
    """The real server, on a thread, with the test's own folder as its home."""
    monkeypatch.chdir(tmp_path)  # Inside this repository, a lesson would go to its own ledger.
    loop, runner = asyncio.new_event_loop(), web.AppRunner(build(Dashboard.token))
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    (thread := threading.Thread(target=loop.run_forever)).start()
    yield Dashboard(runner.addresses[0][1])
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def stranger(dashboard):
    """A browser with no token. Any script error, dialog or refused resource fails the test."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)))
    with sync_playwright() as playwright:
        page = (
            playwright.chromium.launch(executable_path=program, args=OFFLINE)
            .new_context()
            .new_page()
        )
        page.set_default_timeout(120_000)
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda said: "Policy" in said.text and trouble.append(said.text))
        yield page
    assert trouble == []


@pytest.fixture
def page(dashboard, stranger):
    """One that has opened the printed address. A request to another origin fails the test."""
    requests = []
    stranger.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
    stranger.goto(f"{dashboard.origin}/skills#token={dashboard.token}")
    yield stranger
    assert [url for url in requests if not url.startswith(dashboard.origin)] == []
