"""`ops` in live mode: the user's own commands, which run once a person has approved them."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forge.agents.ops import OpsReply, OpsRequest
from forge.errors import BadInput
from forge.incident import settings
from forge.timeline.events import Event, Requested
from forge.timeline.file import Timeline
from forge.timeline.operations import in_force
from forge.usecase import placeholders
from forge.usecase.live.schema import Live
from forge.usecase.messages import require_known

MOST_REQUESTS = 10
# A user's command may hand these to a shell, or take a leading dash for an option.
COUNT, VALUE = re.compile(r"[0-9]{1,3}"), re.compile(r"(?!-)[A-Za-z0-9_.,:/@%+=-]{,200}")


@dataclass(frozen=True)
class LiveOperator:
    live: Live
    timeline: Timeline

    @property
    def manual(self) -> str:
        return "\n".join(
            [
                "A fix may be one or more of these, in place of a change or before it:",
                *("", *(f"    {usage(self.live, name)}" for name in self.live.operations), ""),
                "Nothing runs at once. End with `submit`, and they run in order once a person has",
                "approved them. They are not undone if the alert stays.",
            ]
        )

    def answer(self, request: OpsRequest) -> OpsReply:
        values, command = values_of(self.live, request.words), shlex.join(request.words)
        secrets = settings.secrets_in({values.get("name", ""): values.get("value", "")})
        if (self.timeline.masker | secrets)(command) != command:
            raise BadInput("That holds what looks like a secret, and a review would store it.")
        if len(requested(in_force(self.timeline.read()))) >= MOST_REQUESTS:
            raise BadInput(f"One fix may hold {MOST_REQUESTS} operations.")
        self.timeline.append(Requested(command=command))
        return OpsReply("Noted. It runs after `submit`, once a person has approved it.\n")


def requested(attempt: Sequence[Event]) -> list[str]:
    return [it.command for it in attempt if isinstance(it, Requested)]


def usage(live: Live, verb: str) -> str:
    return " ".join(["ops", verb, *_arguments(live, verb).values()])


def values_of(live: Live, words: Sequence[str]) -> Mapping[str, str]:
    """What fills the command's placeholders. Raises BadInput for anything but plain values."""
    verb, *given = words
    require_known("Not an operation", "verb", verb, live.operations)
    if len(given) != len(wanted := _arguments(live, verb)):
        raise BadInput(f"Write it as: {usage(live, verb)}")
    values = dict(zip(wanted, given, strict=True))
    if wanted.get("name") == "NAME=VALUE":
        values["name"], values["value"] = settings.assignment(values["name"])
    if "service" in values:
        require_known("Not a service", "service", values["service"], live.services)
    if "name" in values:
        settings.require_settable(values["name"])
    if not COUNT.fullmatch(values.get("count", "0")):
        raise BadInput(f'"{values["count"]}" is no whole number from 0 to 999.')
    if not VALUE.fullmatch(values.get("value", "")):
        raise BadInput(
            "A value may hold letters, digits and _.,:/@%+=-, and not begin with a dash."
        )
    return values


def _arguments(live: Live, verb: str) -> dict[str, str]:
    used = placeholders.used(live.operations[verb])
    shown = {
        "service": "SERVICE",
        "count": "N",
        "name": "NAME=VALUE" if "value" in used else "NAME",
    }
    return {name: word for name, word in shown.items() if name in used}
