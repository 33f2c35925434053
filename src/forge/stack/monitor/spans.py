"""OpenTelemetry spans, taken over OTLP/HTTP and written as one line of JSON each."""

import base64
import json
import select
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from forge.stack.ports import LOOPBACK

SPAN_LOG, USUAL_PORT = "spans.log", 4318
MOST_BYTES = 8 << 20
JSON, PROTOBUF = "application/json", "application/x-protobuf"


def redirected(env: Mapping[str, str | None], url: str) -> dict[str, str]:
    """What sends a service's spans to `url`, unless it has none or names a service for them."""
    own = [it or "" for name, it in env.items() if name.startswith("OTEL_")]
    if not own or any("{url:" in it or "{port:" in it for it in own):
        return {}
    return {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
        # The usual five seconds would outlast the wait for the page.
        "OTEL_BSP_SCHEDULE_DELAY": "500",
    }


def receive(port: int, keep: Callable[[str], None]) -> None:
    listener = socket.create_server((LOOPBACK, port))
    threading.Thread(target=_serve, args=(listener, keep), daemon=True).start()


def _serve(listener: socket.socket, keep: Callable[[str], None]) -> None:
    # Most stacks never send one, and are spared the imports.
    select.select([listener], [], [])
    from aiohttp import web
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    async def take(request: web.Request) -> web.Response:
        body, as_json = await request.read(), request.content_type == JSON
        try:
            if request.match_info["signal"] == "traces" and as_json:
                keep("".join(_lines(json.loads(body), str.lower)))
            elif request.match_info["signal"] == "traces":
                sent = ExportTraceServiceRequest.FromString(body)
                read = MessageToDict(sent, use_integers_for_enums=True)
                keep("".join(_lines(read, lambda id: base64.b64decode(id).hex())))
        except (DecodeError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
            return web.Response(status=400, text="These are not OTLP spans.")
        return web.Response(body=b"{}" * as_json, content_type=JSON if as_json else PROTOBUF)

    app = web.Application(client_max_size=MOST_BYTES)
    app.router.add_post("/v1/{signal}", take)
    web.run_app(app, sock=listener, handle_signals=False, print=None, access_log=None)


def _lines(sent: Any, in_hex: Callable[[str], str]) -> Iterator[str]:
    for own in sent.get("resourceSpans", ()):
        service = _attributes(own.get("resource", {})).get("service.name")
        for span in (it for scope in own.get("scopeSpans", ()) for it in scope.get("spans", ())):
            began, ended = (int(span[f"{it}TimeUnixNano"]) / 1e9 for it in ("start", "end"))
            status = span.get("status", {})
            line = {
                "time": datetime.fromtimestamp(began, UTC).isoformat(timespec="milliseconds"),
                "service": service,
                "name": span.get("name", ""),
                "ms": round(1000 * (ended - began), 1),
                "error": (status.get("message") or True) if status.get("code") == 2 else None,
                "trace": in_hex(span["traceId"]),
                "span": in_hex(span["spanId"]),
                "parent": in_hex(span.get("parentSpanId", "")) or None,
                "attributes": _attributes(span),
                "events": [{it.get("name"): _attributes(it)} for it in span.get("events", ())],
            }
            yield json.dumps(line, ensure_ascii=False) + "\n"


def _attributes(of: Any) -> dict[str, Any]:
    return {it["key"]: _plain(it.get("value", {})) for it in of.get("attributes", ())}


def _plain(value: Any) -> Any:
    if "arrayValue" in value:
        return list(map(_plain, value["arrayValue"].get("values", ())))
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)
