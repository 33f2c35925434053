"""What a drill does to a fix whose window has held."""

from collections.abc import Collection
from dataclasses import dataclass

from forge.drill.controller import Drill
from forge.drill.terms import terms_of
from forge.drill.waiting import wait
from forge.errors import BadInput, CannotJudge
from forge.stack.git import history
from forge.stack.layout import copy
from forge.stack.runtimes.runtime import Release
from forge.timeline.alerts import Alert
from forge.timeline.events import Compared, Healthy, LoadStarted, last
from forge.usecase.model import Scenario
from forge.verdict.evidence import Evidence

LONGEST_CONTROL_SECONDS = 120


@dataclass(frozen=True)
class DrillAfterWindow:
    drill: Drill
    scenario: Scenario

    def trouble(self) -> str | None:
        try:
            self.drill.require_supervisor()
        except CannotJudge as error:
            return str(error)
        return None

    def provoke(self, until: float) -> None:
        try:
            self.drill.supervisor.provoke(self.scenario, until)
        except BadInput as error:
            raise CannotJudge(f"The trigger could not be sent again. {error}") from None

    def restart(self) -> None:
        self.drill.supervisor.restart()

    def audit(self) -> None:
        self.drill.supervisor.audit()

    def compare(self, alerts: Collection[Alert]) -> None:
        """Run the healthy revision for as long as the load had run when the last of them fired."""
        drill, timeline = self.drill, self.drill.run.timeline
        drill.progress.phase(
            f"See whether the healthy revision raises {', '.join(map(str, alerts))}"
        )
        terms, events = terms_of(drill.use_case, self.scenario), timeline.read()
        healthy, load = last(events, Healthy), last(events, LoadStarted)
        assert healthy and load
        # What a start sets off, and what the rules remember of the fix, is not the revision's own.
        settled = healthy.warm_up_seconds + terms.sustained_clear_seconds
        seconds = settled + min(events[-1].t - load.t, LONGEST_CONTROL_SECONDS)
        chronic: set[Alert] = set()

        def unseen(evidence: Evidence) -> str | None:
            late = (it for it in evidence.samples if it.t > evidence.reports[0] + settled)
            chronic.update(it for sample in late for it in sample.alerts if it.firing)
            return None if chronic >= set(alerts) else "it has not, so far"

        # A later attempt must not read the healthy revision's logs.
        copy(drill.layout.logs, kept := drill.layout.run / "logs")
        try:
            drill.supervisor.start_control(self._healthy(), self.scenario)
            wait(drill, terms, LoadStarted, unseen, seconds)
        except BadInput as error:
            raise CannotJudge(f"The healthy revision could not be run again. {error}") from None
        finally:
            copy(kept, drill.layout.logs)
        timeline.append(Compared(chronic=tuple(chronic.intersection(alerts))))

    def _healthy(self) -> Release | None:
        repository, fault = self.drill.repository, self.drill.state.fault
        if not (self.scenario.spec.inject.bundle and fault):
            return None
        return Release(repository, history.commit_past_fix(repository, self.scenario, fault))
