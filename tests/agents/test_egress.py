import http.client
from contextlib import closing

import pytest

from forge.agents import egress
from tests.driver import until
from tests.model.server import Response, serving


@pytest.mark.parametrize("tunnel", [False, True])
def test_the_proxy_reaches_the_named_host_and_no_other(tunnel):
    def get(proxy, server):
        connection = http.client.HTTPConnection("127.0.0.1", proxy, timeout=10)
        if tunnel:
            connection.set_tunnel("127.0.0.1", server.server_port)
        try:
            connection.request("GET", "/x" if tunnel else f"{server.origin}/x")
            return str(connection.getresponse().status)
        except OSError as error:
            return str(error)
        finally:
            connection.close()

    with (
        serving(lambda request: Response("named")) as named,
        serving(lambda request: Response("other")) as other,
        egress.proxy([("127.0.0.1", named.server_port)]) as proxy,
    ):
        assert get(proxy, named) == "200" and "403" in get(proxy, other)
    assert [request.path for request in named.requests] == ["/x"] and other.requests == []


def post(port, url="/"):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("POST", url, "{}")
        return connection.getresponse().status


def test_only_the_latest_answer_is_trouble():
    statuses, contacts = iter([529, 200]), egress.Contacts()
    with (
        serving(lambda request: Response("", next(statuses))) as server,
        egress.forwarder(server.server_port, contacts) as port,
    ):
        assert post(port) == 529 and "answered HTTP 529" in contacts.trouble(60)
        assert not contacts.served
        assert post(port) == 200 and not contacts.trouble(0) and contacts.served
    with egress.forwarder(server.server_port, contacts) as port, pytest.raises(ConnectionError):
        post(port)
    assert "could not be reached" in until(lambda: contacts.trouble(60))


def test_this_machines_own_proxy_is_used_with_its_password(monkeypatch):
    contacts, hosts = egress.Contacts(), [("model.test", 80), ("model.test", 443)]
    with serving(lambda request: Response("")) as outer, egress.proxy(hosts, contacts) as port:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://me:p%40ss@127.0.0.1:{outer.server_port}")
        monkeypatch.setenv("no_proxy", "other.test")
        assert post(port, "http://model.test/v1") == 200
        assert post(port, "http://elsewhere.test/v1") == 403
        tunnel = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        tunnel.set_tunnel(*hosts[1])
        with pytest.raises(OSError, match="502"):
            tunnel.connect()
    (request,) = outer.requests
    assert request.path == "http://model.test:80/v1"
    assert request.headers["proxy-authorization"] == "Basic bWU6cEBzcw=="
    assert "this machine's proxy answered HTTP/1.1 501" in contacts.trouble(60)
    assert contacts.refused == {"elsewhere.test:80"}
