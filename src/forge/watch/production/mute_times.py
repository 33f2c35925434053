"""Whether Alertmanager's time intervals mute an alert, worked out from its own configuration.

Its API says so only from version 0.28, and only once the alert's group has first been flushed.
"""

import calendar
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
QUOTED = r'"(?:\\.|[^"\\])*"'
MATCHER = re.compile(rf'({QUOTED}|[^=!"]+)(=~|!~|!=|=)({QUOTED})', re.DOTALL)
Labels = Mapping[str, str]
Table = Mapping[str, Any]


def muter(config: Table, now: datetime) -> Callable[[Labels], bool]:
    """`config` is as /api/v2/status writes it. An alert is muted where no route would notify."""
    named = [*config.get("time_intervals", ()), *config.get("mute_time_intervals", ())]
    current = {
        it["name"] for it in named if any(_holds(own, now) for own in it["time_intervals"] or ())
    }

    def is_muted(route: Table) -> bool:
        active = route.get("active_time_intervals")
        inactive = bool(active) and current.isdisjoint(active or ())
        return inactive or not current.isdisjoint(route.get("mute_time_intervals", ()))

    return lambda labels: all(map(is_muted, _routes(config["route"], labels)))


def _routes(route: Table, labels: Labels) -> Iterator[Table]:
    """Where an alert ends up, once it has matched `route`."""
    passed_on = False
    for child in (it for it in route.get("routes", ()) if _matches(it, labels)):
        passed_on = True
        yield from _routes(child, labels)
        if not child.get("continue"):
            return
    if not passed_on:
        yield route


def _matches(route: Table, labels: Labels) -> bool:
    tests = [(name, "=", value) for name, value in route.get("match", {}).items()]
    tests += ((name, "=~", value) for name, value in route.get("match_re", {}).items())
    for written in route.get("matchers", ()):
        if not (parts := MATCHER.fullmatch(written)):
            raise ValueError(f"the matcher {written}")
        tests.append((_unquoted(parts[1]), parts[2], _unquoted(parts[3])))
    return all(_passes(labels.get(name, ""), how, value) for name, how, value in tests)


def _passes(text: str, how: str, value: str) -> bool:
    same = bool(re.fullmatch(value, text)) if "~" in how else text == value
    return same != how.startswith("!")


def _unquoted(text: str) -> str:
    inner = text[1:-1] if text.startswith('"') else text
    return re.sub(r"\\(.)", lambda it: "\n" if it[1] == "n" else it[1], inner)


def _holds(interval: Table, now: datetime) -> bool:
    now = now.astimezone(ZoneInfo(zone) if (zone := interval.get("location")) else UTC)
    days = calendar.monthrange(now.year, now.month)[1]
    fields: dict[str, tuple[int, Callable[[str], int]]] = {
        "weekdays": (now.isoweekday() % 7, WEEKDAYS.index),
        "days_of_month": (now.day, lambda it: int(it) + (days + 1) * (int(it) < 0)),
        "months": (now.month, int),
        "years": (now.year, int),
    }
    for key, (value, number) in fields.items():
        ranges = [[number(end) for end in str(it).split(":")] for it in interval.get(key, ())]
        if ranges and not any(ends[0] <= value <= ends[-1] for ends in ranges):
            return False
    times = interval.get("times")
    return not times or any(it["start_time"] <= f"{now:%H:%M}" < it["end_time"] for it in times)
