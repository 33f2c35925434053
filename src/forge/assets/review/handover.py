"""What a person gets when the ladder gives up on a shot."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

from forge.assets.attempts import NEW_SEED, RECHECKED, ShotAttempt, ShotResult
from forge.assets.audit.recipes import KIND
from forge.assets.output.folder import ShotFolder
from forge.remediation import Ending, Entry
from forge.remediation.names import stable_id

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
    otherwise = "needs a look" if result.doubt else "could not be judged"
    return Entry(
        id=review_id,
        kind=KIND,
        title=f"Shot {result.shot_id}: {kinds or otherwise}",
        report=_report(result),
        data={
            "out": str(folder.out),
            "name": folder.name,
            **result.model_dump(
                mode="json", include={"shot_id", "attempts", "best_attempt", "retried", "doubt"}
            ),
        },
        folder=folder.for_review,
    )


def pictures_of(entry: Entry, retried_too: bool = False) -> list[Path | None]:
    """Each attempt's picture, if it is there and is this home's. Those before a retry come last."""
    ours = not (entry.folder and entry.folder.missing)
    rounds = [entry.data, *entry.data.get("retried", []) * retried_too]
    images = [made["image"] for it in rounds for made in it.get("attempts", [])]
    return [Path(it) if ours and it and Path(it).exists() else None for it in images]


def seen(entry: Entry) -> str:
    """Changes when the batch replaces the entry's attempts."""
    made = entry.data.get("attempts", [])
    return stable_id(
        "", [(it["prompt"], it["seed"], Path(it["image"] or "").parts[-2:]) for it in made]
    )


def stamp(entry: Entry) -> str:
    """Tells one decision on an entry from the next."""
    return stable_id("", entry.decision, entry.decided, seen(entry))


def title_of(tier: int, root_cause: str) -> str:
    return {NEW_SEED: "new seed", RECHECKED: "checked again"}.get(root_cause) or TIERS[tier]


def changes(before: str, prompt: str) -> list[tuple[str, str]]:
    """Both prompts as one, in pieces that are "same", "removed" or "added"."""
    old, new = (re.findall(r"[\w'-]+\s*|.\s*", text, re.DOTALL) for text in (before, prompt))
    matcher = difflib.SequenceMatcher(None, [w.strip() for w in old], [w.strip() for w in new])
    pieces = []
    for tag, first, last, start, end in matcher.get_opcodes():
        pieces += [("removed", "".join(old[first:last]))] * (tag != "equal" and last > first)
        pieces += [("same" if tag == "equal" else "added", "".join(new[start:end]))] * (end > start)
    return pieces


def _report(result: ShotResult) -> str:
    lines = [f"Shot {result.shot_id} is unresolved. {result.doubt or ENDINGS[result.ending]}"]
    for before in result.earlier:
        lines += _attempts(before.attempts, None, "Earlier, attempt")
        lines += ["", f"{before.why} {before.note}".strip()]
    for earlier in result.retried:
        lines += _attempts(earlier.attempts, None, "Before a retry, attempt")
        lines += ["", f"A person sent it back. {earlier.note}".strip()]
    lines += _attempts(result.attempts, result.best_attempt, "Attempt")
    lines += [f"\nTier {setback.tier} dropped out: {setback.reason}" for setback in result.setbacks]
    return "\n".join(lines)


def _attempts(attempts: Sequence[ShotAttempt], best: int | None, word: str) -> list[str]:
    lines = []
    for number, attempt in enumerate(attempts):
        mark = ", the best so far" if number == best else ""
        title = title_of(attempt.tier, attempt.root_cause)
        details = {
            "Prompt": attempt.prompt,
            "Seed": str(attempt.seed),
            "Why": attempt.root_cause,
            "Picture": attempt.image or "none",
            "Result": attempt.audit.mismatch_report if attempt.audit else attempt.error,
        }
        lines += ["", f"{word} {number} (tier {attempt.tier}, {title}){mark}"]
        lines += [f"  {label + ':':<9}{text}" for label, text in details.items() if text]
    return lines
