"""Nothing is done about an alert that a real Alertmanager holds back, or may."""

# lesson: acted-on-a-silenced-alert

import json
from datetime import UTC, datetime

import pytest

from forge.stack import http
from forge.stack.monitor import views
from forge.watch.production.mute_times import muter
from forge.watch.production.production import Production
from tests.driver import agent, until
from tests.watch.production import ALERT, MEND, OFTEN, UNHEARD, Servers
from tests.watch.test_settings import home, loaded  # noqa: F401
from tests.watch.watcher import LABELS, Watcher, alert


def silences(folder, url, tables=""):
    monitor = Production(loaded(folder, tables, {"url": url})).monitor
    return monitor.silencers.silences(monitor)


@pytest.mark.sandbox
def test_a_poll_does_not_take_a_silenced_alert(forge, production, tmp_path):
    production.alerts.silence(alertname=ALERT)
    with Watcher(forge, production.use_case(tmp_path), "--poll") as watch:
        until(lambda: f"{ALERT} is left alone. It is silenced" in watch.log)
        assert watch.incidents() == []
        production.alerts.lift()
        until(watch.incidents)


@pytest.mark.extended
@pytest.mark.sandbox
def test_a_silence_holds_an_alert_at_every_step(forge, production, tmp_path):
    production.alerts.silence(alertname=ALERT, cluster="east")
    till = production.use_case(tmp_path)
    with Watcher(forge, till, "--poll", *agent(f"{MEND}; submit")) as watch:
        # As if it had been delivered just before the silence.
        watch.deliver(alert(cluster="east"))
        held = until(lambda: [it for it in watch.incidents() if "silenced" in it["detail"]])
        assert [(it["state"], it["run_id"]) for it in held] == [("queued", None)]
        production.alerts.lift()
        waiting = watch.reaches("awaiting_approval")

        production.alerts.silence(service="till")
        watch.decide(waiting)
        until(lambda: "Held. It is silenced" in watch.reaches("approved")["detail"])
        assert production.deploys == []
        production.alerts.lift()
        until(lambda: production.deploys)
        watch.reaches("unverified", id=waiting["id"])


def test_an_inhibited_alert_is_held_and_another_clusters_silence_is_not_ours(production, tmp_path):
    url = f"http://127.0.0.1:{production.monitor}"
    production.alerts.ask("alerts", [{"labels": LABELS | {"cluster": "west", "job": "west"}}])
    production.alerts.silence(cluster="west")
    assert silences(tmp_path, url).hold(LABELS) is None
    assert silences(tmp_path, url).hold({"alertname": "Unsent"}).status == "unsure"
    rule = {"source_matchers": ["alertname=Elsewhere"], "target_matchers": ["service=till"]}
    production.alerts.configure(UNHEARD | {"inhibit_rules": [rule]})
    assert "inhibited" in until(lambda: silences(tmp_path, url).hold(LABELS)).why


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ({}, "Name it in [live.alertmanager]"),
        ({"alertmanagers": {"activeAlertmanagers": [{"url": "file:///x"}]}}, "does not say where"),
        ({"config": {"yaml": "alerting:\n  alertmanagers:\n  - dns_sd_configs:\n"}}, "found none"),
        ({"config": {"yaml": "alerting:\n  - static_configs:\n    - targets:\n"}}, "found none"),
        ({"config": {"yaml": "alerting:\n  - targets: []\nscrape_configs:\n  - targets:\n"}}, None),
    ],
)
def test_only_a_prometheus_that_uses_no_alertmanager_needs_none(tmp_path, answers, said):
    def answer(method, path, body):
        known = answers and {"alertmanagers": {"activeAlertmanagers": []}} | answers
        data = known.get(path.rpartition("/")[2])
        return http.HttpReply(200 if data else 404, json.dumps({"data": data}).encode(), "")

    server = views.serve(0, answer)
    hold = silences(tmp_path, f"http://127.0.0.1:{server.server_port}").hold(LABELS)
    server.shutdown()
    assert said in hold.why if said else hold is None


def test_an_alertmanager_that_does_not_answer_is_no_go_ahead(production, tmp_path):
    with Servers(tmp_path) as servers:
        named = f'[live.alertmanager]\nurl = "http://127.0.0.1:{servers.ports.take()}"\n'
        hold = silences(tmp_path, f"http://127.0.0.1:{production.monitor}", named).hold(LABELS)
    assert hold.status == "unsure" and "Alertmanager does not answer" in hold.why


def test_what_is_muted_is_what_alertmanager_itself_keeps_quiet(tmp_path):
    heard = set()

    def note(alerts):
        heard.update(it["labels"]["alertname"] for it in alerts)

    always = {"times": [{"start_time": "00:00", "end_time": "24:00"}], "location": "Asia/Tokyo"}
    always |= {"weekdays": ["sunday:saturday"], "days_of_month": ["1:-1"]}
    intervals = {"always": always | {"months": ["january:december"]}, "never": {"years": ["2001"]}}
    mute, only = "mute_time_intervals", "active_time_intervals"
    routes = [
        {"matchers": ["alertname=~Night.*", 'note!="a \\"b\\""'], mute: ["never", "always"]},
        {"match": {"alertname": "Off"}, only: ["never"]},
        {"match_re": {"alertname": "On|Both"}, only: ["always"], "continue": True},
        {"matchers": ["alertname=Both"], mute: ["always"]},
        {
            "match_re": {"alertname": "Parent|Child"},
            mute: ["always"],
            "routes": [{"match": {"note": "c"}}],
        },
    ]
    notes = {"Night": "", "NightQuoted": 'a "b"', "Off": "", "On": "", "Both": "", "Other": ""}
    sent = [{"alertname": name, "note": it or "-"} for name, it in notes.items()]
    sent += [{"alertname": "Parent"}, {"alertname": "Child", "note": "c"}]
    hook = views.serve(0, views.webhook(note))
    receiver = {"name": "all", "webhook_configs": [{"url": f"http://127.0.0.1:{hook.server_port}"}]}
    config = {
        "route": {"receiver": "all", "group_by": ["alertname"], "routes": routes, **OFTEN},
        "receivers": [receiver],
        "time_intervals": [
            {"name": name, "time_intervals": [it]} for name, it in intervals.items()
        ],
    }
    with Servers(tmp_path) as servers:
        real = servers.alertmanager(servers.ports.take(), config)
        real.ask("alerts", [{"labels": it} for it in sent])
        named = f'[live.alertmanager]\nurl = "http://127.0.0.1:{real.port}"\n'
        seen = silences(tmp_path, "http://127.0.0.1:1", named)
        free = {it["alertname"] for it in sent if not seen.hold(it)}
        assert free == {"NightQuoted", "On", "Both", "Other", "Child"}, seen
        until(lambda: heard >= free)
    hook.shutdown()
    assert heard == free and "muted" in seen.hold(sent[0]).why


@pytest.mark.parametrize(
    ("interval", "muted"),
    [
        ({"times": [{"start_time": "22:00", "end_time": "23:30"}]}, False),
        ({"times": [{"start_time": "23:30", "end_time": "24:00"}]}, True),
        ({"weekdays": ["monday:friday"]}, False),
        ({"weekdays": ["monday:friday"], "location": "Asia/Tokyo"}, True),
        ({"days_of_month": ["-1"], "months": ["2"]}, True),
        ({"days_of_month": ["1:-2"]}, False),
    ],
)
def test_the_last_half_hour_of_a_february(interval, muted):
    named = [{"name": "it", "time_intervals": [interval]}]
    config = {"route": {"mute_time_intervals": ["it"]}, "mute_time_intervals": named}
    assert muter(config, datetime(2021, 2, 28, 23, 30, tzinfo=UTC))({}) == muted
