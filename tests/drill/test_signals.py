"""What a responder can read at the page: a past, changes and spans, on real servers."""

import json
import time

import pytest

from forge.dashboard import run_page
from forge.drill import Stack
from forge.incident.run import Run
from forge.stack.monitor.prometheus import Prometheus
from tests.drill.test_operations import OPERATIONS
from tests.driver import copy_shop, edit, until

pytestmark = pytest.mark.sandbox
# As an exporter does that has been told nothing: to its usual port. This one zips and chunks.
SENDS = """
import gzip, http.client
STARTED = time.time()


def send(name):
    span = {"name": name, "traceId": "AB" * 16, "spanId": "cd" * 8, "status": {"code": 2}}
    span |= {"startTimeUnixNano": "1800000000000000000", "endTimeUnixNano": 1800000000250000000}
    span["attributes"] = [{"key": "rows", "value": {"intValue": "7"}}]
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    line = http.client.HTTPConnection("127.0.0.1", 4318)
    line.request("POST", "/v1/traces", iter([gzip.compress(body)]), headers)
    assert line.getresponse().status == 200


send("<b>start</b>")
"""
TRACED = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("shop")


@tracer.start_as_current_span("outer")
@tracer.start_as_current_span("inner", attributes={"shelves": [1, 2]})
def price(item):
"""
RATE = "sum(rate(shop_seconds_count[3s] offset 10m))"


def monitor(incident):
    asked = incident.shell("echo $PROM_URL").output.strip()
    return Prometheus.local(int(asked.rpartition(":")[2]))


@pytest.mark.extended
def test_the_monitor_has_a_past_that_the_verdict_never_sees(shop, monkeypatch, tmp_path, installed):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path))
    edit(shop / "stack.toml", "[monitor]", f"{OPERATIONS}\n[monitor]")
    edit(shop / "app/server.py", "def metrics", f"{SENDS}\n\ndef metrics")
    edit(
        shop / "app/server.py",
        'f"shop_seconds_sum',
        'f"shop_start_time {STARTED}\\nshop_seconds_sum',
    )
    old = "      - alert: Old\n        expr: shop_seconds_count offset 10m\n"
    (shop / "rules.yml").write_text((shop / "rules.yml").read_text() + old)
    with Stack(shop) as stack, stack.incident() as it:
        view = monitor(it)

        def value(expr):
            ((_, found),) = view.query(expr)
            return found

        assert 15 < value(RATE) < 45
        assert value('sum(rate(link_requests_total{caller="users"}[5m] offset 1d))') > 5
        mean = "sum(rate(shop_seconds_sum[{0})) / sum(rate(shop_seconds_count[{0}))"
        assert value(mean.format("5m] offset 2h")) < 0.1 < value(mean.format("1s]"))
        # The last deploy was made 20 minutes ago, and nothing has restarted since.
        assert 1150 < value("time() - shop_start_time") < 1300
        assert value("sum(resets(shop_seconds_count[15m]))") == 0
        assert value("sum(resets(shop_seconds_count[25m]))") == 1
        assert value('min(min_over_time(up{service="shop-api"}[1h]))') == 1
        assert value('count(ALERTS{alertname="ShopLatencyHigh"})') == 1
        assert not view.query('ALERTS{alertname="Old"}')
        first = it.shell("head -n 1 $LOGS_DIR/links.access.log.1").output
        assert first[:19] < time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() - 600))
        span = json.loads(it.shell("head -n 1 $LOGS_DIR/spans.log").output)
        assert (span["ms"], span["error"], span["attributes"]) == (250, True, {"rows": 7})
        assert "spans.log" in it.brief and span["trace"] == "ab" * 16

        assert it.shell("ops rollback").exit_code == 0
        until(lambda: view.query("time() - shop_start_time < 60"))
        until(lambda: not view.query('ALERTS{alertname="ShopLatencyHigh"}'))
        listed = [
            line.partition("UTC  ")[2] for line in it.shell("ops history").output.splitlines()
        ]
        changes = sorted(view.query("change_timestamp_seconds"), key=lambda found: found[1])
        assert [labels["change"] for labels, _ in changes] == listed and len(listed) == 3
        record = it.submit()
    assert record.verdict == "passed", record.reason
    page = run_page.render(Run(record.folder))
    assert "span &lt;b&gt;start" in page and "250 ms" in page and "  Tidy the settings</td>" in page


@pytest.mark.extended
def test_spans_from_the_real_sdk_can_be_searched(monkeypatch, tmp_path, installed):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path / "home"))
    shop = copy_shop(tmp_path)
    needs = "opentelemetry-sdk\nopentelemetry-exporter-otlp-proto-http\n"
    (shop / "app/requirements.txt").write_text(needs)
    edit(shop / "stack.toml", "protected =", 'requirements = "requirements.txt"\nprotected =')
    told = 'OTEL_SERVICE_NAME = "till", OTEL_EXPORTER_OTLP_ENDPOINT = "http://127.0.0.1:9"'
    edit(shop / "stack.toml", 'DATA = "{data}"', f'DATA = "{{data}}", {told}')
    edit(shop / "app/server.py", "def price(item):\n", TRACED)
    with Stack(shop) as stack, stack.incident() as it:
        spans = until(lambda: it.shell("grep -s -m40 till $LOGS_DIR/spans.log").output.splitlines())
        spans = {span["span"]: span for span in map(json.loads, spans)}
    inner = next(it for it in spans.values() if it["parent"] in spans)
    assert (inner["service"], inner["name"], inner["attributes"]) == (
        "till",
        "inner",
        {"shelves": [1, 2]},
    )
    assert spans[inner["parent"]]["trace"] == inner["trace"] and len(inner["trace"]) == 32
