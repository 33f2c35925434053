# lesson: dashboard-open-to-read

import io
import re
import signal
import socket
import urllib.request

import pytest
from PIL import Image

from forge.dashboard.server import build
from forge.remediation import ReviewQueue
from forge.usecase.locate import locate
from tests.dashboard.furnish import furnish, unresolved_shot
from tests.driver import MEND, Forge, until


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forge-Token": None},
        {"X-Forge-Token": "wröng"},
        {"Origin": None},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "stranger.invalid", "Origin": "http://stranger.invalid"},
    ],
)
def test_an_action_needs_the_token_and_this_origin(dashboard, tmp_path, headers):
    furnish(tmp_path)
    assert dashboard.act("/review/approval-1", headers, action="accept").status == 403
    assert dashboard.act("/stacks/bookshelf", headers, action="verify").status == 403
    assert ReviewQueue().get("approval-1").decision is None
    assert dashboard.ask("GET", "/stacks/bookshelf/output").status == 204


def test_without_the_token_every_address_gives_the_same_refusal(dashboard, tmp_path):
    known = {"key": "bookshelf", "entry_id": unresolved_shot(tmp_path).id, "number": 0}
    routes = [it.canonical for it in build("").router.resources()]
    paths = [it.format(run_id="x", campaign_id="x", **known) for it in routes]
    refusals = {
        (reply.status, reply.text)
        for path in [*paths, *furnish(tmp_path), "/nowhere", f"/?token={dashboard.token}"]
        for token in (None, dashboard.token[:-1])
        for reply in [dashboard.ask("GET", path, headers={"X-Forge-Token": token})]
    }
    [(status, text)] = refusals
    assert status == 403 and "Open the address" in text and dashboard.token not in text


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9", 200), ("localhost.invalid", 403), ("localhost:9@x.invalid", 403)],
)
def test_pages_answer_only_to_this_machines_names(dashboard, host, status):
    assert dashboard.ask("GET", "/runs", headers={"Host": host}).status == status


def test_no_page_gives_the_token_away_or_can_be_framed(dashboard):
    for path in ("/", "/review", "/nowhere"):
        reply = dashboard.ask("GET", path)
        assert dashboard.token not in f"{reply.text}{reply.headers}"
        assert reply.headers["Content-Security-Policy"] == "frame-ancestors 'none'"


@pytest.mark.parametrize(
    "path", ["/runs/..%2Fsecret", "/runs/x", "/runs?in=..", "/review/x", "/stacks/..%2Fx/now", "/x"]
)
def test_only_what_is_known_is_served(dashboard, tmp_path, path):
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/timeline.jsonl").write_text("{}")
    assert dashboard.ask("GET", path).status == 404


@pytest.mark.parametrize("form", [{"action": "agent"}, {"action": "run", "runner": "external"}])
def test_a_page_cannot_name_a_command(dashboard, form):
    assert dashboard.act("/stacks/bookshelf", **form).status == 400


def test_any_kind_of_entry_is_decided_once_and_a_note_stays_text(dashboard, tmp_path):
    furnish(tmp_path)
    note = "--json; $(touch x) ünï"
    assert dashboard.act("/review/unheard-of-1", action="dismiss", note=note).status == 200
    again = dashboard.act("/review/unheard-of-1", action="accept")
    assert again.status == 400 and "already decided" in again.text
    entry = ReviewQueue().get("unheard-of-1")
    assert (entry.decision, entry.note) == ("dismissed", note)


def test_a_shots_pictures_stand_side_by_side_and_one_is_accepted(dashboard, tmp_path):
    entry = unresolved_shot(tmp_path)
    sources = re.findall(r'<img data-src="([^"]+)', dashboard.page("/review"))
    assert len(sources) == len(entry.data["attempts"]) > 1
    assert Image.open(io.BytesIO(dashboard.ask("GET", sources[1]).body)).format == "JPEG"
    assert dashboard.ask("GET", f"/review/{entry.id}/pictures/99").status == 404
    assert (
        "Accepted attempt 1"
        in dashboard.act(f"/review/{entry.id}", action="accept", attempt=1).text
    )
    assert list(tmp_path.glob("art/final/dark.*"))


def test_the_command_listens_on_loopback_and_says_when_it_cannot(tmp_path):
    with Forge(tmp_path) as forge:
        child = forge.start("dashboard", "--port", "0")
        address = re.fullmatch(
            r"(http://127.0.0.1:(\d+)/)#token=(\S{32})\n", child.stdout.readline()
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="403"):
            direct.open(address[1])
        direct.addheaders = [("X-Forge-Token", address[3])]
        assert direct.open(address[1]).status == 200
        with socket.socket() as other:
            other.bind(("127.0.0.2", int(address[2])))
        assert "Give another --port" in forge("dashboard", "--port", address[2], expect=2).stderr
        child.send_signal(signal.SIGINT)
        assert child.wait() == 0


@pytest.mark.extended
def test_buttons_drive_a_real_stack(forge, dashboard, shop, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(forge.home))
    assert dashboard.act("/stacks/shop-00000000", action="up").status == 404
    forge("setup", shop, expect=0)
    here = f"/stacks/{locate(str(shop)).key}"

    assert dashboard.act(here, action="up").status == 202
    assert dashboard.act(here, action="down").status == 409
    assert dashboard.page(f"{here}/output").endswith("[exit code 0]\n")
    until(lambda: "30 journeys/s" in dashboard.page(f"{here}/now"))
    now, status = dashboard.page(f"{here}/now"), forge.json("status", shop)
    assert now.count("<svg") == 3
    assert status["prometheus"]["url"] in now and status["alertmanager"]["url"] in now

    dashboard.act(here, action="incident", scenario="cache-off", runner="scripted")
    run = forge.await_event("opened")
    dashboard.act(here, action="stop")
    assert dashboard.page(f"{here}/output").endswith("[exit code 130]\n")
    assert "Interrupted" in dashboard.page(f"/runs/{run.name}")


@pytest.mark.extended
@pytest.mark.sandbox
def test_taking_the_page_grades_a_fix_that_is_already_submitted(
    forge, dashboard, shop, monkeypatch
):
    monkeypatch.setenv("FORGE_HOME", str(forge.home))
    for verb in ("up", "arm"):
        forge(verb, shop, expect=0)
    forge("agent", shop, stdin=f"{MEND}; submit", expect=0)
    here = f"/stacks/{locate(str(shop)).key}"
    dashboard.act(here, action="take", scenario="cache-off", runner="scripted")
    assert "PASSED" in dashboard.page(f"{here}/output") and len(forge.runs()) == 1
