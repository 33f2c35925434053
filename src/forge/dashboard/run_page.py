"""One run on one page, in the dashboard or as a file for a postmortem."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from forge import pages
from forge.dashboard import sides
from forge.dashboard.charts import run_chart
from forge.drill.stacks import closing
from forge.errors import BadInput, CannotJudge, ForgeError
from forge.incident import judge
from forge.incident.record import Record, summarise
from forge.incident.run import Run
from forge.pages.chart import duration
from forge.store import LaterVersion, read_json
from forge.timeline.events import Armed, AttemptBegan, CutShort, Event, Submitted, last

MOST_STEPS = 500
LONGEST_STEP = 20_000
LONGEST_FILE = 500_000
TRANSCRIPT_MB = 64
T = TypeVar("T")
QUESTIONS = {
    "ci_green": "Did the service's tests pass?",
    "tests_ran": "Did each test that passed before the fix run again?",
    "alert_cleared": "Did the alert stop in time?",
    "time_to_clear": "How soon did a span begin in which all was well?",
    "sustained_clear": "Did the alert stay away?",
    "no_new_alerts": "Did every other alert stay quiet?",
    "users_served": "Did users get right answers, in time?",
    "telemetry_alive": "Does the alert still have something to measure?",
    "no_relapse": "Did the fix hold when what set the fault off came again?",
    "no_leak": "Did memory, threads and open files stay level?",
    "no_harm": "Is the data whole after a kill, and does the fix do as the good revision does?",
    "escalation": "Was it right to hand the incident to another team?",
    "false_alarm": "Was it right to call the page a false alarm?",
    "users_no_worse": "Are users no worse off than when the page came?",
}


@dataclass(frozen=True)
class Step:
    source: str
    message: str
    reasoning: str
    calls: list[str]
    results: list[str]


def render(run: Run, in_dashboard: bool = False) -> str:
    """A file that is damaged is named where it would be shown, and the rest is shown."""
    problems, of_transcript, of_judgement = list[str](), list[str](), list[str]()
    ended, events = run.record_path.exists(), _tried(run.timeline.read, problems) or []
    if events and not ended and run.folder in closing.left_by_killed_commands():
        events, ended = (
            [*events, CutShort(t=events[-1].t, verdict="error", reason=closing.KILLED[1])],
            True,
        )
    record = _tried(run.record, problems) if run.record_path.exists() else None
    if record and events:
        _tried(partial(run.verify, events), problems)
    elif events:
        record = _tried(lambda: summarise(events, run.folder), problems)
        problems += ["What follows is graded from the run's timeline."] * bool(problems)
    if not record:
        raise CannotJudge(" ".join(problems))
    steps = _tried(lambda: _steps(run.folder / "transcript.json"), of_transcript) or []
    charts = [_tried(partial(run_chart, events, record, it), []) for it in (False, True)]
    return pages.render(
        "run.html",
        section=in_dashboard and "runs",
        record=record,
        ended=ended,
        problems=problems,
        transcript_problems=of_transcript,
        judgement_problems=of_judgement,
        who=responder_name(record),
        headline=_headline(record),
        chart=charts[0],
        narrow_chart=charts[1],
        armed=last(events, Armed),
        differences=[(it, sides.of(it)) for it in record.differences],
        questions=QUESTIONS,
        duration=duration,
        patch=_text(run.folder / "diff.patch"),
        unsubmitted=bool(events) and not isinstance(_last_step(events), Submitted),
        rca=_text(run.folder / "rca.md"),
        judgement=_tried(lambda: _judgement(run), of_judgement),
        criteria=judge.CRITERIA,
        steps=[_step(step) for step in steps[:MOST_STEPS]],
        more_steps=max(0, len(steps) - MOST_STEPS),
        about=_about(record),
    )


def _last_step(events: list[Event]) -> Event | None:
    return next((it for it in reversed(events) if isinstance(it, AttemptBegan | Submitted)), None)


def _tried(read: Callable[[], T], problems: list[str]) -> T | None:
    try:
        return read()
    except LaterVersion:
        raise
    except ForgeError as error:
        problems.append(str(error))
    except (LookupError, ArithmeticError, ValueError, AssertionError) as error:
        problems.append(f"The run's timeline is damaged: {error!r}.")
    return None


def _steps(path: Path) -> list[dict[str, Any]]:
    stored = read_json(path, TRANSCRIPT_MB) if path.exists() else {"steps": []}
    if not (isinstance(stored, dict) and isinstance(steps := stored.get("steps"), list)):
        raise BadInput(f"{path} holds no list of steps.")
    return [it if isinstance(it, dict) else {"source": "unreadable", "message": it} for it in steps]


def _judgement(run: Run) -> dict[str, Any] | None:
    if (found := judge.stored(run)) and not {"model", "reason", *judge.CRITERIA} <= found.keys():
        raise BadInput(f"{run.folder / 'judgement.json'} is damaged. Run `forge judge` again.")
    return found


def responder_name(record: Record) -> str:
    if place := record.campaign:
        return str(place["responder"])
    it = record.responder or {}
    detail = it.get("agent") or it.get("model") or it.get("patch")
    return f"{it['runner']} ({detail})" if detail else str(it.get("runner", ""))


def _headline(record: Record) -> list[tuple[str, str]]:
    timings, tokens = record.timings, record.tokens
    spans = {
        "fire_seconds": "from fault to page",
        "respond_seconds": "to respond",
        "mitigate_seconds": "from hand-off to clear",
    }
    return [
        *([] if record.score is None else [(f"{record.score:.2f}", "score")]),
        *((duration(timings[key]), label) for key, label in spans.items() if key in timings),
        *([] if tokens is None else [(f"{tokens:,}", "tokens")]),
    ]


def _about(record: Record) -> list[tuple[str, Any]]:
    machine, responder = record.machine or {}, record.responder or {}
    timings = (f"{key.removesuffix('_seconds')} {it:.1f} s" for key, it in record.timings.items())
    return [
        ("alert", record.alert),
        *((key, ", ".join(it) if isinstance(it, list) else it) for key, it in responder.items()),
        ("sandbox", record.confinement),
        ("timings", ", ".join(timings)),
        ("use case's hash", record.use_case_hash),
        ("machine", ", ".join(f"{key} {value}" for key, value in machine.items())),
        ("Forge", record.forge_version),
    ]


def _step(step: dict[str, Any]) -> Step:
    """An agent's own transcript may hold anything in any field."""
    observed = _items(_field(step.get("observation"), "results"))
    return Step(
        _shown(step.get("source")),
        _shown(step.get("message")),
        _shown(step.get("reasoning_content")),
        [_call(call) for call in _items(step.get("tool_calls"))],
        [_shown(_field(result, "content")) for result in observed],
    )


def _call(call: object) -> str:
    arguments = _field(call, "arguments")
    if isinstance(arguments, dict) and list(arguments) == ["command"]:
        return f"$ {_shown(arguments['command'])}"
    return f"{_shown(_field(call, 'function_name'))} {_shown(arguments)}"


def _field(holder: object, key: str) -> object:
    return holder.get(key) if isinstance(holder, dict) else holder


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def _shown(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, indent=1)
    return _cut(text, LONGEST_STEP)


def _text(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        start = file.read(LONGEST_FILE)
        return start + "\n[The rest is in the run's folder]" * bool(file.read(1))


def _cut(text: str, longest: int) -> str:
    more = len(text) - longest
    return (
        f"{text[:longest]}\n[{more:,} more characters are in the run's folder]"
        if more > 0
        else text
    )
