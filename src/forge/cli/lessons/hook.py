"""`forge lessons hook`. It uses argparse, since it runs on every edit that an agent makes."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from forge.cli.output.terminal import say_json, tell
from forge.errors import BadInput, ForgeError
from forge.lessons.ledger.file import locate
from forge.store import parsed, read_stream

HOOK = "Answer a coding agent's hook with the lessons for an edit, a command or its failure."
LIMITS = """An event may have 64 MB, nested 100 deep. Past that, or with a broken ledger, the agent
gets no lessons and its tool goes on. Only the first 200,000 characters of an edit or a command are
matched, and no path of over 1,024. A lesson is not given twice within 300 kB of the transcript."""


def hook(words: Sequence[str]) -> None:
    from forge.lessons.search import hooks

    parser = ArgumentParser(
        "forge lessons hook", description=HOOK, epilog=LIMITS, allow_abbrev=False
    )
    parser.add_argument(
        "--file", metavar="PATH", help="The ledger. Default: LESSONS.md at the root."
    )
    parser.add_argument("--json", action="store_true", help="The answer is always JSON.")
    path = locate(parser.parse_args(words).file)
    try:
        source = "The hook's event"
        sent = b"" if sys.stdin.isatty() else read_stream(sys.stdin.buffer, source, hooks.EVENT_MB)
        event = parsed(json.loads, sent.decode("utf-8-sig"), source)
        if not isinstance(event, dict):
            raise BadInput("Standard input must be the hook's event: a JSON object.")
        answer = hooks.answer(event, path)
    except (ForgeError, ValueError) as error:
        # Exit code 2 would block the agent's tool.
        tell(f"forge: no lessons were given. {error}")
        return
    if answer.text:
        say_json(answer.for_event(event.get("hook_event_name")))
