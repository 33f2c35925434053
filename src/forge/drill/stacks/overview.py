"""What is up: the facts behind `status`."""

from contextlib import suppress
from typing import Any

from forge.drill.stacks import closing
from forge.drill.stacks.state import StackState
from forge.errors import CannotJudge
from forge.incident.progress import Progress
from forge.stack.claims import Busy, claim
from forge.stack.layout import Layout
from forge.stack.monitor import grafana
from forge.stack.monitor.prometheus import Prometheus
from forge.stack.ports import url
from forge.stack.supervisor import client
from forge.timeline.alerts import Scope
from forge.usecase.locate import Location


def status(location: Location, progress: Progress) -> dict[str, Any]:
    layout, busy = Layout.of(location), False
    if layout.folder.exists():
        try:
            with claim(layout.claim, "busy", wait_seconds=0):
                closing.recover(layout, progress)
        except Busy:
            busy = True
    further = closing.down_leftovers(layout, progress)
    return look(location, layout, busy) | {"further_stacks": further}


def look(location: Location, layout: Layout, busy: bool) -> dict[str, Any]:
    """It takes no claim and mends nothing, so it can never get in a command's way."""
    if not (supervisor := client.reach(layout)):
        return {"use_case": location.name, "state": "down", "services": {}}
    now, state = supervisor.status(), StackState.read(layout)
    at, arming = now.launcher.addresses, "regressed" if now.faulty else "up"
    return {
        "use_case": location.name,
        "state": arming if state.phase == "arming" else state.phase,
        "busy": busy,
        "scenario_id": state.scenario,
        "run_id": state.run and state.run.id,
        "runtime": now.launcher.runtime,
        "confinement": now.launcher.sandbox.name,
        "load": "running" if now.load_running else "stopped",
        "services": {
            name: {"url": url(port, now.schemes[name]), "running": name not in now.dead_services}
            for name, port in at.services.items()
        },
        "prometheus": {"url": url(at.prometheus), "running": "prometheus" not in now.lost_monitors},
        "alertmanager": {
            "url": url(at.alertmanager),
            "running": "alertmanager" not in now.lost_monitors,
        },
        "alerts": _alerts(Prometheus.local(at.prometheus), state),
        "links": [] if "the router" in now.lost_monitors else supervisor.link_counts(),
        "logs": str(layout.logs),
        "grafana": {"command": grafana.command(layout.grafana), "url": url(grafana.PORT)},
    }


def _alerts(prometheus: Prometheus, state: StackState) -> list[dict[str, Any]] | None:
    """None where Prometheus cannot say."""
    scope = state.run.timeline.opening().terms.scope if state.run else Scope()
    with suppress(CannotJudge):
        return [
            {
                "name": it.name,
                "service": it.service,
                "state": it.state,
                "exempt": scope.exemption(it),
            }
            for it in prometheus.evaluation().alerts
        ]
    return None
