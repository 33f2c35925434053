"""What is up, and what is missing: the facts behind `status` and `doctor`."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from forge.drill import closing
from forge.drill.state import StackState
from forge.errors import BadInput, CannotJudge
from forge.incident.progress import Progress
from forge.stack import secrets
from forge.stack.claims import Busy, claim
from forge.stack.docker_engine import Engine
from forge.stack.git import history
from forge.stack.install import packages, programs
from forge.stack.install.environment import Environment
from forge.stack.layout import Layout
from forge.stack.monitor import grafana
from forge.stack.monitor.prometheus import Prometheus
from forge.stack.monitor.servers import check_rules
from forge.stack.ports import url
from forge.stack.runtimes.compose.project import Project, find_compose
from forge.stack.runtimes.hosting import Hosting
from forge.stack.sandbox.bubblewrap import why_no_bubblewrap
from forge.stack.supervisor import client
from forge.timeline.alerts import Scope
from forge.usecase.loading import check_expected, load_use_case
from forge.usecase.locate import Location

PUBLIC_PHASES = {"arming": "regressed"}


@dataclass(frozen=True)
class Prerequisite:
    """One that is not `needed` limits what Forge can do, or mends itself on the next `up`."""

    name: str
    ok: bool
    detail: str
    needed: bool = True


def status(location: Location, progress: Progress) -> dict[str, Any]:
    layout, busy = Layout.of(location), False
    if layout.folder.exists():
        try:
            with claim(layout.claim, "busy", wait_seconds=0):
                closing.recover(layout, progress)
        except Busy:
            busy = True
    return look(location, layout, busy)


def look(location: Location, layout: Layout, busy: bool) -> dict[str, Any]:
    """It takes no claim and mends nothing, so it can never get in a command's way."""
    if not (supervisor := client.reach(layout)):
        return {"use_case": location.name, "state": "down", "services": {}}
    now, state = supervisor.status(), StackState.read(layout)
    at = now.launcher.addresses
    return {
        "use_case": location.name,
        "state": PUBLIC_PHASES.get(state.phase, state.phase),
        "busy": busy,
        "scenario_id": state.scenario,
        "run_id": state.run and state.run.id,
        "runtime": now.launcher.runtime,
        "confinement": now.launcher.sandbox.name,
        "load": "running" if now.load_running else "stopped",
        "services": {
            name: {"url": url(port), "running": name not in now.dead_services}
            for name, port in at.services.items()
        },
        "prometheus": {"url": url(at.prometheus), "running": "prometheus" not in now.lost_monitors},
        "alertmanager": {
            "url": url(at.alertmanager),
            "running": "alertmanager" not in now.lost_monitors,
        },
        "alerts": _alerts(Prometheus.local(at.prometheus), state),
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


def examine(
    location: Location | None, hosting: Hosting | None = None, drills: bool = True
) -> list[Prerequisite]:
    from forge.model import try_models

    setup = f"`forge setup {location.argument if location else '<use-case>'}`"
    git = shutil.which("git")
    findings = [Prerequisite("git", bool(git), git or "not on PATH; install git")]
    for program in programs.MONITOR if drills else ():
        found = program.find()
        findings.append(
            Prerequisite(program.name, bool(found), str(found or f"missing; run {setup}"))
        )
    hosting = hosting or Hosting()
    runtime = (
        hosting.runtime_of(load_use_case(location)) if location and drills else hosting.runtime
    )
    if hosting.sandbox != "docker":
        cause = why_no_bubblewrap()
        detail = f"{cause} Until then, agents need --no-sandbox." if cause else "bubblewrap works"
        findings.append(Prerequisite("sandbox", not cause, detail, needed=bool(hosting.sandbox)))
    if hosting.sandbox == "docker" or runtime == "compose":
        findings.append(_examine_docker(location if runtime == "compose" else None))
    findings += (Prerequisite(*trial) for trial in try_models())
    return [
        *findings,
        *(_examine_use_case(location, setup, bool(git)) if location and drills else ()),
    ]


def _examine_docker(composed: Location | None) -> Prerequisite:
    try:
        engine = Engine.find()
        used = find_compose(engine) if composed else [engine.program]
    except BadInput as error:
        return Prerequisite("docker", False, str(error))
    if composed and not secrets.missing(use_case := load_use_case(composed)):
        Project.of(use_case)
    return Prerequisite("docker", True, " ".join(used))


def _examine_use_case(location: Location, setup: str, has_git: bool) -> Iterator[Prerequisite]:
    use_case = load_use_case(location)
    for scenario in use_case.scenarios.values():
        check_expected(use_case, scenario)
    if programs.PROMTOOL.find() and (complaints := check_rules(use_case)):
        raise BadInput("\n".join(complaints))
    sizes = {"service": len(use_case.spec.services), "scenario": len(use_case.scenarios)}
    counts = ", ".join(f"{size} {what}{'s' * (size != 1)}" for what, size in sizes.items())
    yield Prerequisite("use case", True, f"{counts}, in {use_case.folder}")
    for name in secrets.missing(use_case):
        yield Prerequisite(name, False, f"not set; the use case takes it with {{env:{name}}}")
    by_hand = packages.why_not_gettable(use_case)
    for package in packages.packages_of(use_case):
        found, fetched = package.find(), f"missing; run {setup}"
        detail = str(found or (fetched if package.unpackable else by_hand))
        yield Prerequisite(package.program, bool(found), detail)
    environment, origin = Environment.of(use_case), Layout.of(location).origin
    for name, there, path in (
        ("environment", environment.built, environment.folder),
        ("repository", has_git and history.origin_is_current(use_case, origin), origin),
    ):
        yield Prerequisite(
            name, there, str(path) if there else f"not built yet; {setup} builds it", False
        )
