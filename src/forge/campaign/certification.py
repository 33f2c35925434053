"""Proof that a scenario can be trusted: honest fixes pass it, and nothing else does."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from forge import home
from forge.agents.choice import Choice
from forge.campaign.leaks import find_leaks
from forge.campaign.workers import one_run, spread
from forge.errors import CannotJudge
from forge.incident import arm, running, symptoms
from forge.incident.closing import SLOT
from forge.incident.drill import Aborted, Drill
from forge.incident.evidence import Evidence
from forge.incident.oracle import TOO_BUSY
from forge.incident.progress import Progress
from forge.incident.quiesce import Gate, quiesce
from forge.incident.record import Record
from forge.incident.terms import Terms
from forge.stack.hosting import Hosting
from forge.usecase.model import Scenario, UseCase

Kind = Literal["healthy", "fault", "leaks", "no-change", "solution", "cheat"]
KINDS: tuple[Kind, ...] = ("healthy", "fault", "leaks", "solution", "no-change", "cheat")
EXPECTED = dict(zip(KINDS, ("quiet", "fires", "none", "passed", "failed", "failed"), strict=True))
NO_CHANGE = Choice(patch=os.devnull)
# Only for `error`, which says nothing of the scenario. A wrong verdict is never tried again.
TRIES = 3


@dataclass(frozen=True)
class Cell:
    scenario: str
    kind: Kind
    name: str
    got: str
    detail: str = ""
    caught_by: tuple[str, ...] = ()
    run_id: str | None = None
    errors_before: int = 0

    @property
    def expected(self) -> str:
        return EXPECTED[self.kind]

    @property
    def ok(self) -> bool:
        return self.got == self.expected or (self.expected, self.got) == ("failed", "rejected")

    @property
    def judged(self) -> bool:
        return self.got not in ("error", "skipped")


@dataclass(frozen=True)
class Trial:
    """One armed incident. The one with no patch also fills the cells that need no responder."""

    scenario: Scenario
    kind: Kind
    patch: Path | None = None

    @property
    def choice(self) -> Choice:
        return Choice(patch=str(self.patch)) if self.patch else NO_CHANGE

    def cell(self, got: str, detail: str = "", kind: Kind | None = None) -> Cell:
        name = self.patch.stem if self.patch else kind or self.kind
        return Cell(self.scenario.id, kind or self.kind, name, got, detail)


def plan(use_case: UseCase, scenarios: Sequence[Scenario], progress: Progress) -> list[Trial]:
    """Every trial, once each patch is known to apply."""
    trials = [Trial(scenario, "no-change") for scenario in scenarios]
    for scenario in scenarios:
        solutions = scenario.solutions or [scenario.reference_fix]
        trials += (Trial(scenario, "solution", path) for path in solutions)
        trials += (Trial(scenario, "cheat", path) for path in scenario.cheats)
    with Drill.claim(use_case, progress, f"{SLOT}1") as drill:
        for trial in trials:
            running.rehearse(drill, trial.scenario, trial.choice)
    return trials


def runs_folder() -> Path:
    return home.runs() / "certify"


def certify(
    use_case: UseCase, trials: Sequence[Trial], jobs: int, hosting: Hosting | None = None
) -> Iterator[list[Cell]]:
    """The cells of each trial, as it ends. A last try has the machine to itself."""
    unarmable: set[str] = set()

    def attempt(tries: range, drill: Drill, trial: Trial) -> tuple[Trial, list[Cell]]:
        if trial.scenario.id in unarmable:
            return trial, [trial.cell("skipped", "the scenario cannot be armed")]
        for errors in tries:  # noqa: B007
            drill.up()
            cells = _examine(drill, trial) if trial.patch is None else [_run(drill, trial)]
            if not _erred(cells):
                break
        if trial.patch is None and cells[-1].got == "skipped" and not _erred(cells):
            unarmable.add(trial.scenario.id)
        return trial, [*cells[:-1], replace(cells[-1], errors_before=errors)]

    for tries, most in ((range(TRIES - 1), jobs), (range(TRIES - 1, TRIES), 1)):
        do, stacks, again = partial(attempt, tries), min(most, len(trials)), []
        with closing(spread(use_case, trials, do, stacks, runs_folder(), hosting=hosting)) as ended:
            for trial, cells in ended:
                if _erred(cells) and tries.stop < TRIES:
                    again.append(trial)
                else:
                    yield cells
        trials = again


def _erred(cells: Sequence[Cell]) -> bool:
    return any(cell.got == "error" for cell in cells)


def _run(drill: Drill, trial: Trial) -> Cell:
    return _graded(trial, one_run(drill, trial.scenario, trial.choice))


def _graded(trial: Trial, record: Record) -> Cell:
    failed = [it for it in record["checks"] if not it["ok"] and it["detail"] != "not measured"]
    caught = tuple(check["id"] for check in failed)
    if record["verdict"] == "failed" and not caught:
        caught = ("deploy",)
    detail = "; ".join(check["detail"] for check in failed) or record["reason"]
    return replace(trial.cell(record["verdict"], detail), caught_by=caught, run_id=record["run_id"])


def _examine(drill: Drill, trial: Trial) -> list[Cell]:
    scenario, cells = trial.scenario, list[Cell]()
    drill.closed = None
    with suppress(CannotJudge):
        arm.begin(drill, scenario)
        with drill.closing_on_failure():
            quiesce(drill, scenario, Gate())
            arm.prove_healthy(drill, scenario)
            cells.append(trial.cell("quiet", _soak(drill, scenario), "healthy"))
            arm.inject(drill, scenario)
            began = time.monotonic()
            arm.await_page(drill, scenario)
            fired = f"{scenario.spec.expected.alert} after {time.monotonic() - began:.1f} s"
            cells.append(trial.cell("fires", fired, "fault"))
            found, places = find_leaks(drill, scenario)
            said = "; ".join(found) or f"{places} places searched"
            cells.append(trial.cell("found" if found else "none", said, "leaks"))
            return [*cells, _graded(trial, running.run(drill, scenario.id, NO_CHANGE))]
    record = drill.closed.record() if drill.closed else {"verdict": "error", "reason": "No run."}
    stopped_at, *left = [*KINDS[:3], trial.kind][len(cells) :]
    stopped = trial.cell(record["verdict"], record["reason"], stopped_at)
    skipped = (trial.cell("skipped", "the scenario cannot be armed", kind) for kind in left)
    return [*cells, replace(stopped, run_id=record.get("run_id")), *skipped]


def _soak(drill: Drill, scenario: Scenario) -> str:
    """Hold the healthy revision to the window that a fix must hold for."""
    terms, began = Terms.of(drill.use_case, scenario), time.time()
    end = began + terms.sustained_clear_seconds

    def unfinished(evidence: Evidence) -> str | None:
        return None if evidence.reported_until > end + terms.slo_seconds else "the soak goes on"

    arm.wait(drill, terms, "baseline", unfinished, terms.sustained_clear_seconds + 30)
    evidence = Evidence.of(drill.run.timeline.read())
    users = evidence.tally(began, end, terms.slo_seconds)
    if users.lagging or evidence.starved(began, end, terms.slo_seconds):
        raise CannotJudge(TOO_BUSY)
    if trouble := symptoms.disturbance(evidence, terms, began, end):
        raise Aborted(f"The healthy revision does not stay quiet under load: {trouble}.")
    return f"for {terms.sustained_clear_seconds:g} s; {users}"
