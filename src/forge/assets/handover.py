"""What a person gets when the ladder gives up on a shot, and what accepting it does."""

from pathlib import Path

from forge.assets.attempts import ShotResult
from forge.assets.folder import ShotFolder
from forge.assets.recipes import KIND
from forge.errors import BadInput
from forge.remediation import Ending, Entry

TIERS = {0: "first render", 1: "known fix", 2: "model's fix", 3: "rewrite from the lore"}
ENDINGS = {
    Ending.OUT_OF_ITERATIONS: "No iteration was left.",
    Ending.OUT_OF_TIME: "Its time ran out.",
    Ending.OUT_OF_CANDIDATES: "Nothing new was left to try.",
    Ending.CANNOT_JUDGE: "Its last attempt could not be judged.",
}


def entry_for(result: ShotResult, folder: ShotFolder, review_id: str) -> Entry:
    last = result.attempts[-1]
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in last.findings))
    return Entry(
        id=review_id,
        kind=KIND,
        title=f"Shot {result.shot_id}: {kinds or 'could not be judged'}",
        report=_report(result),
        data={
            "out": str(folder.out),
            "name": folder.name,
            **result.model_dump(mode="json", include={"shot_id", "attempts", "best_attempt"}),
        },
        folder=folder.for_review,
    )


def pictures_of(entry: Entry) -> list[Path | None]:
    """Each attempt's picture, if it is there and is this home's."""
    ours = not (entry.folder and entry.folder.missing)
    images = [made["image"] for made in entry.data.get("attempts", [])]
    return [Path(it) if ours and it and Path(it).exists() else None for it in images]


def accept(entry: Entry, attempt: int | None = None) -> tuple[int, Path]:
    """Make an attempt the winner, by default the best one. Returns its number and its new place."""
    if entry.folder and entry.folder.missing:
        raise BadInput(
            f"The batch of {entry.id} is no longer at {entry.folder.path}, or belongs to the home "
            "that this one is a copy of. Repeat `forge assets run` with its present --out first."
        )
    offered = {number: image for number, image in enumerate(pictures_of(entry)) if image}
    if not offered:
        raise BadInput(f"{entry.id} has no picture to accept. Retry it, or dismiss it.")
    if attempt is None:
        best = entry.data["best_attempt"]
        attempt = best if best in offered else max(offered)
    if attempt not in offered:
        raise BadInput(f"--attempt must be one with a picture: {', '.join(map(str, offered))}.")
    folder = ShotFolder(Path(entry.data["out"]), entry.data["name"])
    return attempt, folder.publish(offered[attempt])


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
