"""`forge campaign search`: rounds of generated incidents, drawn towards what responders fail."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from forge.authoring.generate.drawing import Wanted
from forge.authoring.generate.generation import Generation
from forge.campaign import running
from forge.campaign.executor import Local
from forge.campaign.folder import CampaignFolder
from forge.campaign.spec import load_campaign
from forge.campaign.tries import Tries
from forge.drill.stacks.pool import default_jobs
from forge.incident.progress import Progress
from forge.stack.runtimes.hosting import RuntimeChoice

MOST_CAUSES, FEWEST_KINDS = 4, 2


class Played(NamedTuple):
    scenario: str
    # One for each cause, in order of name.
    kinds: tuple[str, ...]
    tries: Tries

    @property
    def kept(self) -> bool:
        return 2 * self.tries.passed < self.tries.made


def by_combination(played: Sequence[Played]) -> dict[tuple[str, ...], Tries]:
    """The least passed first."""
    found = defaultdict[tuple[str, ...], list[Tries]](list)
    for it in played:
        found[it.kinds].append(it.tries)
    totals = {kinds: Tries.total(own) for kinds, own in found.items()}
    return dict(sorted(totals.items(), key=lambda it: (it[1].chance, it[0])))


def following(first: Wanted, last: Wanted, rounds: Sequence[Sequence[Played]]) -> Wanted:
    """One more cause while most are passed, and the kinds that have been passed least."""
    played = [it for own in rounds for it in own]
    harder = Tries.total(it.tries for it in rounds[-1]).chance > 1 / 2
    causes = min(last.causes + harder, MOST_CAUSES)
    chances = {
        kind: Tries.total(it.tries for it in played if kind in it.kinds).chance
        for kind in first.kinds
    }
    # One that has not been played may have no candidate, so it takes no other's place.
    ranked = sorted(it for kind, it in chances.items() if any(kind in own.kinds for own in played))
    worst = ranked[: max(FEWEST_KINDS, (len(ranked) + 1) // 2)]
    kinds = [kind for kind, it in chances.items() if it <= max([*worst, 1 / 2])]
    return Wanted(first.count, first.seed + len(rounds), kinds, causes, first.part)


@dataclass
class Search:
    """Each round is a generated set and a campaign, so a stopped search goes on as those do."""

    file: Path
    out: Path
    progress: Progress
    tell: Callable[[], running.Tell]
    jobs: int | None = None
    rounds: list[list[Played]] = field(default_factory=list)

    @property
    def played(self) -> list[Played]:
        return [it for own in self.rounds for it in own]

    def run(self, first: Wanted, keep: int, most_rounds: int) -> None:
        wanted = first
        while len(self.rounds) < most_rounds and sum(it.kept for it in self.played) < keep:
            folder = CampaignFolder(self.out / f"round-{len(self.rounds) + 1}")
            if not (scenarios := self._scenarios(folder, wanted)):
                return self.progress.warn("No further incident could be made, so it ends here.")
            self.rounds.append(self._play(folder, scenarios))
            wanted = following(first, wanted, self.rounds)
        return None

    def _scenarios(self, folder: CampaignFolder, wanted: Wanted) -> list[str]:
        if folder.manifest_path.exists():
            return list(folder.manifest()["scenarios"])
        use_case = load_campaign(self.file, ()).use_case
        of = f"{wanted.causes} cause{'s' * (wanted.causes > 1)} from {', '.join(wanted.kinds)}"
        self.progress.note(f"Round {len(self.rounds) + 1}: {wanted.count} incidents, with {of}.")
        made = Generation(use_case, wanted, self.progress)
        made.run(self.jobs or default_jobs(use_case), RuntimeChoice())
        return [it.id for it in made.made]

    def _play(self, folder: CampaignFolder, scenarios: Sequence[str]) -> list[Played]:
        campaign = load_campaign(self.file, scenarios)
        executor = Local(campaign, folder, self.progress, self.jobs)
        running.run(campaign, folder, executor, self.progress, self.tell())
        tries, specs = running.tries_in(folder, campaign.choices), campaign.use_case.scenarios
        return [
            Played(id, tuple(sorted(made.kinds or [str(it.spec.kind)])), tries.get(id, Tries()))
            for id, it in specs.items()
            if (made := it.spec.generated)
        ]
