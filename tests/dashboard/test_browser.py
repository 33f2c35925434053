"""The pages in headless Chromium."""

import shutil

import pytest

from forge.remediation import ReviewQueue
from tests.dashboard.furnish import furnish, unresolved_shot

pytestmark = pytest.mark.extended
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page(dashboard):
    """Any script error, dialog, refused resource or request to another origin fails the test."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=OFFLINE).new_page()
        page.set_default_timeout(120_000)
        trouble, requests = [], []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda said: "Policy" in said.text and trouble.append(said.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert trouble == []
    assert [url for url in requests if not url.startswith(dashboard.origin)] == []


def tab_to(page, name):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return
    raise AssertionError(f"the keyboard never reaches {name}")


def test_every_page_in_light_and_dark_wide_and_narrow(dashboard, page, tmp_path):
    paths, backgrounds = [*furnish(tmp_path), "/campaigns", "/nowhere"], set()
    for scheme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        for path in paths:
            page.goto(dashboard.origin + path)
            assert page.locator("h1").first.is_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_review_by_keyboard_alone(dashboard, page, tmp_path):
    entry = unresolved_shot(tmp_path)
    page.goto(f"{dashboard.origin}/review")
    page.get_by_role("button", name="Accept").click()
    page.get_by_text("Actions need this dashboard's token").wait_for()

    page.goto(f"{dashboard.origin}/#token={dashboard.token}")
    assert "token" not in page.url
    tab_to(page, "Review")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    first, second = (page.locator("img").nth(n).bounding_box() for n in (0, 1))
    assert first["y"] == second["y"] and first["x"] + first["width"] < second["x"]
    page.get_by_label("Prompt for a retry").focus()
    page.keyboard.type("A bright noon\n")
    tab_to(page, "Retry")
    page.keyboard.press("Enter")
    page.get_by_text("is to be tried again").wait_for()

    decided = ReviewQueue().get(entry.id)
    assert (decided.decision, decided.choices) == ("retry", {"prompt": "A bright noon"})


def test_a_drill_from_the_buttons(forge, dashboard, page, shop, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(forge.home))
    forge("setup", shop, expect=0)
    page.goto(f"{dashboard.origin}/#token={dashboard.token}")
    card = page.get_by_role("region", name="shop")

    card.get_by_role("button", name="up", exact=True).click()
    card.get_by_text("Start the stack").wait_for()
    assert "exit code" not in card.get_by_role("log").inner_text()
    card.get_by_text("[exit code 0]").wait_for()
    card.get_by_role("img", name="Latency in the last minute").wait_for()
    card.get_by_text("on edge · exempt: ambient").wait_for()

    card.get_by_role("button", name="incident").click()
    card.locator(".badge.bad", has_text="firing").wait_for()
    page.reload()
    card.get_by_text("[exit code").wait_for()
    assert "Check the healthy revision" in card.get_by_role("log").inner_text()
    page.get_by_role("link", name=forge.runs()[0].name).last.click()
    page.get_by_role("img", name="Latency over the run: fault at").wait_for()
