"""`forge review`: what the ladder left for a person."""

from typing import Annotated, Any

import typer

from forge.assets import handover
from forge.assets.recipes import KIND as ASSET
from forge.cli.json_option import AsJson
from forge.cli.terminal import say, say_json, say_table
from forge.errors import BadInput
from forge.remediation import Decision, Entry, ReviewQueue

ONLY_PROPOSED = (
    " It is a proposal, so this deploys nothing. If `forge watch` now runs without --propose-only "
    "and the alert still fires, it opens a new incident and tries this fix first."
)

group = typer.Typer(no_args_is_help=True, help="Decide on what the ladder left for a person.")
Id = Annotated[str, typer.Argument(metavar="ID", help="An entry's id, its start, or a shot's id.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why; it is kept with the decision.")]


@group.command("list")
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
    say(f"{entry.id} ({entry.kind}, since {entry.created})\n{entry.title}\n\n{entry.report}\n")
    if entry.decision:
        say(f"Decided {entry.decided}: {entry.decision}. {entry.note}".strip())
    else:
        say(f"Decide with: forge review accept|retry|dismiss {entry.id}")


@group.command()
def accept(
    entry_id: Id,
    attempt: Annotated[
        int | None, typer.Option(metavar="N", help="For a shot: this attempt, not the best one.")
    ] = None,
    note: Note = "",
    as_json: AsJson = False,
) -> None:
    """Approve it as it is. For a shot, the picture goes to final/."""
    entry = _undecided(entry_id, for_shots={"--attempt": attempt})
    if entry.kind != ASSET:
        then = ONLY_PROPOSED if entry.kind == "proposal" else ""
        _decide(entry, Decision.ACCEPTED, note, as_json, f"Accepted {entry.id}.{then}")
        return
    attempt, final = handover.accept(entry, attempt)
    message = f"Accepted attempt {attempt} of {entry.id}: {final}"
    _decide(entry, Decision.ACCEPTED, note, as_json, message, attempt=attempt)


@group.command()
def retry(
    entry_id: Id,
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For a shot: start from this prompt.")
    ] = None,
    note: Note = "",
    as_json: AsJson = False,
) -> None:
    """Send it up the ladder again. A shot starts over, with new seeds, when its batch next runs."""
    entry = _undecided(entry_id, for_shots={"--prompt": prompt})
    message = f"{entry.id} is to be tried again."
    if entry.kind == ASSET:
        message += f" Repeat `forge assets run` with --out {entry.data['out']} to render it."
    _decide(entry, Decision.RETRY, note, as_json, message, **({"prompt": prompt} if prompt else {}))


@group.command()
def dismiss(entry_id: Id, note: Note = "", as_json: AsJson = False) -> None:
    """Close it with no fix."""
    entry = _undecided(entry_id, for_shots={})
    _decide(entry, Decision.DISMISSED, note, as_json, f"Dismissed {entry.id}.")


def _find(typed: str) -> Entry:
    queue = ReviewQueue()
    shots = [e for e in queue.entries() if e.kind == ASSET and e.data.get("shot_id") == typed]
    return shots[0] if len(shots) == 1 else queue.get(typed)


def _undecided(typed: str, for_shots: dict[str, object]) -> Entry:
    entry = _find(typed)
    entry.require_open()
    for flag, value in for_shots.items():
        if value is not None and entry.kind != ASSET:
            raise BadInput(f"{flag} is for shots, and {entry.id} is of the kind {entry.kind}.")
    return entry


def _decide(
    entry: Entry, decision: Decision, note: str, as_json: bool, message: str, **choices: Any
) -> None:
    decided = ReviewQueue().decide(entry.id, decision, note, **choices)
    if as_json:
        say_json(_document(decided))
    else:
        say(message)


def _document(entry: Entry) -> dict[str, object]:
    return {**entry.data, **entry.model_dump(mode="json", exclude={"data"})}


app = typer.Typer()
app.add_typer(group, name="review")
