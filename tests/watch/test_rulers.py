"""Lists of rules in the shapes that other rulers give them. A real vmalert, and stand-ins."""

import json
import subprocess
from contextlib import ExitStack

import pytest

from forge.errors import CannotJudge
from forge.stack import http
from forge.stack.ports import Ports
from forge.watch.incident import LiveIncident
from forge.watch.production.monitor import LiveMonitor
from forge.watch.production.production import Production
from tests import packages
from tests.driver import until
from tests.watch.production import moment
from tests.watch.test_settings import home, loaded  # noqa: F401
from tests.watch.test_triage import LIVE

FIRING = {"state": "firing", "labels": {"alertname": "A"}}


def page(*rules, **more):
    sound = {"name": "A", "type": "alerting", "health": "ok", "lastEvaluation": moment()}
    groups = [{"rules": None}, {"interval": 3600, "rules": [sound | it for it in rules]}]
    return {"status": "success", "data": {"groups": groups, **more}}


def monitor(*answers):
    def send(path, form):
        answer = answers[-1 if "next_token=more" in path else 0]
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        return http.HttpReply(200, body, "")

    return LiveMonitor(send, LIVE, None, "A")


def seen(monitor, name="A"):
    return monitor.view().of(LiveIncident("id", {"alertname": name}, 0, 0), LIVE)


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        ([page({"state": "inactive"})], "quiet"),
        ([page({"alerts": None})], "quiet"),
        ([page({}, {"name": "Theirs", "alerts": 1})], "quiet"),
        ([page({"name": "B"}, groupNextToken="more"), page({})], "quiet"),
        ([page({}, nextToken="more"), page({"alerts": [FIRING]})], "firing"),
        ([page({"alerts": [FIRING | {"annotations": None, "activeAt": None}]})], "firing"),
        ([page({"type": "recording"}, {"name": "B"})], "unknown"),
        ([page({"state": "firing"})], "unsure"),
        ([page({"alerts": [FIRING | {"state": "Alerting"}]})], "unsure"),
        ([page({"lastEvaluation": "0001-01-01T00:00:00Z"})], "unsure"),
        ([page({}) | {"warnings": ["a ruler did not answer"]}], "unsure"),
        ([page({}, groupNextToken="more")], "unsure"),
        ([{"status": "error", "data": None}], "unsure"),
        ([{"data": {"groups": None}}], "unsure"),
        ([{"data": []}], "unsure"),
    ],
)
def test_a_rule_is_quiet_only_where_its_ruler_says_so(answers, status):
    assert seen(monitor(*answers)).status == status
    if status == "quiet":
        assert monitor(*answers).evaluation().alerts == []
    elif status != "firing":
        with pytest.raises(CannotJudge):
            monitor(*answers).evaluation()


def test_a_reply_past_a_limit_is_named():
    assert "nested more than 100" in seen(monitor(b"[" * 2000 + b"]" * 2000)).detail
    assert "over 32 MB" in seen(monitor(b" " * http.MAX_REPLY_BYTES)).detail
    with pytest.raises(CannotJudge, match="cannot be read"):
        monitor({"data": {"resultType": "vector", "result": [1]}}).query("up")


@pytest.mark.extended
def test_a_real_vmalert(tmp_path):
    programs = packages.unpacked("victoria-metrics", ["victoria-metrics"], "victoria-metrics")
    rules = [{"alert": "Quiet", "expr": "vector(1) > 2"}, {"alert": "Loud", "expr": "vector(1)"}]
    group = {"name": "all", "interval": "1s", "rules": rules}
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [group]}))
    with Ports() as ports, ExitStack() as running:
        base, ruler = (f"127.0.0.1:{ports.take()}" for _ in range(2))
        for name, address, flags in (
            ("victoria-metrics", base, f"-storageDataPath=data -vmalert.proxyURL=http://{ruler}"),
            (
                "vmalert",
                ruler,
                f"-rule=rules.yml -datasource.url=http://{base} -notifier.url=http://{base}",
            ),
        ):
            argv = [programs / "usr/bin" / name, f"-httpListenAddr={address}", *flags.split()]
            running.callback(running.enter_context(subprocess.Popen(argv, cwd=tmp_path)).kill)
        real = Production(
            loaded(tmp_path, server={"url": f"http://{base}"}, silences=False)
        ).monitor
        until(
            lambda: (seen(real, "Loud").status, seen(real, "Quiet").status) == ("firing", "quiet")
        )
        assert [it.name for it in real.about("Quiet").evaluation().alerts] == ["Loud"]
