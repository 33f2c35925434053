import http.client

import pytest

from forge.agents import egress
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
