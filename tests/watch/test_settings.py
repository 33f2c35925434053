"""The [live] table, and the way to a Prometheus that is behind TLS and a password."""

import base64
import json
import subprocess

import pytest

from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.stack import http
from forge.stack.monitor import views
from forge.usecase.live.loading import load_live
from forge.usecase.locate import locate
from forge.watch.incident import LiveIncident
from forge.watch.production.production import Production
from tests.driver import edit, until
from tests.watch.production import ALERT, STACK, Servers, toml

LEAST = {"repository": ".", "revision": ["true"], "alive": "up"}
UNDOABLE = {"deploy": ["true"], "rollback": ["true"]}
# "sesame", hashed with bcrypt at its lowest cost.
HASHED = "$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path / "home"))


def loaded(folder, tables="", server=None, **keys):
    server = toml({"url": "http://127.0.0.1:1"} | (server or {}))
    text = f"{STACK}{toml(LEAST | keys)}[live.prometheus]\n{server}{tables}"
    (folder / "stack.toml").write_text(text)
    return load_live(locate(str(folder)))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"alive": None}, "alive is missing"),
        ({"alive": "rate("}, "live.alive: not valid PromQL"),
        ({"deploy": ["true"]}, "deploy goes with rollback"),
        ({"rollbak": ["true"]}, 'Did you mean "rollback"'),
        ({"tables": '[live.alertmanager]\nurl = "http://a"', "silences": False}, "no effect"),
        ({"tables": '[live.alertmanager]\nurl = "https://a"\nca_file = "x"'}, "alertmanager.ca_f"),
        ({"probe": True}, r"needs a \[live.load\]"),
        ({"revision": "git rev-parse HEAD"}, "a list of words"),
        ({"logs": ["logs", "{instance}"]}, "live.logs: {instance} is no placeholder"),
        ({"logs": ["logs", "{service}"]}, "only ever one of `services`"),
        ({"sustained_clear_seconds": 20}, "proves nothing"),
        ({"repository": "nowhere"}, "live.repository: there is no folder"),
        ({"tables": "[live.unasked]\nA = [3]", **UNDOABLE}, "list the tiers"),
        ({"server": {"url": "http://me:pw@127.0.0.1"}}, "only the scheme, host"),
        ({"server": {"username": "me"}}, "username goes with password"),
        ({"server": {"bearer_tokn": "x"}}, 'Did you mean "bearer_token"'),
        ({"tables": '[services.db]\ncommand = ["x"]\nready = "tcp"\nthird_party = true'}, "no eff"),
    ],
)
def test_a_mistake_is_named(tmp_path, keys, said):
    with pytest.raises(BadInput, match=said):
        loaded(tmp_path, **keys)


def test_the_users_checkout_is_not_the_home_by_default(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORGE_HOME")
    with pytest.raises(BadInput, match="would go into your checkout"):
        Production(loaded(tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == [".git", "stack.toml"]


def test_which_alerts_are_taken_and_what_one_deploy_covers(tmp_path):
    keys = {"services": ["a", "b"], "service_label": "job", "alerts": ["Till*"], **UNDOABLE}
    together = loaded(tmp_path, **keys).spec.live
    apart = loaded(tmp_path, **keys | {"deploy": ["deploy", "{service}"]}).spec.live
    labels = [{"job": "a"}, {}, {"job": "c"}, {"job": "a", "role": "ambient"}, {"alertname": "X"}]
    for live, taken in ((together, [0, 1]), (apart, [0])):
        assert [n for n, it in enumerate(labels) if live.takes({"alertname": ALERT} | it)] == taken
    assert (together.unit_of({"job": "b"}), apart.unit_of({"job": "b"})) == ("", "b")


def test_a_drills_file_may_be_live_too_and_its_ci_gets_what_it_names(shop, tmp_path):
    edit(shop / "stack.toml", "[ci]\n", '[ci]\nenv = { STOCK = "{url:stock}" }\n')
    with (shop / "stack.toml").open("a") as file:
        file.write(f'[live]\n{toml(LEAST)}prometheus.url = "http://127.0.0.1:1"\n')
    assert load_use_case(str(shop)).scenarios
    assert load_live(locate(str(shop))).spec.ci.services == ["stock"]
    with pytest.raises(BadInput, match="for `forge watch` alone"):
        load_use_case(loaded(tmp_path).location)


def test_a_rotated_token_is_sent_and_a_stale_rule_is_not_quiet(tmp_path):
    """A stand-in, since Prometheus leaves bearer tokens to a proxy in front of it."""
    rule = {"name": ALERT, "health": "ok", "alerts": [], "lastEvaluation": "2020-01-01T00:00:00Z"}
    body = json.dumps({"data": {"groups": [{"interval": 60, "rules": [rule]}]}}).encode()
    server, sent = views.serve(0, lambda *_: http.HttpReply(200, body, "")), []
    server.RequestHandlerClass.log_request = lambda self, *_: sent.append(
        (self.path.partition("/api")[0], self.headers["Authorization"])
    )
    (token := tmp_path / "token").write_text("first\n")
    url = f"http://127.0.0.1:{server.server_port}/behind/"
    site = Production(loaded(tmp_path, server={"url": url, "bearer_token_file": "token"}))
    site.monitor.view()
    token.write_text("second\r\n")
    seen = site.monitor.view().of(LiveIncident("id", {"alertname": ALERT}, 0, 0), site.live)
    server.shutdown()
    assert sent == [("/behind", "Bearer first"), ("/behind", "Bearer second")]
    assert seen.status == "unsure" and "last evaluated" in seen.detail


def test_a_real_prometheus_behind_tls_and_a_password(forge, tmp_path, monkeypatch):
    key, certificate, web = (tmp_path / name for name in ("key.pem", "ca.pem", "web.yml"))
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=t"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *more], check=True, capture_output=True)
    tls = {"cert_file": str(certificate), "key_file": str(key)}
    web.write_text(json.dumps({"tls_server_config": tls, "basic_auth_users": {"me": HASHED}}))
    with Servers(tmp_path) as servers:
        rules = [{"alert": ALERT, "expr": "vector(1)"}]
        servers.prometheus(port := servers.ports.take(), rules, f"--web.config.file={web}")
        right = {"url": f"https://127.0.0.1:{port}", "ca_file": "ca.pem", "username": "me"}
        right["password"] = "{env:WORD}"

        def view(**changed):
            return Production(loaded(tmp_path, server=right | changed, alive="1")).monitor.view()

        monkeypatch.setenv("WORD", "sesame")
        until(lambda: list(view().firing()))
        assert "401" in view(password="other").blind
        assert "CERTIFICATE_VERIFY_FAILED" in view(ca_file=None).blind
        assert view().blind is None
        said = forge("doctor", tmp_path, expect=1, WORD="sesame").stdout
    assert f"Forge would take {ALERT} now" in said and "alertmanager" not in said
    assert "MISSING  live revision" in said and "must print one commit" in said
    assert "sesame" not in said and base64.b64encode(b"me:sesame").decode() not in said
