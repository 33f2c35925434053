"""What Grafana needs to show a stack: a data source, a dashboard, and the command to start it."""

import math
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from forge.errors import BadInput
from forge.stack.databases.database import SLOW_QUERIES
from forge.stack.monitor.past import CHANGES
from forge.stack.monitor.traffic import REQUESTS, SECONDS
from forge.stack.ports import LOOPBACK
from forge.store import write_atomic, write_json
from forge.usecase.model import UseCase
from forge.usecase.rules.files import Rule
from forge.usecase.rules.reading import threshold_of

Panel = dict[str, Any]
SOURCE = {"type": "prometheus", "uid": "forge"}
PORT, HOME = 3000, "/usr/share/grafana"
DASHBOARD = "dashboards/stack.json"
# Grafana's grid has 24 columns.
WIDTH, HEIGHT, COLUMNS = 8, 7, 24
# Most client libraries export these.
PROCESS = (
    ("Up", "up", "short"),
    ("Memory", "process_resident_memory_bytes", "bytes"),
    ("Open descriptors", "process_open_fds", "short"),
)
RATE = "sum by (caller, callee, route) (rate({}[5s]))"
TRAFFIC = (
    ("Requests", RATE.format(REQUESTS), "reqps"),
    ("Errors", RATE.format(REQUESTS + '{status=~"0|5.."}'), "reqps"),
    ("Mean time", f"{RATE.format(SECONDS)} / {RATE.format(REQUESTS)}", "s"),
)
DEPLOYS = {
    "name": "Deploys and settings",
    "datasource": SOURCE,
    "enable": True,
    "iconColor": "blue",
    "expr": f"1000 * {CHANGES}",
    "titleFormat": "{{change}}",
    "useValueForTime": True,
}


def provision(folder: Path, use_case: UseCase, prometheus_url: str) -> None:
    interval = f"{round(use_case.spec.monitor.interval_seconds * 1000)}ms"
    source = {"name": "Forge", "access": "proxy", "url": prometheus_url, "isDefault": True}
    # Grafana would read a single $ as the start of a variable.
    path = str((folder / DASHBOARD).parent).replace("$", "$$")
    listed: dict[str, dict[str, Any]] = {
        "datasources": {
            "datasources": [SOURCE | source | {"jsonData": {"timeInterval": interval}}]
        },
        "dashboards": {"providers": [{"name": "Forge", "type": "file", "options": {"path": path}}]},
    }
    for kind, document in listed.items():
        text = yaml.safe_dump({"apiVersion": 1, **document})
        write_atomic(folder / "provisioning" / kind / "forge.yaml", text)
    write_json(folder / DASHBOARD, dashboard(use_case))


def command(folder: Path) -> str:
    settings = {
        "PATHS_PROVISIONING": folder / "provisioning",
        "PATHS_DATA": folder / "data",
        "PATHS_PLUGINS": folder / "plugins",
        "DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": folder / DASHBOARD,
        "LOG_MODE": "console",
        "SERVER_HTTP_ADDR": LOOPBACK,
        "SERVER_HTTP_PORT": PORT,
        "AUTH_ANONYMOUS_ENABLED": "true",
    }
    variables = (f"GF_{name}={it}" for name, it in settings.items())
    return shlex.join(["env", *variables, f"{HOME}/bin/grafana", "server", "--homepath", HOME])


def dashboard(use_case: UseCase) -> dict[str, Any]:
    panels, ids, top = list[Panel](), count(1), 0
    for title, charts in _rows(use_case).items():
        row = {"type": "row", "title": title, "collapsed": False, "panels": []}
        panels.append(row | {"id": next(ids), "gridPos": {"x": 0, "y": top, "w": COLUMNS, "h": 1}})
        for number, chart in enumerate(charts):
            line, x = divmod(number * WIDTH, COLUMNS)
            place = {"x": x, "y": top + 1 + line * HEIGHT, "w": WIDTH, "h": HEIGHT}
            panels.append(chart | {"id": next(ids), "gridPos": place})
        top += 1 + math.ceil(len(charts) * WIDTH / COLUMNS) * HEIGHT
    return {
        "uid": "forge",
        "title": use_case.name,
        "schemaVersion": 36,
        "refresh": "5s",
        "time": {"from": "now-2m", "to": "now"},
        "panels": panels,
        "annotations": {"list": [DEPLOYS]},
    }


def _rows(use_case: UseCase) -> dict[str, list[Panel]]:
    rows = {
        "All alerts": [
            _chart(state.capitalize(), f'ALERTS{{alertstate="{state}"}}', "{{alertname}}")
            for state in ("firing", "pending")
        ]
    }
    rows["Traffic"] = [
        _chart(title, query, "{{caller}} -> {{callee}} {{route}}", unit=unit)
        for title, query, unit in TRAFFIC
    ]
    for name, service in use_case.spec.services.items():
        if service.metrics:
            rows[name] = list(_process_charts(name))
        elif service.kind:
            slow = f'{SLOW_QUERIES}{{service="{name}"}}'
            rows[name] = [_chart("Slow queries", slow, "{{query}}", unit="s")]
    for rule in (it for it in use_case.rules if not it.records):
        service_name = rule.labels.get("service")
        rows.setdefault(service_name if service_name in rows else "Other alerts", []).append(
            _alert_chart(rule)
        )
    return rows


def _process_charts(service: str) -> Iterator[Panel]:
    for title, metric, unit in PROCESS:
        yield _chart(title, f'{metric}{{service="{service}"}}', "{{instance}}", unit=unit)


def _alert_chart(rule: Rule) -> Panel:
    """What it measures, with a line at its threshold. Failing that, its whole expression."""
    # Prometheus accepts syntax that is newer than the parser.
    with suppress(BadInput):
        if (limit := threshold_of(rule)) and math.isfinite(limit.value):
            steps = [
                {"color": "transparent", "value": None},
                {"color": "red", "value": limit.value},
            ]
            return _chart(
                f"{rule.name} ({limit.operator} {limit.value:g})",
                limit.measure,
                thresholds={"mode": "absolute", "steps": steps},
                custom={"thresholdsStyle": {"mode": "line"}},
            )
    return _chart(rule.name, rule.expr)


def _chart(title: str, query: str, legend: str = "__auto", **defaults: Any) -> Panel:
    return {
        "type": "timeseries",
        "title": title,
        "datasource": SOURCE,
        "targets": [{"refId": "A", "expr": query, "legendFormat": legend}],
        "fieldConfig": {"defaults": defaults, "overrides": []},
    }
