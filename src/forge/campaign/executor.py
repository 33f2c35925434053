"""Where a campaign's runs happen: the one unit of work, and the executor for this machine."""

import tempfile
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from forge.agents.choice import ResponderChoice
from forge.campaign import fileset, preflight
from forge.campaign.fileset import FileSet
from forge.campaign.folder import CampaignFolder
from forge.campaign.schedule import JUDGED, Planned, Schedule
from forge.campaign.spec import Campaign
from forge.drill import lifecycle
from forge.drill.drill import Drill
from forge.drill.stacks import closing
from forge.drill.stacks.handle import StackHandle
from forge.drill.stacks.pool import default_jobs, spread
from forge.incident.ladder.rungs import Memory
from forge.incident.progress import Progress
from forge.incident.record import Record
from forge.remediation import SkillRegistry


class Executor(Protocol):
    def prepare(self, responders: Sequence[str], runs: int) -> int:
        """Check that these responders start. Returns how many runs will go side by side."""

    def execute(self, schedule: Schedule) -> Generator[Record, None, None]:
        """Work until the schedule is over. A run is in the campaign's folder when it is yielded."""


def carry_out(
    stack: StackHandle, planned: Planned, choice: ResponderChoice, skills: FileSet
) -> tuple[Record, FileSet]:
    """One run that starts with these skills. Returns its record, and the skills after it."""
    with tempfile.TemporaryDirectory(dir=stack.layout.folder) as scratch:
        fileset.unpack(skills, folder := Path(scratch, "skills"))
        memory = Memory(SkillRegistry(folder))
        drill = Drill(stack, planned.scenario, choice, memory=memory, campaign=planned.place)
        record = lifecycle.run(drill)
        # A run that will be tried again must not help or harm its next try.
        return record, fileset.pack(folder) if record.verdict in JUDGED else skills


@dataclass
class Local:
    campaign: Campaign
    folder: CampaignFolder
    progress: Progress
    jobs: int | None = None

    def prepare(self, responders: Sequence[str], runs: int) -> int:
        campaign = self.campaign
        choices = {name: campaign.choices[name] for name in responders}
        with StackHandle.claim(campaign.use_case, self.progress, f"{closing.SLOT}1") as stack:
            stack.hidden = self._hidden
            preflight.check(stack, choices, campaign.scenarios, campaign.confined)
        if (self.jobs or 0) > (carried := default_jobs(campaign.use_case)):
            self.progress.warn(
                f"This machine carries {carried} jobs. With {self.jobs}, the services may "
                "be slow enough to fail an honest fix."
            )
        self.jobs = min(self.jobs or carried, runs)
        return self.jobs

    def execute(self, schedule: Schedule) -> Generator[Record, None, None]:
        campaign, folder = self.campaign, self.folder

        def work() -> Iterator[Planned | None]:
            while not schedule.over:
                yield schedule.take()

        def do(stack: StackHandle, planned: Planned) -> Record:
            name = planned.responder
            skills = fileset.pack(folder.skills / name)
            record, skills = carry_out(stack, planned, campaign.choices[name], skills)
            if campaign.remembers(name):
                folder.keep_skills(name, skills)
            return record

        assert self.jobs
        yield from spread(
            campaign.use_case, work(), do, self.jobs, folder.runs, campaign.confined, self._hidden
        )

    @property
    def _hidden(self) -> tuple[Path, ...]:
        campaigns = (self.folder, *CampaignFolder.known())
        return tuple(path for it in campaigns for path in (it.runs, it.skills))
