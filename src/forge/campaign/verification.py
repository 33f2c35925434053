"""Check a published campaign: every figure in its report must follow from the timelines."""

from collections import defaultdict
from dataclasses import dataclass

from forge.campaign.folder import CampaignFolder, Manifest
from forge.campaign.schedule import JUDGED, Planned, plan
from forge.errors import CannotJudge, ForgeError
from forge.incident.record import Record, Run, summarise

# What a report reads from a record, beyond the verdict and the checks.
REPORTED = ("campaign", "use_case_hash", "tokens", "timings")


@dataclass(frozen=True)
class Verification:
    verified: int
    # Planned runs that have no verdict yet.
    unjudged: int
    problems: list[str]


def verify(folder: CampaignFolder) -> Verification:
    manifest, runs = folder.manifest(), folder.all_runs()
    planned = set(plan(list(manifest["responders"]), manifest["scenarios"], manifest["repeats"]))
    ended = [run for run in runs if run.record_path.exists()]
    gone = sorted(set(manifest["runs"]).difference(run.id for run in ended))
    problems = [f"Run {it} is listed in campaign.json, but its record is gone." for it in gone]
    verified, judged = 0, defaultdict(list)
    for run in ended:
        try:
            record = _regraded(run, manifest)
            if (place := Planned.of(record)) not in planned:
                raise CannotJudge(f"Run {run.id} is not one that this campaign planned.")
        except ForgeError as error:
            problems.append(str(error))
            continue
        verified += 1
        if record["verdict"] in JUDGED:
            judged[place].append(run.id)
    problems += [
        f"{place} has more than one verdict: {', '.join(ids)}."
        for place, ids in judged.items()
        if len(ids) > 1
    ]
    return Verification(verified, len(planned) - len(judged), problems)


def _regraded(run: Run, manifest: Manifest) -> Record:
    record, again = run.verify(), summarise(run.timeline.read())
    for key in REPORTED:
        if record.get(key) != again[key]:
            raise CannotJudge(
                f"Run {run.id} does not match its timeline: the record gives {key} as "
                f"{record.get(key)}, and the timeline as {again[key]}. One of them was changed."
            )
    if record["use_case_hash"] != manifest["use_case_hash"]:
        raise CannotJudge(f"Run {run.id} was made on another version of the use case.")
    return record
