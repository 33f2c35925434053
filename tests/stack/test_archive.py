"""A responder keeps its monitor where the past cannot be made."""

from unittest import mock

from forge.errors import CannotJudge
from forge.stack.monitor import views
from forge.stack.monitor.archive import Archive
from forge.stack.monitor.past import Story


def test_queries_go_to_the_stacks_own_prometheus_once_the_copy_has_failed(monkeypatch):
    servers = mock.Mock(prometheus_port=1)
    servers.prometheus.get.side_effect = CannotJudge("over 32 MB, which is the limit")
    monkeypatch.setattr(views, "forward_to", lambda port: lambda *_: port)
    (archive := Archive(servers, 2)).tell(Story((1.8e9, 1.8e9 + 2), 1.8e9 + 3, [], [], 0))
    assert [archive.answer("GET", "/api/v1/query?query=up", b"") for _ in range(2)] == [1, 1]
    assert servers.start_archive.call_count == 1
    assert servers.mock_calls[-1] == mock.call.stop_archive()
