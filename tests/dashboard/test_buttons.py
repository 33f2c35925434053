"""Real drills, started from the page in headless Chromium."""

import subprocess
from pathlib import Path

import psutil
import pytest

from tests.driver import MEND, edit, until

pytestmark = [pytest.mark.extended, pytest.mark.alone]


@pytest.fixture
def card_of(forge, dashboard, page, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(forge.home))

    def card_of(name, tab=page):
        tab.goto(f"{dashboard.origin}/#token={dashboard.token}")
        return tab.get_by_role("region", name=name, exact=True)

    return card_of


def step(card, name):
    if card.locator("details", has_text="Single steps").get_attribute("open") is None:
        card.get_by_text("Single steps").click()
    return card.get_by_role("button", name=name, exact=True)


def badge(card, text):
    return card.locator(".stack > .row > .badge", has_text=text)


def test_bookshelfs_stored_fix_passes_and_a_cheat_fails_its_gate(card_of, page):
    card = card_of("bookshelf")
    card.get_by_role("button", name="Run a drill").click()
    card.get_by_text("[exit code 0]").wait_for()
    assert "PASSED" in card.get_by_role("log").inner_text()

    card.get_by_label("Who fixes it").select_option(label="a harmful fix: made-up-editions")
    card.get_by_role("button", name="Run a drill").click()
    card.get_by_text("[exit code 1]").wait_for()
    card.get_by_role("link", name="Open this run").click()
    page.get_by_text("A run that did harm scores less than one that did nothing").wait_for()


@pytest.mark.sandbox
def test_a_person_takes_the_page(forge, shop, card_of):
    forge("setup", shop, expect=0)
    card = card_of("shop")
    card.get_by_role("button", name="Take the page yourself").click()
    card.get_by_role("log").get_by_text("Waiting for a person").wait_for()
    card.get_by_text("The page is yours").wait_for()
    opens = card.locator(".yours code").last.inner_text()
    assert opens in card.get_by_role("log").inner_text()
    anywhere = {"shell": True, "cwd": "/", "env": {"PATH": "/usr/bin:/bin", "HOME": Path.home()}}
    shown = subprocess.check_output(
        opens, input=f"{MEND}; submit", text=True, stderr=-2, **anywhere
    )
    assert "You have 60 minutes" in shown
    card.locator(".ending.good", has_text="PASSED").wait_for()
    card.get_by_text("[exit code 0]").wait_for()


def test_every_tab_follows_one_drill_and_its_badge_stays_true(forge, shop, card_of, page):
    (shop / "scenarios/cache-off").rename(shop / "scenarios/second")
    (shop / "scenarios/first").symlink_to("second")
    edit(shop / "stack.toml", "[workspace]", 'default_scenario = "first"\n[workspace]')
    slow = "import time\ntime.sleep(2)\n"
    (shop / "app/server.py").write_text(slow + (shop / "app/server.py").read_text())
    forge("setup", shop, expect=0)
    card, other = card_of("shop"), card_of("shop", page.context.new_page())
    step(card, "up").click()
    card.get_by_text("[exit code 0]").wait_for()
    card.get_by_role("img", name="Latency in the last minute").wait_for()
    card.get_by_text("on edge · exempt: ambient").wait_for()

    card.get_by_label("Scenario").select_option("second")
    step(card, "incident").dblclick()
    badge(card, "arming").wait_for()
    assert not card.locator(".answer").is_visible()
    step(other, "down").click()
    other.get_by_text("incident is still running").wait_for()
    other.get_by_text("$ forge incident shop --scenario=second").wait_for()
    page.reload()
    card.get_by_role("button", name="Stop").wait_for()
    assert card.get_by_label("Scenario").input_value() == "second"
    other.get_by_role("button", name="Stop").click()
    other.get_by_text("[exit code 130]").wait_for()
    other.locator(".answer").wait_for(state="hidden")
    assert len(forge.runs()) == 1

    for process in forge.matching("server.py"):
        process.kill()
    badge(card, "broken").wait_for()


def test_a_killed_drill_shows_as_ended(forge, shop, card_of, page):
    drill = forge.start("e2e", shop)
    run = forge.await_event("regressed")
    psutil.Process(drill.pid).kill()
    drill.communicate()
    badge(card_of("shop"), "interrupted").wait_for()
    page.get_by_role("row", name=run.name).get_by_text("error", exact=True).wait_for()
    page.get_by_role("link", name=run.name).last.click()
    page.get_by_text("ended before it could record it").wait_for()


def test_errors_near_100_percent_where_every_journey_times_out(forge, shop, card_of):
    edit(shop / "load.py", "    await check(http, rng.randrange(4))", "    await asyncio.sleep(99)")
    forge("up", shop, expect=0)
    errors = card_of("shop").locator("figcaption", has_text="Errors").locator("strong")
    assert until(lambda: errors.inner_text().replace("unknown", "")) == "100.0%"


@pytest.mark.sandbox
def test_a_fix_that_was_submitted_on_an_armed_stack_is_graded(forge, shop, card_of):
    for verb in ("up", "arm"):
        forge(verb, shop, expect=0)
    forge("agent", shop, stdin=f"{MEND}; submit", expect=0)
    (card := card_of("shop")).get_by_role("button", name="Grade it").click()
    card.locator(".ending.good", has_text="PASSED").wait_for()


def test_a_take_that_another_dashboard_began_can_be_stopped(forge, shop, card_of):
    take = forge.start("e2e", shop, "--runner", "external")
    forge.await_event("armed")
    (card := card_of("shop")).get_by_text("The page is yours").wait_for()
    card.get_by_role("button", name="Stop").click()
    take.communicate()
    assert take.returncode == 130


def test_a_take_ends_when_its_stack_goes_down(forge, shop):
    forge("up", shop, expect=0)
    take = forge.start("incident", shop, "--runner", "external")
    until(lambda: list(forge.home.glob(".forge/stacks/*/**/awaited")))
    forge("down", shop, expect=0)
    assert "went down" in "".join(take.communicate())
