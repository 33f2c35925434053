"""The page that a responder gets: what fired, where things are, and how to hand in a fix."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forge.incident.ci.change import Protection

DIAGNOSIS = (
    "Give `submit` the service at fault, with `--cause SERVICE`. If the fault is another team's",
    "and you cannot mend it, hand it to them: `submit --cause SERVICE --escalate`.",
)


@dataclass(frozen=True)
class Trigger:
    """An alert as Alertmanager or Prometheus gave it, in one form."""

    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    since: str = ""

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


def write_brief(trigger: Trigger, around: Surroundings, feedback: Sequence[str] = ()) -> str:
    tests = "; ".join(f"`{shown(command)}`" for command in around.ci)
    protection = around.protection
    kept, free, listed = (
        ", ".join(f"`{path}`" for path in it)
        for it in (protection.paths, protection.exceptions, protection.dependencies)
    )
    lines = [
        f"# Page: {_one_line(trigger.name)}",
        "",
        "You are on call, and this alert is firing. Find the cause and fix it.",
        "",
        *([f"- firing since: {_one_line(trigger.since)}"] if trigger.since else []),
        *_listed({key: text for key, text in trigger.labels.items() if key != "alertname"}),
        *_listed(trigger.annotations),
        "",
        "## Where things are",
        "",
        f"- the service's git repository, at the deployed revision: {around.workspace}",
        *(f"- {what}: {where}" for what, where in around.places.items()),
        "",
        "## How to ship a fix",
        "",
        "Change the files in the repository; there is no need to commit. Then write a short",
        "root-cause analysis (the cause, the evidence, the fix) and run:",
        "",
        '    submit --rca /tmp/rca.md "one line on what you changed"',
        "",
        f"Your change goes through CI ({tests}) and is then deployed for you.",
        *(
            [f"CI and the deploy ignore changes to {kept}{free and f', except {free}'}."]
            if kept
            else []
        ),
        *[f"You may change the packages in {listed}; CI installs them from the index."]
        * bool(listed),
        "Every test that passes now must still pass, and so must any that you add.",
        "The incident is over when the alert has cleared and users get right answers in time.",
        "The fix must do no harm: keep the data, and all that the service does and refuses today.",
    ]
    if around.operations:
        lines += ["", "## How to operate the service", "", around.operations]
    if around.asks_for_cause:
        lines += ["", *DIAGNOSIS]
    if feedback:
        lines += ["", "## Earlier attempts", "", "Each was rolled back, and the alert fires again."]
    for number, text in enumerate(feedback, 1):
        lines += ["", f"### Attempt {number}", "", text]
    return "\n".join(lines) + "\n"


def shown(command: Sequence[str]) -> str:
    return shlex.join("python" if word == "{python}" else word for word in command)


def _listed(pairs: Mapping[str, str]) -> list[str]:
    return [f"- {_one_line(key)}: {_one_line(text)}" for key, text in sorted(pairs.items())]


def _one_line(text: str) -> str:
    """An alert's text is data: it cannot start a section of its own."""
    return " ".join(str(text).split())[:2000]
