"""`forge skills`: the known fixes."""

from typing import Annotated

import typer

from forge.assets.audit.known_fixes import asset_skills
from forge.cli.output.json_option import AsJson
from forge.cli.output.terminal import say, say_json, say_table
from forge.remediation import Skill

group = typer.Typer(no_args_is_help=True, help="List, show or forget the known fixes.")
Id = Annotated[str, typer.Argument(metavar="ID", help="A skill's id, or the start of it.")]
FORMAT = """\
A skill's file begins with YAML that holds its kind, title, match, origin, successes and failures.
If you add comments or lay it out anew, Forge leaves it alone and keeps its counts under .forge/.

A skill applies where all of `match` was observed. Learned skills go before starters, then those
that match more, then those with more confidence: (successes + 4) / (successes + failures + 5).

\b
The fix follows. For an incident it is a patch or a script, and for an image:
  correct_from_lore  Puts the lore's words in place of those that contradict it.
  remove, add        Clauses to take out of the prompt, and phrases to append.
  new_seed           Allows the same prompt again.
  rewrite            Maps a whole prompt to its fix.
"""


@group.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the skills, learned ones and starters."""
    skills = asset_skills().all()
    if as_json:
        say_json([_document(skill) for skill in skills])
        return
    say_table(
        ("ID", "KIND", "CONFIDENCE", "HELD", "FAILED", "TITLE"),
        [(s.id, s.kind, f"{s.confidence:.2f}", s.successes, s.failures, s.title) for s in skills],
    )


@group.command(epilog=FORMAT)
def show(skill_id: Id, as_json: AsJson = False) -> None:
    """Show what a skill matches, where it came from, how it has fared, and its fix."""
    registry = asset_skills()
    skill = registry.get(skill_id)
    if as_json:
        say_json(_document(skill))
        return
    path = registry.path(skill.id)
    say(f"{skill.id} ({skill.kind}): {skill.title}")
    say(
        f"Confidence {skill.confidence:.2f}, successes {skill.successes}, failures {skill.failures}"
    )
    say(f"File: {path if path.exists() else 'none until it is first used'}")
    for heading, pairs in (("Matches", skill.match), ("Origin", skill.origin)):
        say("\n".join(["", f"{heading}:", *(f"  {key}: {text}" for key, text in pairs.items())]))
    say(f"\nFix:\n{skill.fix.rstrip()}")


@group.command()
def forget(skill_id: Id, as_json: AsJson = False) -> None:
    """Stop using a skill. A learned one moves to .forge/skills-forgotten/."""
    registry = asset_skills()
    forgotten = registry.forget(skill_id)
    if as_json:
        say_json({"id": forgotten, "forgotten": True})
        return
    marker = registry.path(forgotten)
    kept = registry.forgotten / marker.name
    back = f"Delete {marker}" if marker.exists() else f"Move {kept} to {marker.parent}"
    say(f"Forgot {forgotten}. {back} to have it back.")


def _document(skill: Skill) -> dict[str, object]:
    return {**skill.model_dump(exclude={"forgotten"}), "confidence": round(skill.confidence, 3)}


app = typer.Typer()
app.add_typer(group, name="skills")
