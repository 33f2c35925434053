"""`forge review`: what the ladder left for a person."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from forge.assets import batch, demo
from forge.assets.audit.recipes import KIND as ASSET
from forge.assets.review import decisions, handover
from forge.assets.shots import LONGEST_PROMPT
from forge.cli.main import summary
from forge.cli.output.json_option import AsJson
from forge.cli.output.terminal import say, say_json, say_table
from forge.errors import BadInput
from forge.home import home, state
from forge.remediation import Decision, Entry, ReviewQueue

INCIDENT = "incident"
ONLY_PROPOSED = (
    " It is a proposal, so this deploys nothing. If `forge watch` now runs without --propose-only "
    "and the alert still fires, it opens a new incident and tries this fix first."
)

STORED = """Entries are files in $FORGE_HOME/.forge/review/. There, ${folder} stands for a batch's
folder, so read them through --json or forge.remediation.ReviewQueue, which give absolute paths."""

group = typer.Typer(no_args_is_help=True, help=summary("review"))
Id = Annotated[str, typer.Argument(metavar="ID", help="An entry's id, its start, or a shot's id.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why; it is kept with the decision.")]
Seen = Annotated[str | None, typer.Option(metavar="MARK", help="From `show`: refuse if changed.")]


@group.command("list", epilog=STORED)
def list_(
    decided_too: Annotated[bool, typer.Option("--all", help="List decided entries too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what waits for a decision, oldest first."""
    entries = ReviewQueue().entries(decided_too=decided_too)
    if as_json:
        say_json([_document(entry) for entry in entries])
    elif entries:
        rows = [(e.id, e.kind, e.decision or "open", e.created, e.title) for e in entries]
        say_table(("ID", "KIND", "STATE", "SINCE", "TITLE"), rows)
    else:
        say("Nothing waits for review.")


@group.command()
def show(entry_id: Id, as_json: AsJson = False) -> None:
    """Show every attempt, and the best one so far."""
    entry = _find(entry_id)
    if as_json:
        say_json(_document(entry))
        return
    batch = f" in {entry.data.get('out')}" if entry.kind == ASSET else ""
    say(f"{entry.id} ({entry.kind}{batch}, since {entry.created})")
    say(f"{entry.title}\n\n{entry.report}\n")
    if entry.decision:
        which = f" attempt {entry.choices['attempt']}" if "attempt" in entry.choices else ""
        say(f"Decided {entry.decided}: {entry.decision}{which}. {entry.note}".strip())
        return
    seen = f" --seen {handover.seen(entry)}" if entry.kind == ASSET else ""
    say("Decide with one of:")
    for verb in ("accept", *["retry"] * (not _has_no_next_run(entry)), "dismiss"):
        say(f"  {_forge()} review {verb} {entry.id}{seen}")


@group.command()
def accept(
    entry_id: Id,
    attempt: Annotated[
        int | None, typer.Option(metavar="N", help="For a shot: this attempt, not the best one.")
    ] = None,
    note: Note = "",
    as_json: AsJson = False,
    seen: Seen = None,
) -> None:
    """Approve it as it is. For a shot, the picture goes to final/.

    The shot keeps the status needs_human_review, with the decision `accepted`, and no longer makes
    its batch exit 1. Only `reopen` takes the picture out again. If you retouched it, it is kept in
    the shot's folder as accepted-N.
    """
    entry = _undecided(entry_id, seen, for_shots={"--attempt": attempt})
    if entry.kind != ASSET:
        then = ONLY_PROPOSED if entry.kind == "proposal" else ""
        _decide(entry, Decision.ACCEPTED, note, as_json, f"Accepted {entry.id}.{then}")
        return
    decided, final = decisions.accept(ReviewQueue(), entry, attempt, note)
    _tell(decided, as_json, f"Accepted attempt {decided.choices['attempt']} of {entry.id}: {final}")


@group.command()
def retry(
    entry_id: Id,
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For a shot: start from this prompt.")
    ] = None,
    note: Note = "",
    as_json: AsJson = False,
    seen: Seen = None,
) -> None:
    """Send it up the ladder again. A shot starts over, with new seeds, when its batch next runs."""
    entry = _undecided(entry_id, seen, for_shots={"--prompt": prompt})
    message = f"{entry.id} is to be tried again."
    if prompt is not None and not 0 < len(prompt := prompt.strip()) <= LONGEST_PROMPT:
        raise BadInput(
            f"--prompt must hold words, and at most {LONGEST_PROMPT} characters. Leave it out to "
            "keep the shot's own."
        )
    if why := _has_no_next_run(entry):
        raise BadInput(f"Nothing would try {entry.id} again. {why}")
    if entry.kind == INCIDENT:
        message += " `forge watch` takes it up, now or when it next runs, if the alert still fires."
    if entry.kind == ASSET:
        out = shlex.quote(entry.data["out"])
        if demo.is_demo(Path(entry.data["out"])):
            message += f" Run `forge assets demo --out {out}` to render it."
        else:
            message += f" Repeat `{_forge()} assets run` with --out {out} to render it."
        obstacle = batch.obstacle_to_retry(Path(entry.data["out"]), entry.data["name"])
        message = f"{message} {obstacle}".rstrip()
    _decide(entry, Decision.RETRY, note, as_json, message, **({"prompt": prompt} if prompt else {}))


@group.command()
def dismiss(entry_id: Id, note: Note = "", as_json: AsJson = False, seen: Seen = None) -> None:
    """Close it with no fix."""
    entry = _undecided(entry_id, seen, for_shots={})
    _decide(entry, Decision.DISMISSED, note, as_json, f"Dismissed {entry.id}.")


@group.command()
def reopen(entry_id: Id, as_json: AsJson = False) -> None:
    """Take back a decision, so that the entry waits for one again.

    Any decision on a shot can be, and the acceptance or dismissal of an incident. `forge watch`
    acts on the others at once.
    """
    entry = _find(entry_id, decided_too=True)
    if entry.kind == ASSET:
        entry = decisions.reopen(ReviewQueue(), entry)
    elif entry.kind == INCIDENT and entry.decision in (Decision.ACCEPTED, Decision.DISMISSED):
        blank: dict[str, Any] = {"decision": None, "decided": None, "note": "", "choices": {}}
        entry = ReviewQueue(max_notices=0).add(entry.model_copy(update=blank))
    elif entry.decision:
        raise BadInput(f"`forge watch` may have acted on {entry.id} already, so that stands.")
    else:
        raise BadInput(f"No decision on {entry.id} stands, so there is nothing to undo.")
    _tell(entry, as_json, f"{entry.id} is open again.")


def _forge() -> str:
    """The command, as it must be typed to find this same queue."""
    return f"FORGE_HOME={shlex.quote(str(home()))} forge" if "FORGE_HOME" in os.environ else "forge"


def _find(typed: str, decided_too: bool = False) -> Entry:
    entries = (queue := ReviewQueue()).entries(decided_too=decided_too)
    shots = [e for e in entries if e.kind == ASSET and e.data.get("shot_id") == typed]
    return shots[0] if len(shots) == 1 else queue.get(typed)


def _has_no_next_run(entry: Entry) -> str:
    """Why a retry would come to nothing, if it would."""
    if entry.kind == ASSET and entry.folder and entry.folder.missing:
        where = f"Its shot is no longer in {entry.folder.path}."
        return f"{where} If the batch has moved, run it there first; otherwise dismiss this."
    if entry.kind != INCIDENT:
        return ""
    from forge.watch.intake.store import Store
    from forge.watch.watching import STORE

    stores = map(Store, state().glob(f"live/*/{STORE}"))
    if any(
        it.review_id == entry.id for own in stores for it in own.unfinished() + own.handed_over()
    ):
        return ""
    return (
        "No `forge watch` has this incident. If it is a drill's, run that again, and dismiss this."
    )


def _undecided(typed: str, seen: str | None, for_shots: dict[str, object]) -> Entry:
    entry = _find(typed)
    entry.require_open()
    if entry.kind == ASSET and seen not in (None, handover.seen(entry)):
        raise BadInput(f"{entry.id} has been rendered again since you saw it. Look at it again.")
    for flag, value in for_shots.items():
        if value is not None and entry.kind != ASSET:
            raise BadInput(f"{flag} is for shots, and {entry.id} is of the kind {entry.kind}.")
    return entry


def _decide(
    entry: Entry, decision: Decision, note: str, as_json: bool, message: str, **choices: Any
) -> None:
    decided = (queue := ReviewQueue()).decide(entry.id, decision, note, **choices)
    if entry.kind == ASSET and entry.folder:
        decisions.record(queue, entry.folder.path)
    _tell(decided, as_json, message)


def _tell(entry: Entry, as_json: bool, message: str) -> None:
    if as_json:
        say_json(_document(entry))
    else:
        say(message)


def _document(entry: Entry) -> dict[str, object]:
    return {**entry.data, **entry.model_dump(mode="json", exclude={"data"})}


app = typer.Typer()
app.add_typer(group, name="review")
