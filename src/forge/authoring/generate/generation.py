"""From a use case to a set of certified scenarios."""

import os
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from forge import pages
from forge.authoring.generate import findings
from forge.authoring.generate.draft import Draft
from forge.authoring.generate.drawing import Queue, Wanted, candidates
from forge.authoring.generate.findings import Findings
from forge.authoring.generate.pace import Pace
from forge.authoring.generate.survey import Survey
from forge.authoring.generate.trials import UNJUDGED, Outcome, Trials
from forge.authoring.generate.watching import LONGEST_SECONDS, times_to_fire
from forge.drill.stacks.closing import SLOT
from forge.drill.stacks.handle import StackHandle
from forge.drill.stacks.pool import spread
from forge.errors import BadInput, CannotJudge
from forge.incident.progress import Progress
from forge.stack.runtimes.hosting import RuntimeChoice
from forge.store import write_atomic
from forge.usecase.loading import read_scenario
from forge.usecase.model import Scenario, UseCase
from forge.usecase.schema import Generated

# So many in a row that cannot be judged are the machine's doing, and not the candidates'.
MOST_UNJUDGED = 8


@dataclass
class Generation:
    use_case: UseCase
    wanted: Wanted
    progress: Progress
    # The set, with what an earlier command made of it.
    made: list[Scenario] = field(init=False)
    findings: Findings = field(init=False)
    # Why a kind has no candidate.
    lacking: dict[str, str] = field(default_factory=dict)
    # Why there are fewer than were asked for.
    shortfall: str = ""

    def __post_init__(self) -> None:
        use_case, wanted = self.use_case, self.wanted
        own = use_case.generated(wanted.seed)
        for it in own:
            if (made := it.spec.generated) and (made.causes, made.part) != self._set:
                raise BadInput(
                    f"{it.id} was made with seed {wanted.seed}, and another --causes or --part. "
                    "Give this set a --seed of its own."
                )
        if not times_to_fire(use_case):
            raise BadInput(
                f"{use_case.name} has no alert that fires within {LONGEST_SECONDS} s. "
                'Set [monitor] compress = "auto".'
            )
        if not os.access(use_case.folder, os.W_OK):
            raise BadInput(f"{use_case.folder} is read-only. Copy it, and generate in the copy.")
        self.made = [it for it in own if it.spec.kind in wanted.kinds][: wanted.count]
        self._numbered = len(own)
        stamp = use_case.hash_with([])
        self.findings = Findings(use_case=use_case.name, seed=wanted.seed, stamp=stamp)
        if self.file.exists() and (earlier := Findings.read(self.file)).stamp == stamp:
            self.findings = earlier

    @property
    def file(self) -> Path:
        return findings.folder() / self.use_case.location.key / f"{self.wanted.seed}.json"

    @property
    def tried(self) -> int:
        return len(self.made) + len(self.findings.discarded)

    @property
    def reasons(self) -> Counter[str]:
        return Counter(self.findings.discarded.values())

    def run(self, jobs: int, hosting: RuntimeChoice, minutes: float | None = None) -> None:
        if len(self.made) >= self.wanted.count:
            return
        deadline = time.monotonic() + 60 * minutes if minutes else None
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="drafts-", dir=self.file.parent) as folder:
            survey = self._survey(scratch := Path(folder), hosting)
            drawn, self.lacking = candidates(survey, self.wanted)
            drafts = (Draft(survey, it, self.wanted.seed) for it in drawn)
            known = {*self.use_case.scenarios}
            known |= {id for id, why in self.findings.discarded.items() if why != UNJUDGED}
            queue = Queue(self.wanted, [it for it in drafts if it.id not in known], self.made)
            self.progress.phase(f"Try up to {len(drawn):,} candidates")
            self._work_through(queue, Trials(survey, scratch), jobs, hosting, deadline)
        if len(self.made) < self.wanted.count:
            late = deadline and time.monotonic() > deadline
            self.shortfall = f"the {minutes:g} minutes ran out" if late else "no candidate is left"

    def write_page(self) -> Path:
        groups = {self.use_case.name: findings.grouped(self.findings.unalerted)}
        page = pages.render("unalerted.html", section=None, use_cases=groups, problems=())
        write_atomic(path := self.file.with_suffix(".html"), page)
        return path

    @property
    def _set(self) -> tuple[int, str]:
        return self.wanted.causes, "{}/{}".format(*self.wanted.part)

    def _survey(self, scratch: Path, hosting: RuntimeChoice) -> Survey:
        with StackHandle.claim(self.use_case, self.progress, f"{SLOT}1") as stack:
            stack.hosting = hosting
            try:
                stack.up(scraped=False)
                stack.require_confined(False, "A generated fault")
                self.progress.phase("See what the journeys use")
                return Survey.of(stack, scratch, self.wanted.seed)
            finally:
                stack.down()

    def _work_through(
        self,
        queue: Queue,
        trials: Trials,
        jobs: int,
        hosting: RuntimeChoice,
        deadline: float | None,
    ) -> None:
        turn, pace, unjudged = threading.Lock(), Pace(jobs), 0

        def work() -> Iterator[Draft | None]:
            while not deadline or time.monotonic() < deadline:
                with turn:
                    if draft := queue.next(len(pace.under_way)) if pace.has_room else None:
                        pace.begin(draft.id)
                    if not pace.under_way:
                        return
                yield draft

        runs = trials.scratch / "runs"
        with closing(
            spread(self.use_case, work(), trials, jobs, runs, hosting=hosting)
        ) as outcomes:
            for outcome in outcomes:
                with turn:
                    if pace.end(outcome.draft.id, outcome.too_busy):
                        queue.again(outcome.draft)
                        self.progress.step(f"The machine is too busy: {pace.most} at a time now")
                        continue
                    self._take(outcome, queue)
                unjudged = (unjudged + 1) * (outcome.discarded == UNJUDGED)
                if unjudged >= MOST_UNJUDGED:
                    raise CannotJudge(f"{unjudged} candidates in a row were lost. {outcome.detail}")
                if len(self.made) >= self.wanted.count:
                    return

    def _take(self, outcome: Outcome, queue: Queue) -> None:
        draft, said = outcome.draft, outcome.discarded
        if outcome.discarded:
            self.findings.discarded[draft.id] = outcome.discarded
            self.findings.unalerted += filter(None, [outcome.unalerted])
            said += f" ({' '.join(outcome.detail.split())[:200]})" * bool(outcome.detail)
            if draft.sighting:
                queue.not_certified(draft)
        elif draft.reflexes is None:
            assert draft.sighting
            queue.paged(draft)
            said = f"pages on {draft.sighting.alert}, and harms {draft.sighting.share:.0%}"
        else:
            self.findings.discarded.pop(draft.id, None)
            self.made.append(self._publish(draft))
            said = "certified"
        self.findings.write(self.file)
        count = f"{len(self.made)}/{self.wanted.count}"
        self.progress.step(f"{count} {draft.id}, {draft.candidate.title}: {said}")

    def _publish(self, draft: Draft) -> Scenario:
        """Whole or not at all. A rename replaces no folder that holds anything."""
        assert draft.sighting
        (scenarios := self.use_case.folder / "scenarios").mkdir(exist_ok=True)
        self._numbered += 1
        (causes, part), share = self._set, draft.sighting.share
        made = Generated(
            seed=draft.seed, number=self._numbered, share=share, causes=causes, part=part
        )
        facts = made.model_dump() | {"kinds": list(draft.candidate.kinds or [draft.candidate.kind])}
        with tempfile.TemporaryDirectory(prefix=".", dir=scenarios) as hidden:
            try:
                draft.write(Path(hidden, draft.id), facts).folder.rename(scenarios / draft.id)
            except OSError as error:
                raise BadInput(f"Cannot make {scenarios / draft.id}: {error.strerror}.") from None
        file = scenarios / draft.id / "scenario.toml"
        return read_scenario(file, self.use_case.folder, self.use_case.spec)
