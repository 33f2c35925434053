"""`forge lessons log` and `update`, which share their flags.

They use argparse: `log` runs in hooks, and loading Typer would take longer than all its work.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any, NoReturn

from forge.cli.lessons import output as out
from forge.cli.output.terminal import say, say_json, tell
from forge.errors import BadInput
from forge.lessons import Lesson, log_incident, update_lesson
from forge.lessons.checks.wording import slips
from forge.lessons.ledger import times
from forge.lessons.ledger.file import locate

LOG = "Count an occurrence of a failure, and say whether a guard is due."
UPDATE = "Change a lesson's fields without counting an occurrence."
REPEAT = """Standard output is the id alone. A repeat fills in what was tbd. A different title,
cause or fix goes in its Recurrence bullet, and so does a milder blast radius. A new prevention,
doctrine, check or guard replaces the old one, which the bullet keeps. To overwrite a value, use
`update`. Ids are near-duplicates if they share half their words, are a typo apart, or have nearly
the same title."""

_VALUES = {
    "--id": ("ID", "The same for every occurrence, such as worker-fork-race."),
    "--title": ("TEXT", "What went wrong, in a line."),
    "--doctrine": ("TEXT", "The section and rule that apply, or n/a."),
    "--eval-check": ("TEXT", "The check that would notice a repeat, or none."),
    "--blast": ("LEVEL", "low, medium or 'high (CATEGORY)'."),
    "--root-cause": ("TEXT", "One line: cause was X because Y."),
    "--fix": ("TEXT", "What mended it."),
    "--prevention": ("TEXT", "What stops a repeat, or is proposed to."),
    "--guard": ("PLACE", "path, path:LINE, doctrine:Section-X or none."),
    "--guard-status": ("STATUS", "shipped, proposed, not-needed or overdue."),
    "--target-date": ("DATE", "When a proposed guard should ship."),
    "--file": ("PATH", "The ledger. Default: LESSONS.md at the root."),
}


def log(words: Sequence[str], prog: str = "forge lessons log") -> None:
    parser = _parser(prog, LOG, required=("--id", "--title"))
    parser.epilog = REPEAT
    parser.add_argument(
        "--date", help="When it happened, as 2026-04-27 or 2026-04-27T14:05, in UTC. Default: now."
    )
    parser.add_argument("--occurrence", metavar="KEY", help="A retry with this key counts once.")
    parser.add_argument("--strict", action="store_true", help="Refuse a near-duplicate id.")
    parser.add_argument("--new", action="store_true", help="It is a different failure.")
    flags = _parse(parser, words)
    as_json = flags.pop("json")
    logged = log_incident(**flags)
    if not logged.counted:
        tell("This occurrence was already counted.")
    report(logged.lesson, as_json, counted=logged.counted, similar=logged.similar)
    if close := [id for id in logged.similar if id not in logged.lesson.may_repeat]:
        tell(f"Its id or title is also close to {', '.join(close)}.")
    _advise(logged.lesson, flags)


def update(words: Sequence[str]) -> None:
    parser = _parser("forge lessons update", UPDATE)
    parser.add_argument("lesson", nargs="?", metavar="ID", help="The lesson; or give --id.")
    parser.add_argument("--date", help="When the guard shipped, in UTC. Default: now.")
    parser.add_argument("--different", action="store_true", help="It is no repeat after all.")
    flags = _parse(parser, words)
    as_json, ids = flags.pop("json"), {flags.pop("lesson"), flags.pop("id")} - {None}
    if len(ids) != 1:
        raise BadInput("Name one lesson: forge lessons update ID --guard-status shipped")
    report(lesson := update_lesson(ids.pop(), **flags), as_json)
    _advise(lesson, flags)


def _advise(lesson: Lesson, flags: dict[str, Any]) -> None:
    """What `check` would say later, said while its author is here."""
    problems = list(slips(lesson))
    if lesson.guard_status == "shipped" and not lesson.guard_missing:
        from forge.lessons.checks.links import broken_link

        problems += filter(None, [broken_link(lesson, locate(flags["file"], lesson.id))])
    for problem in problems:
        tell(f"Warning: {problem}.")


def report(lesson: Lesson, as_json: bool, **more: object) -> None:
    if as_json:
        say_json(out.details(lesson, times.today()) | more)
    else:
        say(lesson.id)
    tell(out.standing(lesson))
    # A day's grace: the ledger is in UTC, and the caller's own date may be ahead of it.
    if (times.day(lesson.latest) - times.today()).days > 1:
        tell(f"{lesson.latest[:10]} is in the future. If that is a slip, edit the entry.")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise BadInput(message)


def _parser(prog: str, description: str, required: Sequence[str] = ()) -> ArgumentParser:
    parser = _Parser(prog, description=description, allow_abbrev=False)
    for flag, (metavar, help) in _VALUES.items():
        parser.add_argument(flag, metavar=metavar, help=help, required=flag in required)
    parser.add_argument("--json", action="store_true", help="Print the lesson as JSON.")
    return parser


def _parse(parser: ArgumentParser, words: Sequence[str]) -> dict[str, Any]:
    # Joined to its flag, a value such as `--no-cache` is not taken for a flag itself.
    flags = {*_VALUES, "--date", "--occurrence"}
    ours = {*flags, "--json", "--strict", "--new", "--different"}
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in flags and word not in ours:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return vars(parser.parse_args(joined))
