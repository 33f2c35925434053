"""`forge campaign run`: begin a campaign or go on with it, until every planned run has ended."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import closing

from forge import home
from forge.campaign import tries
from forge.campaign.executor import Executor
from forge.campaign.folder import CampaignFolder
from forge.campaign.schedule import Planned, Schedule, counts, plan
from forge.campaign.spec import Campaign
from forge.campaign.tries import Tries
from forge.drill.stacks.closing import down_leftovers
from forge.incident.ladder import rungs
from forge.incident.progress import Progress
from forge.incident.record import Record
from forge.interrupts import uninterrupted
from forge.stack.claims import claim
from forge.stack.layout import Layout
from forge.timeline.terms import RULES_VERSION

# The schedule, then the run that has just ended (none at the start) and whether it is tried again.
Tell = Callable[[Schedule, Record | None, bool], None]


def run(
    campaign: Campaign, folder: CampaignFolder, executor: Executor, progress: Progress, tell: Tell
) -> Schedule:
    lock = home.cache() / "campaigns" / f"{folder.id}.lock"
    with claim(lock, f"The campaign in {folder.path} is already running"):
        down_leftovers(Layout.of(campaign.use_case.location), progress)
        manifest = folder.agreed(campaign)
        folder.close_open_runs()
        schedule = _schedule(campaign, folder)
        if schedule.done:
            progress.note(f"{schedule.done} of {schedule.total} runs are already done.")
        if not schedule.over:
            progress.phase("Check that the responders start")
            left = {planned.responder for planned in schedule.waiting}
            jobs = executor.prepare(sorted(left), len(schedule.waiting))
            progress.phase(f"Run {len(schedule.waiting)}, {jobs} at a time")
        folder.begin(manifest)
        try:
            if not schedule.over:
                _warn_of_other_rules(folder, progress)
                _execute(campaign, executor, schedule, progress, tell)
        finally:
            with uninterrupted():
                folder.list_runs()
                # A stored fix says nothing of how hard an incident is.
                agents = [name for name, it in campaign.choices.items() if it.kind != "scripted"]
                if own := tries_in(folder, agents):
                    tries.note(campaign.use_case, folder.id, own)
    return schedule


def tries_in(folder: CampaignFolder, responders: Collection[str]) -> dict[str, Tries]:
    passes = defaultdict[str, list[bool]](list)
    for record in filter(counts, folder.records() if responders else ()):
        if (planned := Planned.of(record)) and planned.responder in responders:
            passes[planned.scenario].append(record.verdict == "passed")
    return {scenario: Tries.of(own) for scenario, own in passes.items()}


def _warn_of_other_rules(folder: CampaignFolder, progress: Progress) -> None:
    ended = (run for run in folder.all_runs() if run.record_path.exists())
    if older := sum(run.timeline.opening().terms.rules_version != RULES_VERSION for run in ended):
        progress.warn(
            f"{older} of its runs were judged by an earlier Forge's rules, and the rest will be "
            "judged by stricter ones. For a fair comparison, start again with a new --out."
        )


def _execute(
    campaign: Campaign, executor: Executor, schedule: Schedule, progress: Progress, tell: Tell
) -> None:
    tell(schedule, None, False)
    silent: set[str] = set()
    with closing(executor.execute(schedule)) as records:
        for record in records:
            tell(schedule, record, schedule.finish(record))
            planned = Planned.of(record)
            uncounted = campaign.spec.token_cap and record.attempts and record.tokens is None
            if planned and uncounted and planned.responder not in silent:
                silent.add(planned.responder)
                progress.warn(f"{planned.responder} reports no tokens, so the cap cannot see it.")


def _schedule(campaign: Campaign, folder: CampaignFolder) -> Schedule:
    spec, names = campaign.spec, list(campaign.choices)
    most_tokens = {
        name: it.limits.tokens * (it.attempts or (rungs.ATTEMPTS if it.kind == "ladder" else 1))
        for name, it in campaign.choices.items()
        if it.kind != "scripted"
    }
    planned, in_turn = (
        plan(names, campaign.scenarios, spec.repeats),
        filter(campaign.remembers, names),
    )
    return Schedule(
        planned, folder.records(), spec.retries, set(in_turn), spec.token_cap, most_tokens
    )
