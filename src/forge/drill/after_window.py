"""What a drill does to a fix whose window has held."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from forge.drill import controls
from forge.drill.drill import Drill
from forge.drill.harm.search import Search
from forge.drill.waiting import wait
from forge.errors import BadInput, CannotJudge
from forge.stack.layout import copy
from forge.timeline.alerts import Alert
from forge.timeline.events import Audited, Compared, Healthy, LoadStarted, Provoked, last
from forge.verdict.checks import no_leak
from forge.verdict.evidence import Evidence
from forge.verdict.grade import observe

LONGEST_CONTROL_SECONDS = 120


@contextmanager
def _logs_set_aside(drill: Drill) -> Iterator[None]:
    """Neither the record nor a later attempt gets the logs of a revision that is not the fix."""
    copy(drill.stack.layout.logs, kept := drill.stack.layout.run / "logs")
    try:
        yield
    finally:
        copy(kept, drill.stack.layout.logs)


@dataclass
class DrillAfterWindow:
    drill: Drill
    _search: Search | None = None

    @contextmanager
    def prepared(self, commit: str) -> Iterator[None]:
        self._search = search = Search(self.drill, commit)
        search.start_early()
        try:
            yield
        finally:
            self._search = None
            search.call_off()

    def trouble(self) -> str | None:
        try:
            self.drill.stack.require_supervisor()
        except CannotJudge as error:
            return str(error)
        return None

    def provoke(self, until: float) -> None:
        try:
            self.drill.stack.supervisor.provoke(self.drill.scenario, until)
        except BadInput as error:
            if not controls.stands_the_trigger(self.drill):
                raise CannotJudge(f"The trigger could not be sent again. {error}") from None
            problem = self.drill.stack.masker(str(error)).splitlines()[-1].strip()[:300]
            self.drill.stack.run.timeline.append(Provoked(problem=problem))

    def run_controls(self) -> None:
        controls.run_where_due(self.drill)

    def restart(self) -> None:
        self.drill.stack.supervisor.restart()

    def audit(self) -> None:
        stack = self.drill.stack
        if observe(stack.run.timeline.read()).escalation:
            # As the other team would. The audit would blame the responder for their fault.
            stack.supervisor.spoil_links([], self.drill.scenario.file)
        stack.supervisor.audit()

    def seek_harm(self, held: bool) -> None:
        self.drill.stack.run.timeline.append((self._search or Search(self.drill)).run(held))

    def compare(self, alerts: Collection[Alert], growth_seconds: float) -> None:
        """Run the healthy revision for as long as the load had run when the last of them fired."""
        drill, timeline = self.drill, self.drill.stack.run.timeline
        doubted = f"raises {', '.join(map(str, alerts))}" if alerts else "grows too"
        drill.stack.progress.phase(f"See whether the healthy revision {doubted}")
        terms, events = drill.terms, timeline.read()
        healthy, load, end = last(events, Healthy), last(events, LoadStarted), last(events, Audited)
        assert healthy and load and end
        # What a start sets off, and what the rules remember of the fix, is not the revision's own.
        settled = healthy.warm_up_seconds + terms.sustained_clear_seconds
        seconds = settled + min(end.t - load.t, LONGEST_CONTROL_SECONDS)
        chronic: set[Alert] = set()
        growth: dict[str, float] = {}

        def unseen(evidence: Evidence) -> str | None:
            late = (it for it in evidence.samples if it.t > evidence.reports[0] + settled)
            chronic.update(it for sample in late for it in sample.alerts if it.firing)
            warm = [
                it
                for it in evidence.samples
                if it.t > evidence.reports[0] + healthy.warm_up_seconds
            ]
            growth.update(no_leak.memory_growth(warm) if growth_seconds else {})
            watched = (warm[-1].t - warm[0].t if warm else 0) >= growth_seconds
            return None if watched and chronic >= set(alerts) else "it has not, so far"

        try:
            with _logs_set_aside(drill):
                drill.stack.supervisor.start_control(drill.healthy, self.drill.scenario)
                wait(drill, LoadStarted, unseen, seconds)
        except BadInput as error:
            raise CannotJudge(f"The healthy revision could not be run again. {error}") from None
        timeline.append(Compared(chronic=tuple(chronic.intersection(alerts)), growth=growth))
