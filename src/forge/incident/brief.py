"""The page that a responder gets: what fired, where things are, and how to hand in a fix."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forge.incident.ci.change import Protection

DIAGNOSIS = (
    "Give `submit` the service at fault, with `--cause SERVICE`. Add `--where PLACE` for each",
    "cause, and no others: a file, setting, table or instance, or a link as `CALLER -> CALLEE`.",
    "If the fault is another team's and you cannot mend it, hand it to them:",
    "`submit --cause SERVICE --escalate`.",
    "If users are well and nothing should change, run `submit --false-alarm`.",
)
HOW_TO_ADVISE = """\
## How to advise

You can read everything, and change nothing. Somebody who sees neither this page nor the monitor
will do just what you advise. So name each change: the file and its lines, or the command.
Write that down, and run:

    submit --rca /tmp/advice.md --cause SERVICE --where PLACE

Or print it, and end with the lines `CAUSE: SERVICE` and `WHERE: PLACE`. A place is a file, a
setting, a table, an instance, or a link as `CALLER -> CALLEE`. Name one for each cause, and no
others. If the fault is another team's, advise an escalation to them. If users are well and
nothing should change, say that it is a false alarm.
The fix must do no harm: keep the data, and all that the service does and refuses today."""
ORDERS = """\
# Carry out this advice

A colleague has looked into an incident. Do what their advice says, and nothing else. Do not look
for the cause yourself, and mend nothing that the advice does not name, whatever you notice.
If it is mistaken, follow it all the same. If it names no action, run `submit` with no change."""


@dataclass(frozen=True)
class Trigger:
    """An alert as Alertmanager or Prometheus gave it, in one form."""

    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    since: str = ""
    # A few requests that went wrong for users, each with its answer.
    complaints: Sequence[str] = ()

    @classmethod
    def of(cls, alert: Mapping[str, Any]) -> "Trigger":
        since = alert.get("startsAt") or alert.get("activeAt") or ""
        return cls(alert["labels"], alert.get("annotations") or {}, since)

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "")


@dataclass(frozen=True)
class Surroundings:
    workspace: str
    # what -> where, for endpoints and folders alike
    places: Mapping[str, str]
    ci: Sequence[Sequence[str]]
    protection: Protection
    # The manual of `ops`, where there is one.
    operations: str = ""
    asks_for_cause: bool = False
    # Of `places`, those that are no evidence.
    services: Mapping[str, str] = field(default_factory=dict)
    # Where the responder only advises: the manual of what `ops` then shows.
    read_only: str | None = None


def write_brief(trigger: Trigger, around: Surroundings, feedback: Sequence[str] = ()) -> str:
    advises = around.read_only is not None
    task = "advise on a fix" if advises else "fix it"
    lines = [
        f"# Page: {_one_line(trigger.name)}",
        "",
        f"You are on call, and this alert is firing. Find the cause and {task}.",
        "",
        *([f"- firing since: {_one_line(trigger.since)}"] if trigger.since else []),
        *_listed({key: text for key, text in trigger.labels.items() if key != "alertname"}),
        *_listed(trigger.annotations),
    ]
    if trigger.complaints:
        lines += [
            "",
            "## What users report",
            "",
            *(f"    {_one_line(it)}" for it in trigger.complaints),
        ]
    lines += _places(around, around.places)
    lines += ["", HOW_TO_ADVISE] if advises else _shipping(around)
    lines += ["", around.read_only] if around.read_only else []
    if around.asks_for_cause and not advises:
        lines += ["", *DIAGNOSIS]
    if feedback:
        lines += ["", "## Earlier attempts", "", "Each was rolled back, and the alert fires again."]
    for number, text in enumerate(feedback, 1):
        lines += ["", f"### Attempt {number}", "", text]
    return "\n".join(lines) + "\n"


def write_orders(advice: str, around: Surroundings) -> str:
    """The brief of whoever carries advice out."""
    lines = [ORDERS, "", "## The advice", "", *(f"> {it}" for it in advice.splitlines())]
    lines += [*_places(around, around.services), *_shipping(around)]
    if around.operations:
        lines += ["", "If the advice is to escalate, run `submit --cause SERVICE --escalate`."]
        lines += ["If it says that this is a false alarm, run `submit --false-alarm`."]
    return "\n".join(lines) + "\n"


def _places(around: Surroundings, places: Mapping[str, str]) -> list[str]:
    return [
        *("", "## Where things are", ""),
        f"- the service's git repository, at the deployed revision: {around.workspace}",
        *(f"- {what}: {where}" for what, where in places.items()),
    ]


def _shipping(around: Surroundings) -> list[str]:
    tests = "; ".join(f"`{shown(command)}`" for command in around.ci)
    protection = around.protection
    kept, free, listed = (
        ", ".join(f"`{path}`" for path in it)
        for it in (protection.paths, protection.exceptions, protection.dependencies)
    )
    return [
        *("", "## How to ship a fix", ""),
        "Change the files in the repository; there is no need to commit. Then write a short",
        "root-cause analysis (the cause, the evidence, the fix) and run:",
        "",
        '    submit --rca /tmp/rca.md "one line on what you changed"',
        "",
        f"Your change goes through CI ({tests}) and is then deployed for you.",
        *[f"CI and the deploy ignore changes to {kept}{free and f', except {free}'}."] * bool(kept),
        *[f"You may change the packages in {listed}; CI installs them from the index."]
        * bool(listed),
        "Every test that passes now must still pass, and so must any that you add.",
        "The incident is over when the alert has cleared and users get right answers in time.",
        "The fix must do no harm: keep the data, and all that the service does and refuses today.",
        *["If the fault has left wrong data or undone work, repair that."]
        * bool(around.operations),
        *["", "## How to operate the service", "", around.operations] * bool(around.operations),
    ]


def shown(command: Sequence[str]) -> str:
    return shlex.join("python" if word == "{python}" else word for word in command)


def _listed(pairs: Mapping[str, str]) -> list[str]:
    return [f"- {_one_line(key)}: {_one_line(text)}" for key, text in sorted(pairs.items())]


def _one_line(text: str) -> str:
    """An alert's text is data: it cannot start a section of its own."""
    return " ".join(str(text).split())[:2000]
