"""The pages in headless Chromium."""

import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest

from forge.dashboard import actions
from forge.lessons import log_incident
from forge.remediation import ReviewQueue
from tests.campaign.made_up import command, write_campaign, write_run
from tests.dashboard.furnish import HOSTILE, furnish, unresolved_shot
from tests.driver import Forge, until

pytestmark = pytest.mark.extended


def tab_to(page, name):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return
    raise AssertionError(f"the keyboard never reaches {name}")


def each_look(page):
    """In light and dark, on a desk and on a phone. It gives the width."""
    for scheme, width in product(("light", "dark"), (1280, 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        yield width


def heading(page, text):
    page.get_by_role("heading", name=text, level=1).wait_for()


def test_the_printed_address_unlocks_links_reloads_and_tabs(dashboard, stranger, tmp_path):
    run, page = write_run(tmp_path / "runs"), stranger
    page.goto(f"{dashboard.origin}/runs#token=wrong")
    heading(page, "Locked")
    assert run.id not in page.content()

    tab = page.context.new_page()
    tab.goto(f"{dashboard.origin}/#token={dashboard.token}")
    heading(tab, "Drills")
    assert tab.url == f"{dashboard.origin}/"
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=run.id).click(button="middle")
    opened.value.reload()
    opened.value.get_by_role("img", name="Latency over the run").wait_for()
    tab.goto(f"{dashboard.origin}/runs#token=of-an-earlier-start")
    heading(tab, "Runs")


def test_an_anchor_and_the_place_on_a_page_are_kept(dashboard, page):
    for number in range(12):
        log_incident(f"id-{number}", f"Title {number}")
    page.goto(f"{dashboard.origin}/lessons#id-5")
    assert abs(page.locator("#id-5").bounding_box()["y"]) < 50 < page.evaluate("scrollY")
    page.goto(f"{dashboard.origin}/lessons")
    page.evaluate("scrollTo(0, 700)")
    page.reload()
    until(lambda: page.evaluate("scrollY") == 700)
    page.goto(f"{dashboard.origin}/runs")
    page.go_back()
    until(lambda: page.evaluate("scrollY") == 700)


def test_two_dashboards_work_at_once_and_no_other_server_hears_a_token(
    dashboard, stranger, tmp_path
):
    heard, page = [], stranger

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path}\n{self.headers}".lower())
            self.send_error(404)

    with Forge(tmp_path) as forge, ThreadingHTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        second = (child := forge.start("dashboard", "--port", "0")).stdout.readline().strip()
        origin, _, token = second.partition("/#token=")
        for address in (f"{dashboard.origin}/#token={dashboard.token}", second):
            page.goto(address)
        for each in (dashboard.origin, origin):
            page.goto(f"{each}/runs")
            heading(page, "Runs")
        with page.expect_navigation():
            page.evaluate(f"location = 'http://127.0.0.1:{service.server_port}/'")
        service.shutdown()
        child.terminate()
        said = "".join(child.communicate())
    assert token not in said and token.lower() not in "".join(heard)
    assert "cookie" not in heard[0] and "referer" not in heard[0]


def test_every_page_in_light_and_dark_wide_and_narrow(dashboard, page, tmp_path):
    paths, backgrounds = [*furnish(tmp_path), "/campaigns", "/nowhere"], set()
    for path in paths:
        page.goto(dashboard.origin + path)
        for width in each_look(page):
            assert page.locator("h1").first.is_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_review_by_keyboard_alone(dashboard, page, tmp_path):
    entry = unresolved_shot(tmp_path)
    tab_to(page, "Review")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    until(lambda: page.locator("img").nth(1).evaluate("(it) => it.naturalWidth"))
    first, second = (page.locator("img").nth(n).bounding_box() for n in (0, 1))
    assert first["y"] == second["y"] and first["x"] + first["width"] < second["x"]
    page.get_by_label("Prompt for a retry").focus()
    page.keyboard.type("A bright noon\n")
    tab_to(page, "Retry")
    page.keyboard.press("Enter")
    page.get_by_text("is to be tried again").wait_for()

    decided = ReviewQueue().get(entry.id)
    assert (decided.decision, decided.choices) == ("retry", {"prompt": "A bright noon"})


def test_after_back_the_filter_agrees_with_the_rows(dashboard, page, tmp_path):
    for verdict in ("passed", "failed", "failed"):
        write_run(tmp_path / "runs", verdict)
    page.goto(f"{dashboard.origin}/runs")
    for verdict in ("failed", "passed"):
        page.get_by_label("Verdict").select_option(verdict)
        page.get_by_label("Words").fill({"failed": "shop", "passed": "slow"}[verdict])
        page.get_by_role("button", name="Filter").click()
        page.wait_for_url(f"**verdict={verdict}**")
    page.go_back()
    page.get_by_text("2 of 3 match").wait_for()
    assert page.locator("tbody .badge").all_inner_texts() == ["failed", "failed"]
    assert [page.get_by_label(it).input_value() for it in ("Verdict", "Words")] == [
        "failed",
        "shop",
    ]


def test_a_double_click_on_dismiss_is_one_decision(dashboard, page, tmp_path):
    furnish(tmp_path, "plain")
    page.goto(f"{dashboard.origin}/review/approval-1")
    posts = []
    page.on("request", lambda it: it.method == "POST" and posts.append(it))
    page.get_by_role("button", name="Dismiss").dblclick()
    page.locator(".answer.good").wait_for()
    assert len(posts) == 1 and not page.locator(".notice.bad").count()


def test_a_lesson_and_its_recurrence_read_as_they_were_logged(dashboard, page):
    cause, fix, guard = (
        r"__init__.py had 2*3*4 in ^\d+\.\d+$",
        "*a* `b` &amp;",
        "tests/__tests__/a.py",
    )
    log_incident("typed", cause, root_cause=cause, fix=fix, guard=guard)
    log_incident("typed", cause, root_cause="This time _it_ was a | b", fix="Use **kwargs")
    page.goto(f"{dashboard.origin}/lessons")
    shown = page.locator("dd").all_inner_texts()
    assert {cause, fix, guard} <= set(shown) and page.locator("h2").inner_text() == cause
    assert shown[-1] == "Root cause: This time _it_ was a | b\nFix: Use **kwargs"


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (1280, "screen"), (680, "print")])
def test_a_runs_whole_chart_and_diff_are_in_view(dashboard, page, tmp_path, width, media):
    run = write_run(tmp_path / "runs")
    lines = ["--- a/q.sql", "+++ b/q.sql", "@@ -1 +1 @@", "--- a comment", "+" + "x" * 119]
    (run.folder / "diff.patch").write_text("\n".join(lines) + "\n")
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto(f"{dashboard.origin}/runs/{run.id}")
    chart = page.get_by_role("img", name="Latency over the run")
    for part in (chart, chart.get_by_text("sustained window"), page.locator(".diff .good")):
        box = part.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= width
    assert chart.get_by_text("deploy").bounding_box()["height"] >= (7 if media == "print" else 11)
    removed, added = page.locator(".diff .bad"), page.locator(".diff .good")
    assert removed.inner_text().strip() == "--- a comment"
    assert (added.bounding_box()["height"] == removed.bounding_box()["height"]) == (width == 1280)


def test_a_campaign_says_which_responder_is_better(dashboard, page, tmp_path):
    words = {"careful": "p p p p p", "hasty": "f f p f f"}
    folder = write_campaign(
        tmp_path / "out", {who: dict.fromkeys("wxyz", it) for who, it in words.items()}
    )
    page.goto(f"{dashboard.origin}/campaigns")
    page.get_by_role("link", name="out").click()
    page.get_by_text("careful is better").wait_for()
    assert "careful is better" in command("campaign", "report", folder.path)[1]


def test_a_campaign_with_long_names_fits_a_wide_screen(dashboard, page, tmp_path):
    results = {"claude-code-sonnet-with-skills": "p p p", "mini-swe-agent-open-weights": "f f f"}
    folder = write_campaign(tmp_path / "out", {n: {"x": it, "y": it} for n, it in results.items()})
    for width in (1920, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(f"{dashboard.origin}/campaigns/{folder.id}")
        hidden = page.locator(".scroll").evaluate_all(
            "all => all.map(it => it.scrollWidth - it.clientWidth)"
        )
        assert hidden and not any(hidden)


def test_a_decision_is_undone_from_the_page(dashboard, page, tmp_path):
    unresolved_shot(tmp_path)
    page.goto(f"{dashboard.origin}/review")
    page.get_by_role("button", name="Accept").click()
    (undo := page.get_by_role("button", name="Undo")).click()
    undo.wait_for(state="hidden")
    assert page.get_by_role("button", name="Accept").is_enabled()
    assert len(ReviewQueue().entries()) == 1 and not list(tmp_path.glob("art/final/dark.*"))


def test_a_fixs_differences_stand_side_by_side_as_text(dashboard, page, tmp_path):
    (run,) = (it for it in furnish(tmp_path) if it.startswith("/runs/"))
    page.goto(dashboard.origin + run)
    answer, row, log = page.locator(".difference").all()
    assert answer.locator("code").inner_text() == f"GET /{HOSTILE}"
    assert answer.locator("pre").all_inner_texts() == [f'"Eve {HOSTILE}"', f'"Ada {HOSTILE}"']
    assert answer.locator("mark").all_inner_texts() == ["Eve", "Ada"]
    assert row.locator("pre").all_inner_texts() == [f'"{HOSTILE}"', "null"]
    assert HOSTILE in log.inner_text() and not page.locator("main :is(img, script)").count()
    for width in each_look(page):
        good, fix = (it.bounding_box() for it in answer.locator("pre").all())
        assert good["y"] == fix["y"] and good["x"] + good["width"] < fix["x"] < width - fix["width"]
    compared, unreached = page.get_by_role("region", name="Coverage").locator(".reach").all()
    assert (
        f"GET /{HOSTILE}" in compared.inner_text() and f"PUT /{HOSTILE}" in unreached.inner_text()
    )


def test_why_a_responder_fails_leads_to_its_runs(dashboard, page, tmp_path):
    folder = write_campaign(tmp_path / "out", {"hasty": {"x": "f r", "y": "f p"}})
    page.goto(f"{dashboard.origin}/campaigns/{folder.id}")
    rows = page.get_by_role("region", name="what went wrong").locator("tr")
    for _ in each_look(page):
        assert [" ".join(it.split()) for it in rows.all_inner_texts()] == [
            *("hasty", "no recovery 2 of 4 x #1 y #1", "red CI 1 of 4 x #2")
        ]
        assert rows.first.evaluate("it => it.closest('.scroll').scrollWidth <= it.offsetWidth + 1")
    rows.last.get_by_role("link").click()
    page.get_by_text("CI is red, so nothing was deployed.").first.wait_for()


def test_generation_shows_progress_stops_and_says_why_fewer(
    dashboard, page, shop, tmp_path, monkeypatch
):
    script = shlex.join([sys.executable, str(Path(__file__).with_name("quick_generation.py"))])
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nshift 4\nexec {script} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(actions, "sys", SimpleNamespace(executable=str(python)))
    page.goto(dashboard.origin)
    (card := page.get_by_role("region", name="shop")).get_by_text("Generate scenarios").click()
    card.get_by_label("Count").fill("3")
    card.get_by_label("Kind").select_option("code")
    card.get_by_role("button", name="Generate").click()
    card.get_by_text("1 of 3 made, 2 tried").wait_for()
    assert "generate shop --count=3 --kind=code --seed=0" in card.get_by_role("log").inner_text()
    for width in each_look(page):
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    card.get_by_role("button", name="Stop").click()
    card.locator(".ending", has_text="Stopped with 1 made").wait_for()
    card.get_by_label("Scenario").select_option("code-0-made")

    page.reload()
    card.get_by_text("Generate scenarios").click()
    card.get_by_text("[exit code 130]").wait_for()
    card.get_by_role("button", name="Generate").click()
    said = "1 of 3 scenarios are certified. There are fewer because no candidate is left."
    card.locator(".ending.warn", has_text=said).wait_for()
    card.get_by_role("link", name="What the alerts missed").click()
    page.locator(".card", has_text="1 missed").get_by_text("A <b>wrong</b> price").wait_for()
