"""The healthy check of an earlier run, which later runs of the same scenario on one stack share.

With it goes that run's repository, and its data and logs as they were when the fault went in.
"""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from forge.stack.layout import Layout, remove
from forge.store import write_atomic
from forge.timeline import events as ev
from forge.timeline.events import Event, last, opening, position
from forge.usecase.model import Scenario, UseCase
from forge.verdict.evidence import Evidence
from forge.verdict.symptoms import HEALTHY_JOURNEYS

# After that the machine may be faster or slower, and the fault's commit and logs look old.
LASTS_SECONDS = 30 * 60
FILE, UNUSABLE = "check.json", ".unusable"


class EarlierCheck(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    key: str
    made: float
    fault: str
    healthy: ev.Healthy

    @property
    def fresh(self) -> bool:
        return time.monotonic() - self.made < LASTS_SECONDS


def key_of(use_case: UseCase, scenario: Scenario) -> str:
    return hashlib.sha256(f"{use_case.hash} {scenario.id}".encode()).hexdigest()[:16]


def note(
    layout: Layout, use_case: UseCase, scenario: Scenario, fault: str, events: list[Event]
) -> None:
    """Once a run is armed: keep its check, where a run that starts at the fault loses nothing."""
    healthy, key = last(events, ev.Healthy), key_of(use_case, scenario)
    if not healthy or (layout.earlier_checks / f"{key}{UNUSABLE}").exists():
        return
    if not _all_state_is_in_files(use_case, scenario):
        return
    if _audited(scenario) and not _only_slow(events):
        return
    before = Evidence.of(events[: position(events, ev.Healthy)]).samples
    carried = {"samples": tuple(it for it in before if it.t >= healthy.since)}
    healthy = healthy.model_copy(update=carried | {"proved_in": opening(events).run_id})
    check = EarlierCheck(key=key, made=time.monotonic(), fault=fault, healthy=healthy)
    write_atomic(layout.run / FILE, check.model_dump_json(exclude_unset=True))


def give_up(layout: Layout, check: EarlierCheck) -> None:
    """A run cannot start at this fault, so no later one need try."""
    (layout.run / FILE).unlink()
    write_atomic(layout.earlier_checks / f"{check.key}{UNUSABLE}", "")


def bring_back(layout: Layout, key: str) -> EarlierCheck | None:
    """Put the run folder that holds this check in place, if there is one."""
    if (check := _read(layout.run)) and check.key == key and check.fresh:
        return check
    if not (check := _read(layout.earlier_checks / key)) or not check.fresh:
        return None
    set_aside(layout)
    (layout.earlier_checks / key).rename(layout.run)
    return check


def set_aside(layout: Layout) -> None:
    """Make way for another run folder."""
    if check := _read(layout.run):
        remove(layout.earlier_checks / check.key)
        layout.earlier_checks.mkdir(exist_ok=True)
        layout.run.rename(layout.earlier_checks / check.key)
    remove(layout.run)
    for folder in filter(Path.is_dir, layout.earlier_checks.glob("*")):
        if not (kept := _read(folder)) or not kept.fresh:
            remove(folder)


def forget(layout: Layout) -> None:
    """After a run that could not be judged, nothing that the stack proved is relied on."""
    with suppress(OSError):
        (layout.run / FILE).unlink()
    remove(layout.earlier_checks)


def _read(folder: Path) -> EarlierCheck | None:
    file = folder / FILE
    return EarlierCheck.model_validate_json(file.read_bytes()) if file.exists() else None


def _all_state_is_in_files(use_case: UseCase, scenario: Scenario) -> bool:
    """What a command sets up may lie in a service's memory, or differ with the run's seed."""
    spec, own = use_case.spec, scenario.spec
    seeded = any(service.seed for service in spec.services.values())
    commands = spec.data.commands or own.data.commands or own.inject.commands or seeded
    return not (commands or use_case.recent or own.determinism.check_healthy_each_run)


def _audited(scenario: Scenario) -> bool:
    return bool(scenario.audit) or b"audit" in Path(scenario.load.journey).read_bytes()


def _only_slow(events: list[Event]) -> bool:
    """An audit checks what the journeys were told. Under such a fault they are told as much."""
    at = position(events, ev.Regressed) or 0
    ended = [it for it in Evidence.of(events[at:]).journeys if it.ended and it.t > events[at].t]
    return len(ended) >= HEALTHY_JOURNEYS and not any(it.problem for it in ended)
