"""Questions to Prometheus. A question that gets no clear answer raises; it never reads as quiet."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from forge.errors import BadInput, CannotJudge
from forge.stack import http
from forge.store import parsed
from forge.timeline.alerts import Alert

# Takes a path, and a form to post or None. It raises OSError when nobody answers.
Send = Callable[[str, bytes | None], http.HttpReply]


@dataclass(frozen=True)
class Evaluation:
    """The alerts that are pending or firing, and when the rules were last evaluated."""

    alerts: list[Alert]
    at: float


@dataclass(frozen=True)
class Target:
    service: str
    up: bool
    scraped_at: float
    error: str
    # How many of the service's instances have been scraped.
    instances: int = 1


@dataclass(frozen=True)
class Prometheus:
    send: Send

    @classmethod
    def local(cls, port: int) -> "Prometheus":
        return cls(
            lambda path, form: http.request(port, path, "POST" if form else "GET", form, http.FORM)
        )

    def evaluation(self) -> Evaluation:
        groups = self._ask("/api/v1/rules?type=alert")["groups"]
        rules = [rule for group in groups for rule in group["rules"]]
        for rule in rules:
            if rule["health"] == "err":
                raise CannotJudge(f"Prometheus cannot evaluate {rule['name']}: {rule['lastError']}")
        alerts = [
            Alert(alert["labels"], alert["state"])
            for rule in rules
            for alert in rule["alerts"]
            if alert["state"] != "inactive"
        ]
        return Evaluation(alerts, min((_time(rule["lastEvaluation"]) for rule in rules), default=0))

    def targets(self) -> list[Target]:
        """One for each service, up where all its instances are. One just added does not count."""
        services: dict[str, list[Target]] = {}
        for it in self._ask("/api/v1/targets?state=active")["activeTargets"]:
            name, at = it["labels"].get("service", ""), _time(it["lastScrape"])
            services.setdefault(name, []).append(
                Target(name, it["health"] == "up", at, it["lastError"], int(bool(at)))
            )
        return [
            replace(
                min(own, key=lambda it: (not it.scraped_at, it.up, it.scraped_at)),
                instances=sum(it.instances for it in own),
            )
            for own in services.values()
        ]

    def query(self, expr: str) -> list[tuple[dict[str, str], float | None]]:
        """Labels and value of each result; a value that is not finite is None."""
        answer = self._ask("/api/v1/query", {"query": expr})
        try:
            if answer["resultType"] == "scalar":
                return [({}, _finite(answer["result"][1]))]
            if answer["resultType"] != "vector":
                raise CannotJudge(f"{expr} gives a {answer['resultType']}, not a number.")
            rows = answer["result"] or ()
            return [(dict(it["metric"]), _finite(it.get("value", [0, "NaN"])[1])) for it in rows]
        except (LookupError, TypeError, ValueError) as error:
            raise CannotJudge(f"The answer to {expr} cannot be read: {error!r:.200}.") from None

    def history(self, expr: str, start: float, end: float, step: float) -> list[float]:
        """Every finite value of `expr` from start to end."""
        form = {"query": expr, "start": f"{start:.3f}", "end": f"{end:.3f}", "step": f"{step:g}"}
        rows = self._ask("/api/v1/query_range", form)["result"]
        values = (_finite(value) for row in rows for _, value in row.get("values", []))
        return [value for value in values if value is not None]

    def alertmanagers(self) -> int:
        return len(self._ask("/api/v1/alertmanagers")["activeAlertmanagers"])

    def delete_all_series(self) -> None:
        self._ask("/api/v1/admin/tsdb/delete_series", {"match[]": '{__name__=~".+"}'})

    def get(self, path: str, form: dict[str, str] | None = None) -> Any:
        """The whole answer, with its `data` and any `warnings`."""
        answer = ask_json("Prometheus", self.send, path, form)
        if answer is not None and not (isinstance(answer, dict) and answer.get("data") is not None):
            raise CannotJudge(f"Prometheus answered {path} with no data: {answer!s:.300}")
        return answer or {"data": None}

    def _ask(self, path: str, form: dict[str, str] | None = None) -> Any:
        return self.get(path, form)["data"]


def ask_json(who: str, send: Send, path: str, form: dict[str, str] | None = None) -> Any:
    try:
        reply = send(path, urlencode(form).encode() if form else None)
    except OSError as error:
        raise CannotJudge(f"{who} does not answer: {error.strerror or error}.") from None
    if reply.status == 204:
        return None
    if len(reply.body) >= http.MAX_REPLY_BYTES:
        limit = http.MAX_REPLY_BYTES >> 20
        raise CannotJudge(f"{who} answered {path} with over {limit} MB, which is the limit.")
    try:
        if reply.status == 200:
            return parsed(json.loads, reply.body.decode(errors="replace"), f"Its answer to {path}")
    except BadInput as error:
        raise CannotJudge(f"{who}: {error}") from None
    except ValueError:
        pass
    said = reply.body[:300].decode(errors="replace").strip()
    raise CannotJudge(f"{who} answered {path} with {reply.status}: {said}")


def _time(written: str) -> float:
    """Zero for a thing that has not happened yet, which Go writes as the year 1."""
    return max(0, datetime.fromisoformat(written).timestamp())


def _finite(written: str) -> float | None:
    return value if math.isfinite(value := float(written)) else None
