"""A stack's router, between real clients and servers on loopback."""

import http.client
import json
import os
import socket
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer

import psutil
import pytest

from forge.stack import processes
from forge.stack.addresses import Addresses
from forge.stack.layout import Layout
from forge.stack.links.control import Links
from forge.stack.links.link import Call, Spoiling
from forge.stack.ports import Ports
from forge.stack.runtimes.runtime import InstanceId
from tests.driver import until


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self.path)
        body = body or str(self.server.server_port).encode()
        self.send_response(404 if "missing" in self.path else 200)
        if self.path == "/chunked":
            self.send_header("Transfer-Encoding", "chunked")
            body = b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
        elif self.path == "/until-closed":
            self.close_connection = True
        else:
            self.send_header("Content-Length", len(body))
        if self.headers.get("Connection") == "close":
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    do_GET = do_POST = do_HEAD = answer

    def log_message(self, *_):
        pass


class Echo(BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            self.request.sendall(b"hello\n")
            while piece := self.request.recv(65536):
                self.request.sendall(piece)
            self.request.sendall(b"bye\n")


class Stack:
    def __init__(self, links, at, servers):
        self.links, self.at, self.servers = links, at, servers

    def client(self, caller="api", callee="web", timeout=20):
        port = self.at.entrances[caller, callee]
        return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=timeout))

    def raw(self, callee="echo"):
        return socket.create_connection(("127.0.0.1", self.at.entrances["api", callee]), 20)

    def ask(self, path="/", method="GET", **options):
        with self.client(**options) as client:
            return ask(client, path, method)

    def spoil(self, *how, callee="web", seed=1, **more):
        self.links.spoil([("api", callee, Spoiling(*how, **more))], seed)

    def statuses(self, caller="api"):
        (link,) = (it for it in self.links.counts() if it["caller"] == caller)
        return {route: it["statuses"] for route, it in link["routes"].items()}


def ask(client, path, method="GET", body=None):
    client.request(method, path, body)
    reply = client.getresponse()
    return reply.status, reply.read()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    (layout := Layout(tmp_path_factory.mktemp("links"))).live.mkdir()
    with Ports() as ports, tempfile.TemporaryDirectory() as short:
        services = {name: ports.take() for name in ("web", "echo", "pair", "dead")}
        instances = {"pair": [(port, port) for port in (ports.take(), ports.take())]}
        at = Addresses(services, services, 0, 0, 0, 0, 0, instances=instances)
        pairs = [("api", callee) for callee in services] + [("worker", "web")]
        at = at.linked(pairs, f"{short}/router", ports)
        webs = services["web"], *(port for port, _ in instances["pair"])
        servers = [ThreadingHTTPServer(("127.0.0.1", port), Web) for port in webs]
        servers.append(ThreadingTCPServer(("127.0.0.1", services["echo"]), Echo))
        for server in servers:
            server.daemon_threads, server.handle_error = True, lambda *_: None
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        (links := Links(layout, at)).open()
        yield Stack(links, at, servers)
        processes.stop_all(layout.processes)
        for server in servers:
            server.shutdown()
            server.server_close()
    assert (layout.own_logs / "router.log").read_text() == ""


@pytest.fixture
def stack(running):
    running.links.spoil([], 0)
    running.links.begin(["web"])
    for server in running.servers:
        server.seen = []
    return running


def test_each_caller_has_its_own_counts_by_route(stack):
    with stack.client() as client:
        for method, path in [("GET", "/v2/books/7?x=1"), ("HEAD", "/"), ("GET", "/chunked")] * 2:
            assert ask(client, path, method)[0] == 200
        assert ask(client, "/v2/books/a91f/missing")[0] == 404
    assert stack.ask("/until-closed", caller="worker")[0] == 200

    assert stack.statuses() == {
        **dict.fromkeys(("GET /v2/books/{id}", "HEAD /", "GET /chunked"), {"200": 2}),  # noqa: RUF024
        "GET /v2/books/{id}/missing": {"404": 1},
    }
    assert until(lambda: stack.statuses("worker")) == {"GET /until-closed": {"200": 1}}


def test_a_write_whose_answer_is_lost_was_carried_out(stack):
    stack.spoil("lost answers", route="P*")
    with stack.client() as client, pytest.raises(ConnectionError):
        client.request("POST", "/charges", b"1", {"Idempotency-Key": "k1"})
        client.getresponse()
    ((*_, call),) = until(stack.links.calls)
    assert (call.status, call.key, stack.servers[0].seen) == (200, "k1", ["/charges"])
    assert stack.ask()[0] == 200


def test_calls_are_recorded_only_when_asked_and_large_ones_cross_whole(stack):
    large = os.urandom(5 << 20)
    with stack.client() as client:
        assert ask(client, "/charges?try=1", "POST", large) == (200, large)
        ask(client, "/chunked")
    first, second = (call for *_, call in stack.links.calls())
    assert (first.method, first.target, first.status) == ("POST", "/charges?try=1", 200)
    assert first.request.encode("latin-1") == large[:65536]
    assert second.target == "/chunked"

    stack.links.begin()
    stack.ask()
    assert stack.links.calls() == [] and stack.statuses() == {"GET /": {"200": 1}}


def test_what_is_no_http_crosses_untouched_to_its_end(stack):
    with stack.raw() as raw:
        assert raw.recv(6) == b"hello\n"
        raw.sendall(b"\0\1 GET / HTTP/1.1\r\n")
        raw.shutdown(socket.SHUT_WR)
        assert raw.makefile("rb").read() == b"\0\1 GET / HTTP/1.1\r\nbye\n"
    (link,) = stack.links.counts()
    assert (link["connections"], link["bytes_sent"], link["routes"]) == (1, 19, {})


def test_a_caller_that_reads_nothing_is_held_back_and_holds_up_nobody(stack):
    with stack.raw() as stalled:
        stalled.settimeout(1)
        with pytest.raises(TimeoutError):
            stalled.sendall(bytes(200 << 20))
        assert stack.ask()[0] == 200
        assert psutil.Process(stack.links.router.popen.pid).memory_info().rss < 100 << 20


def test_a_callee_that_is_not_there_resets(stack):
    with pytest.raises(ConnectionError):
        stack.ask(callee="dead")


def test_a_share_of_errors_follows_the_seed_and_spares_other_callers_and_routes(stack):
    def statuses(seed):
        stack.spoil("errors", 0.5, status=429, route="POST /charges*", seed=seed)
        return [stack.ask("/charges/1", "POST")[0] for _ in range(40)]

    first = statuses(1)
    assert set(first) == {200, 429} and len(stack.servers[0].seen) == first.count(200)
    assert stack.statuses()["POST /charges/{id}"] == {str(it): first.count(it) for it in (200, 429)}
    assert first == statuses(1) != statuses(2)
    assert {stack.ask("/charges/1")[0] for _ in range(10)} == {200}
    assert {stack.ask("/charges/1", "POST", caller="worker")[0] for _ in range(10)} == {200}


def test_a_reshaped_answer_has_other_keys_and_the_same_values(stack):
    sent = {"holder": {"id": 1, "roles": ["a", "b"]}, "note": '{"kept": 1}'}
    stack.spoil("reshapes", route="POST /keys")
    with stack.client() as client:

        def echoed(path):
            client.request("POST", path, json.dumps(sent))
            return json.load(client.getresponse())

        assert echoed("/keys") == {"Holder": {"Id": 1, "Roles": ["a", "b"]}, "Note": sent["note"]}
        assert echoed("/other") == sent


def test_a_delay_holds_each_request_of_a_connection_that_was_open_before(stack):
    with stack.client() as client, stack.raw() as raw:
        ask(client, "/"), raw.recv(6)
        stack.links.spoil(
            [("api", it, Spoiling("delay", seconds=0.2)) for it in ("web", "echo")], 0
        )
        for exchange in [lambda: ask(client, "/"), lambda: raw.send(b"x") and raw.recv(1)] * 2:
            began = time.monotonic()
            assert exchange() and time.monotonic() - began >= 0.19


def test_a_reset_and_a_hang_keep_the_request_from_the_callee(stack):
    stack.spoil("resets")
    with pytest.raises(ConnectionResetError):
        stack.ask("/reset")
    stack.spoil("hang")
    with pytest.raises(TimeoutError):
        stack.ask("/hang", timeout=0.2)
    with stack.client() as waiting:
        waiting.request("GET", "/mended")
        until(lambda: stack.links.counts()[0]["bytes_sent"] > 200)
        stack.links.spoil([], 0)
        with pytest.raises(ConnectionResetError):
            waiting.getresponse()
    assert stack.ask()[0] == 200 and stack.servers[0].seen == ["/"]
    assert until(lambda: stack.statuses().get("GET /hang")) == {"0": 1}


def test_instances_take_turns_even_for_a_caller_that_keeps_its_connection(stack):
    ports = [str(port).encode() for port, _ in stack.at.instances["pair"]]
    for number in (1, 2):
        stack.links.route(InstanceId("pair", number), True)
    with stack.client(callee="pair") as client:
        assert sorted(ask(client, "/")[1] for _ in range(4)) == sorted(ports * 2)
        stack.links.route(InstanceId("pair", 1), False)
        assert {ask(client, "/")[1] for _ in range(4)} == {ports[1]}


def test_no_connection_is_left_behind(stack):
    router = psutil.Process(stack.links.router.popen.pid)
    before = router.num_fds()
    for how in ("delay", "errors", "resets", "hang"):
        stack.spoil(how, 0.5, 0.01)
        for _ in range(8):
            with suppress(OSError):
                stack.ask(timeout=0.05)
    until(lambda: router.num_fds() <= before, 20)


@pytest.mark.parametrize(
    ("target", "route"),
    [("/", "/"), ("/v1/a/12/b?c=3", "/v1/a/{id}/b"), ("/t/ab-cd/0f3a-11", "/t/ab-cd/{id}")],
)
def test_a_route_leaves_out_ids_and_the_query(target, route):
    assert Call(0, "GET", target).route == f"GET {route}"
