"""One run on one page, in the dashboard or as a file for a postmortem."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forge import pages
from forge.dashboard.charts import run_chart
from forge.errors import CannotJudge
from forge.incident import judge
from forge.incident.record import Record, summarise
from forge.incident.run import Run
from forge.pages.chart import duration
from forge.store import read_json
from forge.verdict.checks import WEIGHTS

MOST_STEPS = 500
LONGEST_STEP = 20_000
LONGEST_FILE = 500_000


@dataclass(frozen=True)
class ShownStep:
    source: str
    message: str
    reasoning: str
    calls: list[str]
    results: list[str]


def render(run: Run, in_dashboard: bool = False) -> str:
    events, ended, doubt = run.timeline.read(), run.record_path.exists(), ""
    record = run.record() if ended else summarise(events, run.folder)
    try:
        record = run.verify() if ended else record
    except CannotJudge as error:
        doubt = str(error)
    steps = (_stored(run.folder / "transcript.json") or {}).get("steps", [])
    return pages.render(
        "run.html",
        section=in_dashboard and "runs",
        record=record,
        ended=ended,
        doubt=doubt,
        who=responder_name(record),
        headline=_headline(record),
        chart=run_chart(events, record),
        weights=WEIGHTS,
        duration=duration,
        patch=_text(run.folder / "diff.patch"),
        rca=_text(run.folder / "rca.md"),
        judgement=judge.stored(run),
        criteria=judge.CRITERIA,
        steps=[_step(step) for step in steps[:MOST_STEPS]],
        more_steps=max(0, len(steps) - MOST_STEPS),
        about=_about(record),
    )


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
        (f"{record.score:.2f}", "score"),
        *((duration(timings[key]), label) for key, label in spans.items() if key in timings),
        *((text, name) for name, text in record.impact),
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


def _step(step: dict[str, Any]) -> ShownStep:
    """An agent's own transcript may hold anything in any field."""
    observed = _items(_field(step.get("observation"), "results"))
    return ShownStep(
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
    return _cut(path.read_text("utf-8", "replace"), LONGEST_FILE) if path.is_file() else ""


def _cut(text: str, longest: int) -> str:
    more = len(text) - longest
    return (
        f"{text[:longest]}\n[{more:,} more characters are in the run's folder]"
        if more > 0
        else text
    )


def _stored(path: Path) -> Any:
    return read_json(path) if path.is_file() else None
