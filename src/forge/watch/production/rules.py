"""The alerting rules, as Prometheus, Thanos, Mimir, Cortex and vmalert each list them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from forge.errors import CannotJudge

# A rule is stale after this many of its own group's intervals, but never sooner than the floor.
MISSED_EVALUATIONS, STALE_FLOOR_SECONDS = 3, 10
USUAL_INTERVAL_SECONDS = 60
MOST_PAGES = 100
# The key that says there is another page, and the parameter that asks for it.
PAGING = {"groupNextToken": "group_next_token", "nextToken": "next_token"}
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


@dataclass(frozen=True)
class Active:
    """An alert that is pending or firing."""

    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    state: str
    since: float


@dataclass(frozen=True)
class RuleState:
    """With `trouble`, that an alert is missing from `alerts` does not mean that it is quiet."""

    alerts: Sequence[Active]
    trouble: str | None


def read_rules(get: Callable[[str], Any], now: float) -> dict[str, list[RuleState]]:
    """By name. `get` gives a path's whole answer."""
    rules, warnings = dict[str, list[RuleState]](), list[object]()
    try:
        for page in _pages(get):
            warnings += page.get("warnings") or ()
            for group in page["data"]["groups"] or ():
                interval = group.get("interval") or USUAL_INTERVAL_SECONDS
                # Some rulers ignore ?type=alert.
                for rule in (
                    it for it in group.get("rules") or () if it.get("type") != "recording"
                ):
                    rules.setdefault(str(rule["name"]), []).append(_rule(rule, interval, now))
    except MALFORMED as error:
        raise CannotJudge(f"Prometheus's list of rules cannot be read: {error!r:.200}.") from None
    if not warnings:
        return rules
    # That is how Thanos says that one of the rulers behind it did not answer.
    raise CannotJudge(f"Prometheus may have listed only some rules: {warnings[0]!s:.200}")


def _pages(get: Callable[[str], Any]) -> Iterator[Any]:
    further: dict[str, str] = {}
    for _ in range(MOST_PAGES):
        yield (page := get(f"/api/v1/rules?{urlencode({'type': 'alert', **further})}"))
        further = {asked: it for key, asked in PAGING.items() if (it := page["data"].get(key))}
        if not further:
            return
        # Prometheus takes a token only with a page's size.
        further["group_limit"] = str(len(page["data"]["groups"] or ()) or MOST_PAGES)
    raise CannotJudge(f"Prometheus lists its rules on over {MOST_PAGES} pages, which is the limit.")


def _rule(written: Mapping[str, Any], interval: float, now: float) -> RuleState:
    """Another team's rule that cannot be read says nothing against ours."""
    try:
        alerts = [_active(it) for it in written.get("alerts") or () if it["state"] != "inactive"]
        return RuleState(alerts, _trouble(written, interval, now))
    except MALFORMED as error:
        return RuleState((), f"The rule {written['name']} cannot be read: {error!r:.200}.")


def _trouble(written: Mapping[str, Any], interval: float, now: float) -> str | None:
    name, age = written["name"], now - _seconds(written.get("lastEvaluation"))
    if written["health"] == "err":
        return f"Prometheus cannot evaluate {name}: {written.get('lastError')}"
    if written["health"] != "ok" or age == now:
        return f"Prometheus has not evaluated {name} yet."
    if age > max(STALE_FLOOR_SECONDS, MISSED_EVALUATIONS * interval):
        return f"Prometheus last evaluated {name} {age:.0f} s ago, by this machine's clock."
    if written.get("alerts") is None and (state := written.get("state", "inactive")) != "inactive":
        return f"Prometheus gives {name} as {state}, and leaves its alerts out."
    return None


def _active(written: Mapping[str, Any]) -> Active:
    if written["state"] not in ("pending", "firing"):
        raise ValueError(f"an alert in the state {written['state']}")
    labels, annotations = (
        {name: str(text) for name, text in (it or {}).items()}
        for it in (written["labels"], written.get("annotations"))
    )
    return Active(labels, annotations, written["state"], _seconds(written.get("activeAt")))


def _seconds(written: str | None) -> float:
    """Zero for no time, which Go also writes as the year 1."""
    return max(0, datetime.fromisoformat(written).timestamp()) if written else 0
