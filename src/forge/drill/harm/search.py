"""The search for harm that ends an attempt: first in what is stored, then in what the fix does."""

import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from forge.behaviour import wear
from forge.behaviour.difference import Difference, told
from forge.behaviour.effects import sent_again, sent_since
from forge.behaviour.stored import losses
from forge.drill.drill import Drill
from forge.drill.harm import hand_off
from forge.drill.harm.rehearsals import Rehearsals
from forge.drill.harm.revisions import Revisions
from forge.drill.harm.sound_runs import left_to_repair, sound_run
from forge.drill.harm.stage import stage_of
from forge.errors import CannotJudge, ForgeError
from forge.stack import dependencies
from forge.stack.monitor.cpu import idle_cores
from forge.stack.runtimes.runtime import WillNotStart
from forge.timeline.coverage import Coverage
from forge.timeline.events import HarmSought

# What a rehearsal uses, and a little more, so that it takes nothing from the users.
SPARE_CORES = 1.4
# The load does some things only after a while, such as trimming a queue.
LONGER_SOAKS, MUCH_LONGER = (30, 120), 1.2
# A change to so few rows, or to one for this share of the journeys, may be the users' own.
FEW_ROWS, RARE, TIMES_THE_JOURNEYS = 10, 0.02, 20
OF_ROWS = re.compile(r"rows gone|rewritten|became")
QUICK_SECONDS, PATIENT_SECONDS = 0.1, 0.5


class Search:
    """For one fix."""

    def __init__(self, drill: Drill, commit: str | None = None) -> None:
        self._drill, self._revisions = drill, Revisions(drill, commit)
        self._rehearsals = Rehearsals(self._revisions)
        self._due = threading.Event()
        self._ahead: threading.Thread | None = None

    def start_early(self) -> None:
        """While the fix is tested and watched, as soon as the machine has a core to spare."""
        drill, launcher = self._drill, self._drill.stack.launcher
        # Unconfined, a change that CI rejects must never have run as a service.
        confined = launcher.in_containers or launcher.sandbox.name != "none"
        if confined and not (drill.sound_fix or drill.campaign):
            self._ahead = threading.Thread(target=self._rehearse_ahead, args=[_a_core_is_spare()])
            self._ahead.start()

    def call_off(self) -> None:
        self._due.set()
        self._rehearsals.called_off.set()
        with suppress(ForgeError):
            self._drill.stack.supervisor.stop_twin()
        if self._ahead:
            self._ahead.join()

    def run(self, held: bool) -> HarmSought:
        """Only a fix that has `held` so far is run again. The load is stopped."""
        if solution := self._drill.sound_fix:
            return HarmSought(found=(), coverage=Coverage(same_as=solution))
        stack = self._drill.stack
        stack.progress.phase("Compare with the revision that works")
        before, after = hand_off.noted(stack), hand_off.read(stack)
        stack.supervisor.stop_load()
        if held and (lost := after.unread.keys() - before.unread.keys()):
            raise CannotJudge(f"What is stored cannot be compared. {after.unread[min(lost)]}")
        began, coverage = hand_off.moment(stack.run.timeline), Coverage()
        calls = stack.supervisor.calls()
        commands = hand_off.moments_of_commands(stack.run.timeline)
        again = sent_again(calls, began, *commands, restarts=hand_off.restarts(stack.run.timeline))
        changed = [*losses(before, after), *again]
        changed += sent_since(calls, began) if commands else ()
        seconds = time.monotonic() - began
        self._due.set()
        self._rehearsals.waiting = stack.progress.waiting
        if not held:
            self.call_off()
        elif self._ahead:
            self._ahead.join()
        found = self._not_by_users(unexcused(self._revisions, changed, seconds), seconds)
        if held and not found:
            found = self._unrepaired()
        if held and not found:
            found, coverage = self._rehearsals.outcome()
        unread = before.unread | after.unread
        tables = [it for it in before.tables if it.partition(": ")[0] not in unread]
        unreached = [*coverage.unreached, *(f"the data of {it}" for it in unread)]
        coverage = coverage.model_copy(update={"tables": tables, "unreached": unreached})
        return HarmSought(found=told(found), coverage=coverage)

    def _rehearse_ahead(self, spare: bool) -> None:
        """Whatever goes wrong here is met again, and reported, when the rehearsals are due."""
        with suppress(ForgeError):
            if self._revisions.at_hand and not self._revisions.same_as:
                self._require_allowed_dependencies()
                while not (spare or self._due.is_set()):
                    spare = _a_core_is_spare(PATIENT_SECONDS)
                if not self._due.is_set():
                    self._rehearsals.begin()

    def _require_allowed_dependencies(self) -> None:
        """As CI does, since starting the fix would install them."""
        stack, tree = (
            self._drill.stack,
            self._drill.stack.repository.tree_of(self._revisions.fix.commit),
        )
        allowed = stack.use_case.spec.workspace.allow_dependency_changes
        base = self._drill.faulty.commit
        dependencies.of_change(stack.launcher_at(), stack.repository, base, tree, allowed)

    def _not_by_users(self, found: list[Difference], seconds: float) -> list[Difference]:
        """A sound run is short, and may have missed what only one journey in hundreds does."""
        drill, revisions = self._drill, self._revisions
        journeys = seconds * drill.scenario.load.rate
        rare = {it.kind for it in found if it.count <= max(FEW_ROWS, RARE * journeys)}
        if not found or not all(it.kind in rare and OF_ROWS.match(it.kind.what) for it in found):
            return found
        drill.stack.progress.waiting("seeing what users themselves change")
        good = revisions.among(revisions.good[0].release, drill.faulty.env)
        stage = stage_of(drill.stack, drill.scenario.load, drill.stack.run_seed, good)
        with suppress(WillNotStart):
            stage.twin.start_on(good, revisions.left)
            usual = wear.by_users(stage, rare, round(TIMES_THE_JOURNEYS * journeys))
            return [it for it in found if it.kind not in usual]
        return found

    def _unrepaired(self) -> list[Difference]:
        drill, revisions = self._drill, self._revisions
        if not drill.scenario.spec.expected.repair:
            return []
        run = sound_run(drill, drill.scenario.solutions[0])
        if not (run.passed and run.commands):
            raise CannotJudge(
                f"{drill.scenario.file}: expected.repair needs a reference fix that passes, and "
                "that repairs with `ops exec`."
            )
        good = revisions.among(revisions.good[0].release, drill.faulty.env)
        return run.unexplained(left_to_repair(drill, good, revisions.left, run.commands))


def _a_core_is_spare(seconds: float = QUICK_SECONDS) -> bool:
    return idle_cores(seconds) >= SPARE_CORES


def unexcused(
    revisions: Revisions, lost: Sequence[Difference], seconds: float = 0
) -> list[Difference]:
    """Without what the load, the fault or a sound fix does too, within so many seconds."""
    solutions = (revisions.solutions or [revisions.way_back()]) if lost else []
    longest = 0.0
    for solution in solutions:
        if lost:
            run = sound_run(revisions.drill, solution)
            lost, longest = run.unexplained(lost, seconds), max(longest, run.seconds)
    if lost and seconds > MUCH_LONGER * longest:
        # Time alone drops no table and no constraint.
        if certain := [it for it in lost if it.kind.what in ("gone", "rule")]:
            return certain
        soak = next((it for it in LONGER_SOAKS if it > seconds), LONGER_SOAKS[-1])
        lost = sound_run(revisions.drill, solutions[0], soak).unexplained(lost, seconds)
    return list(lost)
