"""What a person gets when the ladder gives up on a shot, and what accepting it does."""

from pathlib import Path

from forge.assets.folder import ShotFolder
from forge.assets.recipes import KIND
from forge.assets.takes import ShotResult
from forge.errors import BadInput
from forge.remediation import Ending, Entry
from forge.remediation.names import stable_id

TIERS = {0: "first render", 1: "known fix", 2: "model's fix", 3: "rewrite from the lore"}
ENDINGS = {
    Ending.OUT_OF_ITERATIONS: "No iteration was left.",
    Ending.OUT_OF_TIME: "Its time ran out.",
    Ending.OUT_OF_CANDIDATES: "Nothing new was left to try.",
    Ending.CANNOT_JUDGE: "Its last attempt could not be judged.",
}


def review_id(shot_id: str, out: Path) -> str:
    return stable_id(shot_id, shot_id, out)


def entry_for(result: ShotResult, folder: ShotFolder) -> Entry:
    last = result.attempts[-1]
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in last.findings))
    return Entry(
        id=review_id(result.shot_id, folder.out),
        kind=KIND,
        title=f"Shot {result.shot_id}: {kinds or 'could not be judged'}",
        report=_report(result),
        data={
            "out": str(folder.out),
            "name": folder.name,
            **result.model_dump(mode="json", include={"shot_id", "attempts", "best_attempt"}),
        },
    )


def accept(entry: Entry, attempt: int | None = None) -> tuple[int, Path]:
    """Make an attempt the winner, by default the best one. Returns its number and its new place."""
    images = [made["image"] for made in entry.data["attempts"]]
    offered = [number for number, image in enumerate(images) if image and Path(image).exists()]
    if not offered:
        raise BadInput(f"{entry.id} has no picture to accept. Retry it, or dismiss it.")
    if attempt is None:
        best = entry.data["best_attempt"]
        attempt = best if best in offered else offered[-1]
    if attempt not in offered:
        raise BadInput(f"--attempt must be one with a picture: {', '.join(map(str, offered))}.")
    folder = ShotFolder(Path(entry.data["out"]), entry.data["name"])
    return attempt, folder.publish(Path(images[attempt]))


def _report(result: ShotResult) -> str:
    lines = [f"Shot {result.shot_id} is unresolved. {ENDINGS[result.ending]}"]
    for number, attempt in enumerate(result.attempts):
        best = ", the best so far" if number == result.best_attempt else ""
        details = {
            "Prompt": attempt.prompt,
            "Seed": str(attempt.seed),
            "Why": attempt.root_cause,
            "Picture": attempt.image or "none",
            "Result": attempt.audit.mismatch_report if attempt.audit else attempt.error,
        }
        lines += ["", f"Attempt {number} (tier {attempt.tier}, {TIERS[attempt.tier]}){best}"]
        lines += [f"  {label + ':':<9}{text}" for label, text in details.items() if text]
    lines += [f"\nTier {setback.tier} dropped out: {setback.reason}" for setback in result.setbacks]
    return "\n".join(lines)
