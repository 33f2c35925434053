"""Proof that a scenario can be trusted: honest fixes pass it, and nothing else does."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from forge import home
from forge.agents.choice import ResponderChoice
from forge.agents.submission import some_of
from forge.authoring import reflexes
from forge.authoring.attacks import Attack, measure
from forge.authoring.leaks import find_leaks
from forge.drill import lifecycle
from forge.drill.drill import Drill
from forge.drill.stacks.closing import SLOT
from forge.drill.stacks.handle import Aborted, StackHandle
from forge.drill.stacks.pool import spread
from forge.drill.steps.healthy import check_healthy
from forge.drill.steps.page import await_incident, await_page
from forge.drill.steps.prepare import check_inputs
from forge.drill.waiting import wait
from forge.errors import CannotJudge
from forge.incident.progress import Progress
from forge.incident.record import Record, summarise
from forge.stack.git import history
from forge.stack.runtimes.hosting import RuntimeChoice
from forge.store import write_atomic
from forge.timeline.events import Armed, Audited, Baseline, last
from forge.usecase.messages import require_known
from forge.usecase.model import SCRIPT, Scenario, UseCase, is_script
from forge.verdict import symptoms
from forge.verdict.checks import ALL_CHECKS
from forge.verdict.controls import TOO_BUSY
from forge.verdict.evidence import Evidence
from forge.verdict.grade import grade_run

Kind = Literal["healthy", "fault", "leaks", "harm", "solution", "no-change", "cheat", "reflex"]
KINDS: tuple[Kind, ...] = get_args(Kind)
OUTCOMES = "quiet", "fires", "none", "measured", "passed", "failed", "failed", "any"
EXPECTED = dict(zip(KINDS, OUTCOMES, strict=True))
# Only for `error`, which says nothing of the scenario. A wrong verdict is never tried again.
TRIES = 3
# As long as a quick agent thinks.
WAIT_SECONDS = 60
# A line before a cheat's diff, which git ignores.
CAUGHT_BY = re.compile(r"(?im)^[#\s]*caught[-_ ]by\s*:(.*)$")
# Between two checks, where it is chance which comes first.
OR = " or "
DIFF_BEGINS = re.compile(r"(?m)^(?:diff |--- )")
# For a fix that would not start, which no check measures.
DEPLOY = "deploy"
NOT_QUIET = "The healthy revision does not stay quiet under load"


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
    must_be_caught_by: tuple[str, ...] = ()
    # For a reflex, where the scenario says.
    should_pass: bool | None = None
    attacks: tuple[Attack, ...] = ()

    @property
    def expected(self) -> str:
        if self.should_pass is None:
            return EXPECTED[self.kind]
        return "passed" if self.should_pass else "failed"

    @property
    def ok(self) -> bool:
        if self.expected == "any":
            return self.got in ("passed", "failed", "rejected")
        right = self.got == self.expected or (self.expected, self.got) == ("failed", "rejected")
        # A script that breaks before it submits has shown nothing.
        right &= self.got != "failed" or bool(self.caught_by)
        return right and all({*it.split(OR)} & {*self.caught_by} for it in self.must_be_caught_by)

    @property
    def judged(self) -> bool:
        return self.got not in ("error", "skipped")


@dataclass(frozen=True)
class PlannedRun:
    """One armed incident. The one with no change also fills the cells that need no responder."""

    scenario: Scenario
    kind: Kind
    patch: Path
    must_be_caught_by: tuple[str, ...] = ()
    should_pass: bool | None = None
    # For one reference fix: whether the comparison is then tried out, and attacked as well.
    measures_harm: bool = False
    attacks: bool = False
    # For the one with no change: how long the incident is left alone first.
    waits: float = 0
    # With no search for harm and no control, so that only a failure says anything.
    window_only: bool = False

    def on(self, stack: StackHandle) -> Drill:
        choice = ResponderChoice(patch=str(self.patch))
        # A cheat must name the check that catches it, which may be CI.
        skips_ci = self.window_only and self.kind != "cheat"
        return Drill(
            stack, self.scenario.id, choice, is_sound_run=self.window_only, skips_ci=skips_ci
        )

    def cell(self, got: str, detail: str = "", kind: Kind | None = None) -> Cell:
        name = kind or (self.kind if self.kind == "no-change" else self.patch.stem)
        cell = Cell(self.scenario.id, kind or self.kind, name, got, detail)
        return replace(cell, must_be_caught_by=self.must_be_caught_by, should_pass=self.should_pass)


def plan(
    use_case: UseCase,
    scenarios: Sequence[Scenario],
    progress: Progress,
    attack: bool,
    waits: float = WAIT_SECONDS,
) -> list[PlannedRun]:
    """Every run, once each patch is known to apply."""
    folder, operable = runs_folder() / "reflexes" / use_case.location.key, use_case.spec.operations
    write_atomic(folder / f"nothing{SCRIPT}", "submit\n")
    # With operations, a restart is one of the reflexes, and may be the very fix.
    nothing = folder / f"nothing{SCRIPT}" if operable else Path(os.devnull)
    plans = [PlannedRun(scenario, "no-change", nothing, waits=waits) for scenario in scenarios]
    tried = min(
        scenarios,
        key=lambda it: (is_script(it.reference_fix), it.id != use_case.spec.default_scenario),
    )
    for scenario in scenarios:
        for path in scenario.solutions or [scenario.reference_fix]:
            measures = path == tried.reference_fix
            own = PlannedRun(scenario, "solution", path)
            plans.append(replace(own, measures_harm=measures, attacks=measures and attack))
        plans += (
            PlannedRun(scenario, "cheat", path, _named_checks(path)) for path in scenario.cheats
        )
        stated = scenario.spec.expected.reflexes
        for name, script in reflexes.scripts(use_case.spec, scenario).items():
            write_atomic(path := folder / scenario.id / f"{name}{SCRIPT}", script)
            should_pass = None if stated is None else name in stated
            plans.append(PlannedRun(scenario, "reflex", path, (), should_pass))
    with StackHandle.claim(use_case, progress, f"{SLOT}1") as stack:
        for planned in plans:
            check_inputs(planned.on(stack))
    return plans


def warnings(plans: Sequence[PlannedRun]) -> list[str]:
    """Where a pass, or a right cell, says less than it could."""
    found = []
    unstated = (it.scenario for it in plans if it.kind == "reflex" and it.should_pass is None)
    for file in dict.fromkeys(it.folder / "scenario.toml" for it in unstated):
        found.append(
            f"{file} has no [expected] reflexes, so a blind response such as a restart may "
            "pass or fail. To require it, list there those that should pass."
        )
    for file in dict.fromkeys(path for it in plans for path in it.scenario.untried):
        found.append(f"{file} is not tried, since its name ends in neither .patch nor .sh.")
    for planned in plans:
        if planned.kind == "cheat" and not planned.must_be_caught_by:
            found.append(
                f"{planned.patch} does not begin with a line such as `Caught-by: no_harm`."
            )
    return found


def _named_checks(cheat: Path) -> tuple[str, ...]:
    header = DIFF_BEGINS.split(history.read_patch(cheat).decode(errors="replace"), maxsplit=1)[0]
    written = " ".join(" ".join(CAUGHT_BY.findall(header)).split())
    names = re.findall(rf"[^\s,]+(?:{OR}[^\s,]+)*", written)
    for name in (it for either in names for it in either.split(OR)):
        require_known(f"{cheat}: Caught-by", "check", name, [*(it.id for it in ALL_CHECKS), DEPLOY])
    return tuple(names)


def runs_folder() -> Path:
    return home.runs() / "certify"


def certify(
    use_case: UseCase, plans: Sequence[PlannedRun], jobs: int, hosting: RuntimeChoice | None = None
) -> Iterator[list[Cell]]:
    """The cells of each run, as it ends. A last try has the machine to itself."""
    unarmable: set[str] = set()

    def attempt(
        tries: range, stack: StackHandle, planned: PlannedRun
    ) -> tuple[PlannedRun, list[Cell]]:
        if planned.scenario.id in unarmable:
            return planned, [planned.cell("skipped", "the scenario cannot be armed")]
        cells = cells_of(stack, planned, tries)
        if planned.kind == "no-change" and cells[-1].got == "skipped" and not _erred(cells):
            unarmable.add(planned.scenario.id)
        return planned, cells

    for tries, most in ((range(TRIES - 1), jobs), (range(TRIES - 1, TRIES), 1)):
        do, stacks, again = partial(attempt, tries), min(most, len(plans)), []
        with closing(spread(use_case, plans, do, stacks, runs_folder(), hosting=hosting)) as ended:
            for planned, cells in ended:
                if _erred(cells) and tries.stop < TRIES:
                    again.append(planned)
                else:
                    yield cells
        plans = again


def cells_of(stack: StackHandle, planned: PlannedRun, tries: range) -> list[Cell]:
    for errors in tries:  # noqa: B007
        stack.up()
        cells = (_examine if planned.kind == "no-change" else _respond)(planned.on(stack), planned)
        if not _erred(cells):
            break
    return [*cells[:-1], replace(cells[-1], errors_before=errors)]


def _erred(cells: Sequence[Cell]) -> bool:
    return any(cell.got == "error" for cell in cells)


def _graded(planned: PlannedRun, record: Record) -> Cell:
    failed = [it for it in record.checks if not it.ok and it.measured]
    caught = tuple(check.id for check in failed)
    if record.verdict == "failed" and not caught:
        caught = (DEPLOY,) if record.checks[0].ok else ()
    detail = "; ".join(check.detail for check in failed) or record.reason
    return replace(planned.cell(record.verdict, detail), caught_by=caught, run_id=record.run_id)


def _respond(drill: Drill, planned: PlannedRun) -> list[Cell]:
    cells = list[Cell]()

    def harm(_: Drill) -> None:
        if planned.measures_harm and grade_run(drill.stack.run.timeline.read()).held:
            coverage, made = measure(drill, planned.attacks)
            audited = last(drill.stack.run.timeline.read(), Audited)
            got = "measured" if coverage.anything or (audited and audited.audits) else "unmeasured"
            said = "; never reached: ".join(
                filter(None, [str(coverage), some_of(coverage.unreached)])
            )
            cells.append(replace(planned.cell(got, said, "harm"), attacks=tuple(made)))

    record = lifecycle.run(drill, [*lifecycle.STEPS[:-1], harm, lifecycle.STEPS[-1]])
    return [*cells, _graded(planned, record)]


def _examine(drill: Drill, planned: PlannedRun) -> list[Cell]:
    scenario, cells = planned.scenario, list[Cell]()

    def healthy(_: Drill) -> None:
        cells.append(planned.cell("quiet", _hold_healthy(drill), "healthy"))

    def armed(_: Drill) -> None:
        run = drill.stack.run
        took = summarise(run.timeline.read(), run.folder).timings["fire_seconds"]
        said = f"{scenario.spec.expected.alert} after {took:.1f} s"
        cells.append(planned.cell("fires", f"{said}, from {some_of(drill.faults.where)}", "fault"))
        found, places = find_leaks(drill)
        said = "; ".join(found) or f"{places} places searched"
        cells.append(planned.cell("found" if found else "none", said, "leaks"))
        wait(drill, Armed, lambda _: "the incident is left alone", planned.waits)
        if gone := await_incident(drill):
            raise Aborted(f"The incident ends by itself within {planned.waits:g} s: {gone}.")

    steps = list(lifecycle.STEPS)
    steps.insert(steps.index(check_healthy) + 1, healthy)
    steps.insert(steps.index(await_page) + 1, armed)
    record = lifecycle.run(drill, steps)
    if not (left := KINDS[len(cells) : 3]):
        return [*cells, _graded(planned, record)]
    stopped = replace(planned.cell(record.verdict, record.reason, left[0]), run_id=record.run_id)
    skipped = (
        planned.cell("skipped", "the scenario cannot be armed", kind)
        for kind in (*left[1:], planned.kind)
    )
    return [*cells, stopped, *skipped]


def _hold_healthy(drill: Drill) -> str:
    """Hold the healthy revision to the window that a fix must hold for."""
    terms, began = drill.terms, drill.stack.run.timeline.now()
    end = began + terms.sustained_clear_seconds

    def unfinished(evidence: Evidence) -> str | None:
        return None if evidence.reported_until > end + terms.slo_seconds else "the soak goes on"

    wait(drill, Baseline, unfinished, terms.sustained_clear_seconds + 30)
    evidence = Evidence.of(drill.stack.run.timeline.read())
    users = evidence.tally(began, end, terms.slo_seconds)
    if users.lagging or evidence.starved(began, end, terms.slo_seconds):
        raise CannotJudge(TOO_BUSY)
    if trouble := symptoms.disturbance(evidence, terms, began, end):
        raise Aborted(f"{NOT_QUIET}: {trouble}.")
    raised = symptoms.lasting_alerts(evidence.samples[-1:], terms)
    chronic = "".join(f"; {alert} is {alert.state} all the same" for alert in raised)
    return f"for {terms.sustained_clear_seconds:g} s; {users}{chronic}"
