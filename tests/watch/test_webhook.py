"""The webhook and the store behind it, over real HTTP."""

import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

from forge.errors import BadInput
from forge.watch.incident import State
from forge.watch.intake import store as storing
from forge.watch.intake import webhook
from forge.watch.intake.store import Store
from tests.driver import until
from tests.watch.production import moment
from tests.watch.watcher import alert

EARLIER, LATER = moment(-600), moment(-60)


class Hook:
    def __init__(self, store, port):
        self.store, self.port = store, port

    def ask(self, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("GET" if body is None else "POST", path, body, headers)
        with connection.getresponse() as reply:
            return reply.status, reply.read().decode()

    def post(self, *alerts, **headers):
        return self.ask("/alerts", json.dumps({"version": "4", "alerts": alerts}), **headers)[0]

    def end(self, state):
        (incident,) = self.store.unfinished()
        return self.store.change(incident, state=state, ending=state)


@contextmanager
def serving(folder, token=""):
    store = Store(folder / "incidents.sqlite")
    hook = webhook.Webhook(store, lambda labels: "skip" not in labels, token, lambda: True)
    with webhook.listen("0", bool(token)) as listener, hook.serving(listener):
        yield Hook(store, listener.getsockname()[1])


@pytest.fixture
def hook(tmp_path):
    with serving(tmp_path) as served:
        yield served


def test_deliveries_at_once_make_one_incident_for_each_alert(hook):
    with ThreadPoolExecutor(8) as pool:
        codes = pool.map(lambda n: hook.post(alert(since=EARLIER, item=str(n % 5))), range(100))
    assert set(codes) == {200}
    incidents = json.loads(hook.ask("/incidents")[1])
    assert [(it["state"], it["deliveries"]) for it in incidents] == [("queued", 20)] * 5
    metrics = hook.ask("/metrics")[1]
    assert 'forge_watch_alerts_total{fate="opened"} 5\n' in metrics
    assert 'forge_watch_incidents{state="queued"} 5\n' in metrics


def test_each_alert_of_a_group_has_its_own_status(hook):
    assert hook.post(alert("resolved", item="1"), alert(item="2"), alert(skip="yes")) == 200
    assert [it.labels["item"] for it in hook.store.listed()] == ["2"]
    hook.post(alert("resolved", item="2"))
    assert [it.state for it in hook.store.listed()] == ["queued"]


def test_only_a_later_start_opens_another(hook):
    hook.post(alert(since=EARLIER))
    hook.end(State.ESCALATED)
    hook.post(alert(since=EARLIER), alert("resolved", since=EARLIER), alert(since=EARLIER))
    assert hook.store.unfinished() == hook.store.echoed() == []
    hook.post(alert(since=LATER))
    assert len(hook.store.listed()) == 2


def test_a_repeat_after_a_recovery_is_left_for_prometheus_to_judge(hook):
    hook.post(alert(since=EARLIER))
    ended = hook.end(State.MENDED)
    hook.post(alert(since=EARLIER))
    assert [it.id for it in hook.store.echoed()] == [ended.id] and not hook.store.unfinished()
    hook.store.follow_up(ended, reopen=True)
    assert len(hook.store.unfinished()) == 1 and hook.store.echoed() == []


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff\xfe",
        b"[]",
        b'{"alerts": {}}',
        b'{"alerts": [{"labels": {"alertname": "A"}}]}',
        b'{"alerts": [{"status": "firing", "labels": {"alertname": 1}}]}',
        b'{"alerts": [{"status": "firing", "labels": {"alertname": "\\ud800"}}]}',
        b'{"alerts": [{"status": "firing", "labels": {"alertname": "A"}, "startsAt": "soon"}]}',
        b"[" * 10_000,
        b'{"alerts": [], "x": ' + b"[" * 2000 + b"]" * 2000 + b"}",
    ],
    ids=range(10),
)
def test_a_malformed_body_is_400(hook, body):
    status, said = hook.ask("/alerts", body)
    assert (status, hook.store.listed()) == (400, []) and "Not an Alertmanager" in said


def test_many_wrong_values_make_one_error():
    wrong = {"status": "firing", "labels": dict.fromkeys(map(str, range(1000)), 1)}
    with pytest.raises(ValueError, match=r"^1 validation error"):
        webhook._Delivery.model_validate({"alerts": [wrong] * 1000})


def test_the_size_limit_is_exact_with_or_without_a_length(hook):
    body = b'{"alerts": []}'.ljust(webhook.MAX_BODY_BYTES)
    assert hook.ask("/alerts", body)[0] == 200
    assert hook.ask("/alerts", body + b" ")[0] == 413
    assert hook.ask("/alerts", iter([body, b" "]))[0] == 413


def test_too_many_open_incidents_is_503_until_one_ends(hook, monkeypatch):
    monkeypatch.setattr(storing, "MAX_OPEN", 1)
    assert [hook.post(alert(since=EARLIER, item=it)) for it in "aba"] == [200, 503, 200]
    hook.end(State.CLEARED)
    assert hook.post(alert(item="b")) == 200


def test_too_many_deliveries_under_way_is_503(hook):
    head = f"POST /alerts HTTP/1.1\r\nHost: localhost\r\nContent-Length: {webhook.MAX_BODY_BYTES}"
    slow = [socket.create_connection(("127.0.0.1", hook.port)) for _ in range(4)]
    for sender in slow:
        sender.sendall(f"{head}\r\n\r\n".encode())
    until(lambda: hook.post() == 503)
    for sender in slow:
        sender.close()
    until(lambda: hook.post() == 200)


def test_what_cannot_be_stored_is_not_accepted(hook, tmp_path):
    sqlite3.connect(tmp_path / "incidents.sqlite").execute("DROP TABLE incidents")
    assert hook.post(alert()) == hook.ask("/healthz")[0] == 503


def test_a_token_guards_all_but_health(tmp_path):
    with serving(tmp_path, "sesame") as hook:
        wrong = [{}, {"Authorization": "Bearer sesam"}, {"Authorization": "Basic sesame"}]
        assert [hook.post(alert(), **headers) for headers in wrong] == [401] * 3
        assert [hook.ask(it)[0] for it in ("/incidents", "/metrics", "/healthz")] == [401, 401, 200]
        assert hook.store.listed() == []
        assert hook.post(alert(), Authorization="Bearer sesame") == 200


def test_with_no_token_it_is_for_this_machine_alone(hook):
    assert hook.post(alert(), Origin="http://127.0.0.1:1") == 403
    assert hook.ask("/incidents", Host="till.example")[0] == 403
    with pytest.raises(BadInput, match="Set FORGE_WATCH_TOKEN"):
        webhook.listen("0.0.0.0:0", has_token=False)


def test_an_empty_token_is_no_token_to_run_without(monkeypatch):
    monkeypatch.setenv("FORGE_WATCH_TOKEN", "")
    with pytest.raises(BadInput, match="is empty"):
        webhook.token()


def test_a_store_from_a_later_forge_is_refused(tmp_path):
    sqlite3.connect(path := tmp_path / "incidents.sqlite").execute("PRAGMA user_version = 3")
    with pytest.raises(BadInput, match="store_version 3"):
        Store(path)
