"""A model's opinion of every analysis in a campaign."""

from forge.campaign.folder import CampaignFolder
from forge.campaign.schedule import Planned, counts
from forge.incident import judge
from forge.incident.progress import Progress
from forge.incident.run import Run
from forge.model import ModelSettings

COUNTED = ("runs", "judged", *judge.CRITERIA)


def judge_all(
    folder: CampaignFolder, settings: ModelSettings, progress: Progress
) -> dict[str, dict[str, int]]:
    """By responder. What this model has judged already is not asked again."""
    found = {name: dict.fromkeys(COUNTED, 0) for name in folder.manifest()["responders"]}
    progress.phase("Judge the analyses")
    for record in filter(counts, folder.records()):
        if not (planned := Planned.of(record)) or planned.responder not in found:
            continue
        own, run = found[planned.responder], Run(record.folder)
        own["runs"] += 1
        if judge.lacking(run):
            continue
        if not (opinion := judge.stored(run)) or opinion.get("model") != settings.name:
            opinion = judge.judge(run, settings)
            progress.step(str(planned))
        for key in ("judged", *filter(opinion.get, judge.CRITERIA)):
            own[key] += 1
    return found
