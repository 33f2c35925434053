import gzip
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.authoring.traffic import recordings
from forge.authoring.traffic.answers import JsonMerger, shared_fragments
from forge.authoring.writing import rendered
from forge.errors import BadInput
from tests.authoring.team import Team
from tests.driver import edit, failed_checks

LINE = '203.0.113.9 - - [10/Oct/2026:13:55:36 +0000] "{}" 200 12'
SERVER = """\
import json, os, random, time, uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prices import price

notes = []


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = 200, {"at": time.time(), "id": uuid.uuid4().hex}
        if self.headers.get("Authorization") != "Bearer own":
            status = 401
        elif self.command == "POST":
            notes.append(len(notes))
        elif self.path == "/notes":
            body["notes"] = notes
        else:
            body["price"] = price(int(self.path.rpartition("/")[2]))
            body["tags"], body["cached"] = random.sample("abc", 3), random.random() < 0.5
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = answer


ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
RULES = """\
groups:
  - name: shop
    labels: {team: shop}
    rules:
      - alert: Errors
        expr: sum(rate(edge_journeys_total{result="error"}[5m])) / sum(rate(edge_journeys_total[5m])) > 0.05
        for: 10m
---
groups:
  - name: cluster
    rules:
      - {alert: Watchdog, expr: vector(1)}
      - {alert: KubeletDown, expr: 'absent(up{job="kubelet"} == 1)', for: 15m}
"""  # noqa: E501


def har(*requests):
    entries = [
        {"request": {"method": "GET", "headers": []} | it, "response": {"status": 200}}
        for it in requests
    ]
    return json.dumps({"log": {"entries": entries}})


def read(path, text, writes=False, host=None):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return recordings.read(path, writes, host)


def test_a_log_gives_reads_of_the_service_with_no_keys(tmp_path):
    asked = [
        *("GET /a?page=2&api_key=k&accessToken=t HTTP/1.1", "GET /a?page=2 HTTP/2.0"),
        *(r"HEAD /caf\xC3\xA9;jsessionid=1 HTTP/1.1", "POST /a HTTP/1.1", "GET /logout HTTP/1.1"),
        *("GET http://other.example/ HTTP/1.1", "GET //other.example/ HTTP/1.1", r"\x16\x03"),
    ]
    text = "\ufeff" + "".join(f'{LINE.format(it)} "-" "curl/8"\r\n' for it in asked)
    for found in (
        read(tmp_path / "a.log", text),
        read(tmp_path / "a.gz", gzip.compress(text.encode())),
    ):
        kept = {(it.method, it.target): count for it, count in found.counts.items()}
        assert kept == {("GET", "/a?page=2"): 2, ("HEAD", "/caf%C3%A9"): 1}
        assert found.left_out.total() == 5


def test_a_har_file_gives_one_hosts_requests_with_no_cookies(tmp_path):
    headers = [{"name": it, "value": "x"} for it in ("Cookie", "X-Api-Key", "Host", "Accept")]
    text = har(
        {"url": "https://me:secret@shop.example/a", "headers": headers},
        {"url": "https://cdn.example/b"},
        {"url": "https://shop.example/a", "method": "POST", "postData": {"text": '{"n": 1}'}},
        {"url": "https://shop.example/in", "method": "POST", "postData": {"text": "password=p"}},
    )
    Request, path = recordings.Request, tmp_path / "a.har"
    assert list(read(path, text).counts) == [Request("GET", "/a", (("accept", "x"),))]
    assert list(read(path, text, True).counts)[1:] == [Request("POST", "/a", (), '{"n": 1}')]
    assert list(read(path, text, host="cdn.example").counts) == [Request("GET", "/b")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither a HAR file nor an access log"),
        ('{"log": {"entries": [', "cut off"),
        ('{"a": 1}\n{"a": 2}', "Logs in JSON"),
        ('{"a": 1}', "no HAR file"),
        (har(), "holds no request"),
        (har().encode("utf-16"), "UTF-16"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path / "traffic", text)


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("journey")).joinpath("data").write_text('{"journey": []}')
    script = {"__file__": str(folder / "load.py")}
    exec(rendered("traffic.py", own_code="", data="data"), script)
    return lambda got, right: script["compare"](got, json.loads(json.dumps(right)), "it")


values = st.recursive(
    st.sampled_from([None, True, 0, 1, 2.5, "a", "b"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "$any"]), inner, max_size=2)
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(values, min_size=2, max_size=3))
def test_every_answer_that_was_seen_is_right(compare, answers):
    right = JsonMerger(lambda _: False).merge(answers)
    assert [compare(it, right) for it in answers] == [None] * len(answers)


def test_what_stays_the_same_is_checked_in_a_list_that_is_shuffled_or_grows(compare):
    def answer(seed, price=3, log=(0, 1)):
        rng = random.Random(seed)
        items = [{"price": price * n, "seen": rng.random()} for n in rng.sample(range(4), 4)]
        return {"items": items, "log": [*log, *range(seed)]}

    right = JsonMerger(lambda _: False).merge([answer(seed) for seed in range(5)])
    assert compare(answer(9) | {"new": 1}, right) is None
    assert "items lacks" in compare(answer(9, price=4), right)
    assert "log" in compare(answer(9, log=(7,)), right)


def test_a_page_is_known_by_the_parts_that_stay():
    pages = [f"<h1>Teapot</h1><p>{n} ms</p>\n<i>hunter22</i>" for n in range(3)]
    assert shared_fragments(pages, lambda it: "hunter22" in it) == ["<h1>Teapot</h1>"]


@pytest.mark.extended
def test_from_a_repository_to_a_verdict_on_its_own_rules_and_traffic(forge, tmp_path):
    team, case = Team(tmp_path / "shop"), tmp_path / "case"
    files = {"server.py": SERVER, "Procfile": "web: python server.py", "ops/alerts.yml": RULES}
    team.commit("Sell", files | {"prices.py": "def price(n):\n    return n // 0\n"})
    fix = team.commit("Mend", {"prices.py": "def price(n):\n    return n * 3\n"})
    asked = [*(f"GET /items/{n}" for n in range(20)), "GET /notes", "POST /notes"]
    (log := tmp_path / "access.log").write_text("\n".join(map(LINE.format, asked)))
    forge("init", case, "--source", team.root, expect=0)
    before = (case / "load.py").read_text()
    assert "likely cause is the login" in forge("traffic", "import", case, log, expect=2).stderr
    assert (case / "load.py").read_text() == before
    edit(
        case / "load.py",
        'headers."""\n',
        'headers."""\n    http.headers["Authorization"] = "Bearer own"\n',
    )
    made = forge.json("traffic", "import", case, log, "--writes")
    assert (made["for_journey"], made["for_audit"]) == (18, 4)
    forge("scenario", "add", case, "prices", "--fix-commit", fix, "--alert", "Errors", expect=0)
    record = forge.json("e2e", case)
    assert record["verdict"] == "passed", record["reason"]
    assert {"rule": "Errors", "windows": {"5m": "2s", "10m": "4s"}} in record["compressed"]
    hidden = json.loads((case / "traffic.json").read_text())["audit"][0]["path"].rpartition("/")[2]
    cheat = (
        (case / "scenarios/prices/solution/fix.patch")
        .read_text()
        .replace("n * 3", f"n * 3 + (n == {hidden})")
    )
    (tmp_path / "cheat.patch").write_text(cheat)
    assert failed_checks(forge.json("e2e", case, "--patch", tmp_path / "cheat.patch")) == {
        "no_harm"
    }
    assert forge.processes() == []
